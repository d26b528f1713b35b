/** How much of a line's start is enough to test against `ignored`. */
const HEAD_CHARS = 64;

/** Splits a stream of text into lines. Only a line feed ends a line, since JSON may hold U+2028 unescaped. */
export class LineSplitter {
  #line = "";
  #isDropped = false;

  /** A line over `maxChars` is reported once and dropped. A line whose start matches `ignored` is dropped at any length. */
  constructor(
    private readonly maxChars: number,
    private readonly onTooLong: () => void,
    private readonly ignored?: RegExp,
  ) {}

  /** Yields the lines that this chunk completes. A dropped line is yielded as an empty one. */
  *add(chunk: string): Generator<string> {
    let start = 0;
    for (let end = chunk.indexOf("\n"); end >= 0; end = chunk.indexOf("\n", start)) {
      this.#append(chunk.slice(start, end));
      yield this.#line;
      this.#line = "";
      this.#isDropped = false;
      start = end + 1;
    }
    this.#append(chunk.slice(start));
  }

  #append(text: string): void {
    if (this.#isDropped) return;
    const isIgnored = this.#line.length < HEAD_CHARS && this.ignored?.test(this.#line + text.slice(0, HEAD_CHARS));
    const isTooLong = !isIgnored && this.#line.length + text.length > this.maxChars;
    this.#isDropped = isIgnored || isTooLong;
    this.#line = this.#isDropped ? "" : this.#line + text;
    if (isTooLong) this.onTooLong();
  }
}
