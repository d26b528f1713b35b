// The sandbox's process. It blocks on its input, and never returns to Node's event loop.
import { readFileSync, readSync, writevSync } from "node:fs";
import { join } from "node:path";
import { MiB } from "../../../guest-types/limits.js";
import { Engine } from "./engine.js";
import { PYODIDE_FILES } from "./files.js";
import { FROM_PROCESS, frameHeader, HEADER_BYTES, parseHeader, TO_PROCESS } from "./frames.js";
import { resume, suspend } from "./suspension.js";

/** WebAssembly's memory cannot shrink, so only an exit gives it back. */
const MAX_KEPT_GROWTH_BYTES = 48 * MiB;
const STACK_OVERFLOW = "its stack overflowed. Use a loop in place of recursion, and nest values less deeply.";

function write(kind: number, content: Uint8Array = new Uint8Array()): void {
  const header = frameHeader(kind, content.length);
  for (let sent = 0; sent < HEADER_BYTES + content.length; )
    sent += writevSync(1, [header.subarray(sent), content.subarray(Math.max(0, sent - HEADER_BYTES))]);
}

function read(target: Buffer): Buffer {
  for (let filled = 0; filled < target.length; ) {
    const count = readSync(0, target, filled, target.length - filled, null);
    if (count === 0) process.exit();
    filled += count;
  }
  return target;
}

function serve(engine: Engine): never {
  const [begin, receive] = [engine.lookUp("fabric_begin"), engine.lookUp("fabric_receive")];
  const header = Buffer.alloc(HEADER_BYTES);
  for (;;) {
    engine.reset();
    engine.call(begin);
    write(FROM_PROCESS.ready);
    for (;;) {
      const { kind, length } = parseHeader(read(header));
      if (kind === TO_PROCESS.suspend) write(FROM_PROCESS.state, suspend(engine));
      if (kind === TO_PROCESS.suspend || kind === TO_PROCESS.reset) break;
      if (kind === TO_PROCESS.resume) resume(engine, read(Buffer.allocUnsafe(length)));
      else engine.call(receive, length, read);
      write(FROM_PROCESS.done);
    }
    if (engine.memory.length > engine.snapshot.length + MAX_KEPT_GROWTH_BYTES) process.exit();
  }
}

async function main(limitBytes: string, timeZone?: string): Promise<void> {
  if (timeZone) process.env.TZ = timeZone;
  const engine = await Engine.load(__dirname, (json) => write(FROM_PROCESS.message, json));
  engine.adopt(readFileSync(join(__dirname, PYODIDE_FILES.snapshot)), Number(limitBytes));
  try {
    serve(engine);
  } catch (error) {
    const { name, message } = error as Error;
    if (name === "RangeError" && /stack/.test(message)) write(FROM_PROCESS.crashed, Buffer.from(STACK_OVERFLOW));
    else if (engine.hasMetMemoryLimit) write(FROM_PROCESS.outOfMemory);
    else write(FROM_PROCESS.crashed, Buffer.from(`${message}.\n${engine.outputTail}`));
    process.exit(1);
  }
}

void main(...(process.argv.slice(2) as [string, string?]));
