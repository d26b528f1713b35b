import { isUtf8 } from "node:buffer";
import { close, closeSync, openSync, rm, writeFileSync } from "node:fs";
import { errorMessage } from "../../guest-types/errors.js";
import { formatBytes, KiB, LIMITS, MiB } from "../../guest-types/limits.js";
import { outOfSpaceReason } from "../fs/out-of-space.js";
import { decodeUtf8 } from "../fs/text-bytes.js";
import type { Steps } from "../scheduler/steps.js";
import { oneLine } from "../values/clip.js";
import { lastText } from "./utf8-edges.js";

/** Output past this size is also written to a file as it comes. */
const SAVED_FROM_BYTES = MiB;
/** Leaves room within the limit on values for the result's other fields. */
const RESERVED_BYTES = 64 * KiB;
/** How much of each end is kept when output passes the limit. Both ends together fit in a command's view. */
const END_BYTES = 8 * KiB;

interface CollectedOutput {
  /** All of the output if `isWhole`, or else its two ends around a notice. */
  text: string;
  isWhole: boolean;
  /** Whether bytes that are not UTF-8 were replaced. */
  isLossy: boolean;
  fullOutputPath: string | undefined;
  /** A sentence that says where the output was saved, or why it was not. */
  saved: string;
}

/** Collects a command's output. Past the limit on values it keeps only both ends in memory. */
export class ShellOutput {
  /** The output is kept in one buffer, since a command may write a byte at a time. */
  #buffer = Buffer.alloc(0);
  #bufferedBytes = 0;
  #totalBytes = 0;
  #head: string | undefined;
  #file: { path: string; fd: number } | undefined;
  #whyUnsaved = "";
  readonly #maxBytes: number;

  constructor(
    private readonly outputPath: () => string,
    limitBytes: number = LIMITS.valueBytes,
  ) {
    this.#maxBytes = limitBytes - RESERVED_BYTES;
  }

  add(chunk: Buffer): void {
    const isFirstSaved = this.#totalBytes <= SAVED_FROM_BYTES;
    if (this.#totalBytes + chunk.length > this.#maxBytes)
      this.#head ??= this.#buffer.toString("utf8", 0, END_BYTES).replace(/\ufffd$/, "");
    if (this.#bufferedBytes + chunk.length > this.#buffer.length) this.#growBuffer(chunk.length);
    this.#bufferedBytes += chunk.copy(this.#buffer, this.#bufferedBytes);
    this.#totalBytes += chunk.length;
    if (this.#totalBytes > SAVED_FROM_BYTES)
      this.#save(isFirstSaved ? this.#buffer.subarray(0, this.#bufferedBytes) : chunk, isFirstSaved);
  }

  tail(count: number): string {
    return lastText(this.#buffer.subarray(0, this.#bufferedBytes), count);
  }

  *finish(): Steps<CollectedOutput> {
    const bytes = this.#buffer.subarray(0, this.#bufferedBytes);
    try {
      if (this.#file) closeSync(this.#file.fd);
    } catch (error) {
      // A network file system may report a failed write only now.
      this.#discard(error);
    }
    const fullOutputPath = this.#file?.path;
    const part =
      this.#totalBytes <= LIMITS.savedOutputBytes ? "Full" : `First ${formatBytes(LIMITS.savedOutputBytes)} of`;
    const saved = this.#file
      ? `${part} output: ${fullOutputPath}`
      : `The full output could not be saved: ${this.#whyUnsaved}`;
    if (this.#head === undefined)
      return { text: yield* decodeUtf8(bytes), isWhole: true, isLossy: !isUtf8(bytes), fullOutputPath, saved };
    const notice = `[${formatBytes(this.#totalBytes - 2 * END_BYTES)} of output omitted. ${saved}]`;
    const tail = this.tail(END_BYTES);
    return { text: `${this.#head}\n\n${notice}\n\n${tail}`, isWhole: false, isLossy: false, fullOutputPath, saved };
  }

  #growBuffer(bytes: number): void {
    const keptFrom = this.#head === undefined ? 0 : this.#bufferedBytes - END_BYTES;
    const kept = this.#buffer.subarray(keptFrom, this.#bufferedBytes);
    const needed = kept.length + bytes;
    if (2 * needed > this.#buffer.length) this.#buffer = Buffer.allocUnsafe(Math.min(4 * needed, this.#maxBytes));
    this.#bufferedBytes = kept.copy(this.#buffer);
  }

  #save(bytes: Buffer, isFirst: boolean): void {
    try {
      if (isFirst) {
        const path = this.outputPath();
        this.#file = { path, fd: openSync(path, "wx", 0o600) };
      }
      const room = LIMITS.savedOutputBytes - (this.#totalBytes - bytes.length);
      if (this.#file && room > 0) writeFileSync(this.#file.fd, bytes.subarray(0, room));
    } catch (error) {
      if (this.#file) close(this.#file.fd, () => {});
      this.#discard(error);
    }
  }

  /** Deletes the partial file, which would only keep a full disk full. */
  #discard(error: unknown): void {
    this.#whyUnsaved = whyUnsaved(error);
    if (this.#file) rm(this.#file.path, () => {});
    this.#file = undefined;
  }
}

export function whyUnsaved(error: unknown): string {
  return outOfSpaceReason(error) ?? oneLine(errorMessage(error), 300);
}
