import type { Position } from "../language.js";

export interface Edit {
  at: number;
  remove?: number;
  insert?: string;
}

/** A text made from another by edits, which can tell where each of its offsets came from. */
export class EditedText {
  readonly text: string;
  readonly #edits: Edit[];

  /** Edits at one offset apply in the order given. */
  constructor(source: string, edits: readonly Edit[]) {
    this.#edits = edits.toSorted((a, b) => a.at - b.at);
    let text = "";
    let copied = 0;
    for (const { at, remove = 0, insert = "" } of this.#edits) {
      text += source.slice(copied, at) + insert;
      copied = Math.max(copied, at + remove);
    }
    this.text = text + source.slice(copied);
  }

  /** Inserted text counts as being at the place where it went in. */
  sourceOffset(offset: number): number {
    let shift = 0;
    for (const { at, remove = 0, insert = "" } of this.#edits) {
      if (offset < at + shift) break;
      if (offset < at + shift + insert.length) return at;
      shift += insert.length - remove;
    }
    return offset - shift;
  }
}

const LINE_BREAK = /\r\n|\r|\n/;

export function positionAt(text: string, offset: number): Position {
  const lines = text.slice(0, Math.max(0, Math.min(offset, text.trimEnd().length))).split(LINE_BREAK);
  return { line: lines.length, column: (lines.at(-1) as string).length + 1 };
}

export function lineAt(text: string, line: number): string {
  return text.split(LINE_BREAK, line)[line - 1] ?? "";
}
