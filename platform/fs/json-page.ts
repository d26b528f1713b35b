import { existsSync, readSync } from "node:fs";
import { tryOr } from "../try-or.js";
import { withFile } from "./small-file.js";

/**
 * Reads the objects on the whole lines within `maxBytes` after `start`, from a file that another process appends to.
 * A damaged line is skipped, and a missing file counts as empty. `position` is the next page's `start`.
 */
export function readJsonPage<Value extends object>(path: string, start: number, maxBytes: number) {
  const buffer = Buffer.allocUnsafe(maxBytes);
  const count = existsSync(path) ? withFile(path, "r", (fd) => readSync(fd, buffer, 0, maxBytes, start)) : 0;
  const more = count === maxBytes;
  const length = buffer.subarray(0, count).lastIndexOf("\n") + 1 || (more ? count : 0);
  const lines = buffer.toString("utf8", 0, length).split("\n");
  const values = lines.flatMap((line): Value[] => (line[0] === "{" ? tryOr(() => [JSON.parse(line)], []) : []));
  return { values, position: start + length, more };
}
