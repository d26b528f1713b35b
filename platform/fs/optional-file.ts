import { readFileSync, statSync } from "node:fs";
import { MiB } from "../../guest-types/limits.js";

const MAX_FILE_BYTES = 16 * MiB;
const NOTHING = Buffer.alloc(0);

/** Empty unless it is a regular file of bounded size. A pipe could block, and a file in /proc has the size 0 but may be endless. */
export function bytesOfFile(path: string): Buffer {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats?.isFile() && stats.size > 0 && stats.size <= MAX_FILE_BYTES ? readFileSync(path) : NOTHING;
  } catch {
    return NOTHING;
  }
}

export function textOfFile(path: string): string {
  return bytesOfFile(path).toString();
}
