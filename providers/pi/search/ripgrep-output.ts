import { LIMITS } from "../../../guest-types/limits.js";
import { isDigit } from "./grep-lines.js";
import { ListingTooLarge } from "./listing.js";

const NUL_NOTICE = /^(.*): binary file matches \(found "\\0" byte around offset \d+\)\r?$/s;

/** A batch of one file's rows, or the notice that ripgrep stopped at a NUL after the rows up to `afterLine`. */
export type OutputEvent = { file: string; rows: string[] } | { file: string; afterLine: number };

/**
 * The output has for each file its name, a NUL, its rows and an empty line. A notice may take the place of all that or
 * follow the rows. No name starts with a digit, as each row does. A name may hold line feeds, and a row NULs.
 */
export class OutputReader {
  #file: string | undefined;
  #lastRow = "";
  #partial = "";

  *add(text: string): Generator<OutputEvent> {
    let rows: string[] = [];
    for (let at = 0; at < text.length; ) {
      const first = (this.#partial || text).charCodeAt(this.#partial ? 0 : at);
      const isRow = this.#file !== undefined && isDigit(first);
      const feed = text.indexOf("\n", at);
      const line = text.slice(at, feed < 0 ? undefined : feed);
      const nul = isRow ? -1 : line.indexOf("\0");
      const piece = this.#partial + (nul < 0 ? line : line.slice(0, nul));
      if (piece.length > LIMITS.valueBytes) throw new ListingTooLarge();
      this.#partial = feed < 0 && nul < 0 ? piece : "";
      if (this.#partial) break;
      at = (nul < 0 ? feed : at + nul) + 1;
      if (isRow) {
        rows.push(piece);
        this.#lastRow = piece;
        continue;
      }
      if (rows.length > 0) yield { file: this.#file as string, rows };
      rows = [];
      const name = (nul < 0 ? NUL_NOTICE.exec(piece)?.[1] : piece)?.replace(/^\.\//, "");
      if (nul >= 0) {
        this.#file = name;
        this.#lastRow = "";
      } else if (name !== undefined)
        yield { file: name, afterLine: (name === this.#file && Number.parseInt(this.#lastRow, 10)) || 0 };
      else if (piece !== "" && piece !== "\r") this.#partial = `${piece}\n`;
    }
    if (rows.length > 0) yield { file: this.#file as string, rows };
  }
}
