import { createHash } from "node:crypto";
import { closeSync, fstatSync, openSync } from "node:fs";
import { KiB } from "../../../guest-types/limits.js";
import type { Backend, ReadResult, SourceReader } from "../backend.js";
import { entryOf, parseLine, timeOf } from "./entry.js";
import { bytesAt, linesOf } from "./lines.js";
import { listFiles, stampOf } from "./listing.js";

const FINGERPRINT_BYTES = 16 * KiB;

function headerOf(descriptor: number, size: number, file: string): SourceReader["header"] {
  for (const { text } of linesOf(descriptor, 0, size)) {
    if (text?.trim() === "") continue;
    const line = parseLine(text);
    if (line?.type !== "session" || typeof line.id !== "string") break;
    return { session: line.id, cwd: typeof line.cwd === "string" ? line.cwd : "", created: timeOf(line), file };
  }
  return undefined;
}

function* readEntries(descriptor: number, from: number, size: number): Generator<ReadResult> {
  for (const { offset, length, text, isEnded } of linesOf(descriptor, from, size)) {
    const line = parseLine(text);
    if (line ? line.type === "session" : text?.trim() === "") continue;
    const entry = entryOf(line) ?? (isEnded ? "damaged" : "unfinished");
    yield { offset, length, entry, resume: entry === "unfinished" ? offset : offset + length, bytes: length };
  }
}

function open(file: string): SourceReader {
  const descriptor = openSync(file, "r");
  const close = (): void => closeSync(descriptor);
  try {
    const { size, mtimeMs, ino } = fstatSync(descriptor);
    return {
      header: headerOf(descriptor, size, file),
      mtime: mtimeMs,
      size,
      fingerprint(offset) {
        const length = Math.min(offset, FINGERPRINT_BYTES);
        const [head, tail] = [bytesAt(descriptor, 0, length), bytesAt(descriptor, offset - length, length)];
        return createHash("sha1").update(`${ino}`).update(head).update(tail).digest("base64");
      },
      from: (offset) => readEntries(descriptor, offset, size),
      at: ({ offset, length }) => entryOf(parseLine(bytesAt(descriptor, offset, length).toString())),
      close,
    };
  } catch (error) {
    close();
    throw error;
  }
}

/** Pi's session files. They are only ever opened for reading. */
export const piFiles: Backend = {
  kind: "conversation",
  list: listFiles,
  isUnchanged: (file, stamp) => stampOf(file) === stamp,
  open,
};
