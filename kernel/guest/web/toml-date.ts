const DATE_TIME =
  /^(?:(\d{4})-(\d\d)-(\d\d))?T?(?:([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d|60)(\.\d+)?)?)?(?:Z|([+-])([01]\d|2[0-3]):([0-5]\d))?$/;

/** The instant that a TOML date or time names. One without an offset counts as UTC. */
function timeOf(text: string): number {
  const parts = DATE_TIME.exec(text);
  const [, year = 1970, month = 1, day = 1, hour = 0, minute = 0, second = 0, fraction = "", sign, ...offset] =
    parts ?? [];
  const date = new Date(0);
  date.setUTCFullYear(+year, +month - 1, +day);
  if (!parts || date.getUTCMonth() !== +month - 1) throw new RangeError(`${text} is no valid date or time`);
  const offsetMinutes = sign ? Number(`${sign}1`) * (Number(offset[0]) * 60 + Number(offset[1])) : 0;
  return date.setUTCHours(+hour, +minute - offsetMinutes, +second, Number(fraction.slice(1, 4).padEnd(3, "0")));
}

/** A `Date` that keeps its text. A plain one would lose the offset, the microseconds, and the lack of a time or date. */
export class TomlDate extends Date {
  readonly #text: string;
  readonly #time: number;

  constructor(written: string) {
    const text = written.toUpperCase().replace(" ", "T");
    super(timeOf(text));
    this.#text = text;
    this.#time = this.getTime();
  }

  override toISOString(): string {
    return this.getTime() === this.#time ? this.#text : super.toISOString();
  }

  override toString(): string {
    return this.toISOString();
  }
}
