const LINE_FEED = 10;

export interface WindowRequest {
  /** 1-based. */
  first: number;
  maxLines: number;
  maxBytes: number;
}

/** Picks a run of lines out of a file that arrives in chunks, and counts them all, in bounded memory. */
export class LineWindow {
  /** Counts the empty piece after a final line feed. */
  totalLines = 1;
  firstLineBytes = 0;
  endsInLineFeed = false;
  readonly #pieces: Buffer[] = [];
  #kept = 0;

  constructor(private readonly request: WindowRequest) {}

  add(chunk: Buffer): void {
    const { first, maxLines, maxBytes } = this.request;
    const afterLast = first + maxLines;
    let from = this.totalLines >= first ? 0 : chunk.length;
    let to = this.totalLines < afterLast ? chunk.length : 0;
    let firstLineEnd = this.totalLines <= first ? chunk.length : 0;
    // Each search of a string costs a fraction of one of a buffer.
    const text = chunk.toString("latin1");
    for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) {
      if (this.totalLines === first) firstLineEnd = at;
      if (++this.totalLines === first) from = at + 1;
      if (this.totalLines === afterLast) to = at;
    }
    this.firstLineBytes += Math.max(0, firstLineEnd - from);
    if (chunk.length > 0) this.endsInLineFeed = chunk.at(-1) === LINE_FEED;
    // One byte past the cap shows whether a line ends just there.
    const piece = chunk.subarray(from, Math.min(to, from + maxBytes + 1 - this.#kept));
    if (piece.length > 0) this.#pieces.push(piece);
    this.#kept += piece.length;
  }

  /** The whole lines that fit, without the last one's line feed. */
  finish(): { bytes: Buffer; last: number; overBytes: boolean } {
    const { first, maxLines, maxBytes } = this.request;
    const kept = this.#pieces.length === 1 ? (this.#pieces[0] as Buffer) : Buffer.concat(this.#pieces);
    if (kept.length <= maxBytes)
      return { bytes: kept, last: Math.min(this.totalLines, first + maxLines - 1), overBytes: false };
    const end = kept.lastIndexOf(LINE_FEED);
    let last = first - 1;
    for (let at = kept.indexOf(LINE_FEED); at >= 0; at = kept.indexOf(LINE_FEED, at + 1)) last++;
    return { bytes: kept.subarray(0, Math.max(0, end)), last, overBytes: true };
  }
}
