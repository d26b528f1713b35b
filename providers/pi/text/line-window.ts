import { KiB } from "../../../guest-types/limits.js";
import { countLineFeeds, LINE_FEED, pastLineFeeds } from "../../../platform/diff/byte-lines.js";

const BLOCK_BYTES = 4 * KiB;

export interface WindowRequest {
  /** The number of the first line, counted from 1. */
  first: number;
  maxLines: number;
  maxBytes: number;
}

/** Picks a run of lines out of a file that arrives in chunks, and counts them all, in bounded memory. */
export class LineWindow {
  /** The count includes the empty line after a final line feed. */
  totalLines = 1;
  endsInLineFeed = false;
  #size = 0;
  /** Offsets in the file, as far as they are known yet. The ends are before the line feed. */
  #start = Number.POSITIVE_INFINITY;
  #firstLineEnd = Number.POSITIVE_INFINITY;
  #end = Number.POSITIVE_INFINITY;

  constructor(private readonly request: WindowRequest) {
    if (request.first === 1) this.#start = 0;
  }

  get firstLineBytes(): number {
    return Math.min(this.#size, this.#firstLineEnd) - this.#start;
  }

  /** Whether the lines that were asked for pass `maxBytes`. */
  get overBytes(): boolean {
    return Math.min(this.#size, this.#end) - this.#start > this.request.maxBytes;
  }

  /** Whether the last line that was asked for has ended. */
  get isComplete(): boolean {
    return this.#end < this.#size;
  }

  /** The number of the last line that was asked for and exists. */
  get last(): number {
    return Math.min(this.totalLines, this.request.first + this.request.maxLines - 1);
  }

  /** Gives the part of the chunk that lies in the window, with one byte past `maxBytes` to show whether a line ends there. */
  add(chunk: Buffer): Buffer {
    const { first, maxLines, maxBytes } = this.request;
    const offset = this.#size;
    for (let from = 0; from < chunk.length; from += BLOCK_BYTES) {
      const before = this.totalLines;
      this.totalLines += countLineFeeds(chunk, from, Math.min(chunk.length, from + BLOCK_BYTES));
      const begins = (line: number): boolean => before < line && line <= this.totalLines;
      const startOf = (line: number): number => offset + pastLineFeeds(chunk, from, line - before);
      if (begins(first)) this.#start = startOf(first);
      if (begins(first + 1)) this.#firstLineEnd = startOf(first + 1) - 1;
      if (begins(first + maxLines)) this.#end = startOf(first + maxLines) - 1;
    }
    this.#size += chunk.length;
    if (chunk.length > 0) this.endsInLineFeed = chunk.at(-1) === LINE_FEED;
    const end = Math.min(this.#end, this.#start + maxBytes + 1);
    return chunk.subarray(Math.max(0, this.#start - offset), Math.max(0, end - offset));
  }
}
