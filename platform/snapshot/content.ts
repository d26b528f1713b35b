import { createHash } from "node:crypto";
import { lstatSync } from "node:fs";
import { MiB } from "../../guest-types/limits.js";
import { concatBuffers } from "../fs/text-bytes.js";
import { fileChunks } from "../fs/tree/scan.js";
import { STEP_BYTES, type Steps } from "../scheduler/steps.js";
import { type Entry, fileStamp, hasStamp } from "./walk.js";

export const MAX_FILE_BYTES = 16 * MiB;

/** The id that Git gives these bytes. If the index has it, the blob is the file byte for byte, whatever filters there are. */
export function* blobIdOf(bytes: Buffer): Steps<string> {
  const hasher = createHash("sha1").update(`blob ${bytes.length}\0`);
  for (let at = 0; at < bytes.length; at += STEP_BYTES) yield hasher.update(bytes.subarray(at, at + STEP_BYTES));
  return hasher.digest("hex");
}

/** Gives undefined if the file is too large, is unreadable, or has changed since the walk. */
export function* contentOf(path: string, entry: Entry): Steps<Buffer | undefined> {
  const { state } = entry;
  if (state?.type !== "file" || state.size > MAX_FILE_BYTES) return undefined;
  try {
    const bytes = yield* concatBuffers(fileChunks(path, state.size), state.size);
    return hasStamp(entry, fileStamp(lstatSync(path))) ? bytes : undefined;
  } catch {
    return undefined;
  }
}
