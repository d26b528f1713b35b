import { Listing, type ListingLimits } from "./listing.js";

export const isDigit = (charCode: number): boolean => charCode >= 48 && charCode <= 57;

/** Finds the separator in a row of ripgrep's: a line number, then `:` for a match or `-` for context, then the text. */
function separatorIndex(row: string): number {
  let at = 0;
  while (isDigit(row.charCodeAt(at))) at++;
  return at;
}

export function isMatch(row: string): boolean {
  return row[separatorIndex(row)] === ":";
}

interface Options extends ListingLimits {
  /** The lines of context on each side of a match. */
  around: number;
  /** Each file has one row, and only its path is listed. */
  filesOnly: boolean;
  /** The path by which the result names a file that ripgrep has named. */
  pathOf(file: string): string;
}

/** Makes a search's result from its rows, which must come in order. */
export class GrepLines extends Listing {
  matches = 0;
  /** The files that had rows, as ripgrep named them. The last may be the one that went over the limit. */
  readonly files: string[] = [];
  #lastMatch = { file: "", line: 0 };

  constructor(private readonly options: Options) {
    super(options);
  }

  /** Returns false once the limit is passed and no more rows are needed. */
  addRows(file: string, rows: readonly string[]): boolean {
    const { limit, around, filesOnly, pathOf } = this.options;
    const name = pathOf(file);
    if (this.files.at(-1) !== file) this.files.push(file);
    for (const row of filesOnly ? rows.slice(0, 1) : rows) {
      const at = separatorIndex(row);
      const separator = row[at];
      if (this.matches === limit) {
        // Context that is not the last match's belongs to the next one.
        const last = this.#lastMatch;
        this.overLimit = separator === ":" || file !== last.file || Number.parseInt(row, 10) > last.line + around;
        if (this.overLimit) return false;
      } else if (separator === ":" && ++this.matches === limit)
        this.#lastMatch = { file, line: Number.parseInt(row, 10) };
      const text = row.slice(at + 1, row.endsWith("\r") ? -1 : undefined);
      this.add(filesOnly ? name : `${name}${separator}${row.slice(0, at + 1)} ${text}`);
    }
    return true;
  }
}
