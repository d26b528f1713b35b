// On Windows a rename fails while another program, such as a virus scanner or an indexer, briefly has the file open.
import { renameSync as renameOnceSync } from "node:fs";
import { rename as renameOnce } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import { errorCode } from "../../guest-types/errors.js";

const IN_USE_ERRORS = ["EPERM", "EACCES", "EBUSY"];
const RETRY_DELAYS_MS = [5, 10, 20, 40, 80, 160, 320];

/** Throws the error unless the rename should be tried again. */
function retryDelayMs(error: unknown, attempt: number): number {
  const delayMs = RETRY_DELAYS_MS[attempt];
  if (process.platform !== "win32" || delayMs === undefined || !IN_USE_ERRORS.includes(errorCode(error))) throw error;
  return delayMs;
}

export function renameSync(from: string, to: string, attempt = 0): void {
  try {
    renameOnceSync(from, to);
  } catch (error) {
    const delayMs = retryDelayMs(error, attempt);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, delayMs);
    renameSync(from, to, attempt + 1);
  }
}

export function rename(from: string, to: string, attempt = 0): Promise<void> {
  return renameOnce(from, to).catch(async (error) => {
    await setTimeout(retryDelayMs(error, attempt));
    return rename(from, to, attempt + 1);
  });
}
