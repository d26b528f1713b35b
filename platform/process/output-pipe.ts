// Node gives a child sockets in place of pipes, and on Linux a socket cannot be opened by name, so `echo x > /dev/stderr`
// fails. A FIFO can. Node cannot create one, so `mkfifo` makes a batch, which is unlinked at once and pooled.
// See https://github.com/nodejs/node/issues/21941.
import { execFile } from "node:child_process";
import { closeSync, constants, existsSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { errorCode } from "../../guest-types/errors.js";
import { findExecutable } from "./find-executable.js";
import { IS_BUN } from "./runtime/node.js";

const MKFIFO = "/usr/bin/mkfifo";
const BATCH = 8;
/** Gives a descriptor that refers to a file without opening it. Node has no constant for this flag. */
const O_PATH = 0o10000000;

const pool: number[] = [];
let refilling: Promise<void> | undefined;
// Bun cannot make a `Socket` from a descriptor.
let isSupported = process.platform === "linux" && !IS_BUN;

export interface OutputPipe {
  reader: Socket;
  /** The caller closes this once the child has inherited it. */
  writeEnd: number;
}

async function refillPool(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "fabric-pipes-"));
  try {
    const paths = Array.from({ length: BATCH }, (_, index) => join(folder, `${index}`));
    const mkfifo = existsSync(MKFIFO) ? MKFIFO : (findExecutable("mkfifo") ?? MKFIFO);
    await promisify(execFile)(mkfifo, paths, { env: {} });
    for (const path of paths) pool.push(openSync(path, O_PATH));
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
      // A FIFO is reused only after its end, when not even a background job can write to it.
      if (reader.readableEnded && pool.length < BATCH && hasNoReader(path)) pool.push(fifo);
      else closeSync(fifo);
    });
    return { reader, writeEnd: opened[2] as number };
  } catch (error) {
    for (const descriptor of opened) closeSync(descriptor);
    throw error;
  }
}

/** Undefined if no FIFO can be had. The caller then uses Node's own pipes. */
export async function outputPipe(): Promise<OutputPipe | undefined> {
  try {
    while (isSupported && pool.length === 0) {
      refilling ??= refillPool().finally(() => (refilling = undefined));
      await refilling;
    }
    return isSupported ? open(pool.pop() as number) : undefined;
  } catch (error) {
    // A missing `mkfifo` or /proc is permanent. A full disk or a lack of descriptors may be temporary.
    if (errorCode(error) === "ENOENT") isSupported = false;
    return undefined;
  }
}
