// Node gives a child sockets in place of pipes, and on Linux a socket cannot be opened by name, so `echo x > /dev/stderr`
// fails. A FIFO can. Only a command makes those, so a few are made at a time, unlinked at once, and used again and again.
import { execFile } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { errorCode } from "../../guest-types/errors.js";

const BATCH = 8;
/** A descriptor that holds on to a file without opening it. Node has no name for the flag. */
const O_PATH = 0o10000000;

const spare: number[] = [];
let making: Promise<void> | undefined;
let isPossible = process.platform === "linux";

export interface OutputPipe {
  reader: Socket;
  /** Close it once the child has it. */
  writeEnd: number;
}

async function makeMore(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "fabric-pipes-"));
  try {
    const paths = Array.from({ length: BATCH }, (_, index) => join(folder, `${index}`));
    await promisify(execFile)("mkfifo", paths, { env: { PATH: `/usr/bin:/bin:${process.env.PATH}` } });
    for (const path of paths) spare.push(openSync(path, O_PATH));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A background job that has opened /dev/stdout for reading would take the output of the FIFO's next command. */
function hasNoReader(path: string): boolean {
  try {
    closeSync(openSync(path, constants.O_WRONLY | constants.O_NONBLOCK));
    return false;
  } catch (error) {
    return errorCode(error) === "ENXIO";
  }
}

function open(fifo: number): OutputPipe {
  const path = `/proc/self/fd/${fifo}`;
  const opened = [fifo];
  try {
    opened.push(openSync(path, constants.O_RDONLY | constants.O_NONBLOCK));
    opened.push(openSync(path, constants.O_WRONLY));
    const reader = new Socket({ fd: opened[1], readable: true, writable: false });
    reader.on("close", () => {
      // Once it has ended no process can write to it any more, not even a background job.
      if (reader.readableEnded && spare.length < BATCH && hasNoReader(path)) spare.push(fifo);
      else closeSync(fifo);
    });
    return { reader, writeEnd: opened[2] as number };
  } catch (error) {
    for (const descriptor of opened) closeSync(descriptor);
    throw error;
  }
}

/** Undefined where Node's own pipes must do. */
export async function outputPipe(): Promise<OutputPipe | undefined> {
  try {
    while (isPossible && spare.length === 0) {
      making ??= makeMore().finally(() => (making = undefined));
      await making;
    }
    return isPossible ? open(spare.pop() as number) : undefined;
  } catch (error) {
    // Without `mkfifo` or /proc it will never work. A full disk, or a lack of descriptors, may pass.
    if (errorCode(error) === "ENOENT") isPossible = false;
    return undefined;
  }
}
