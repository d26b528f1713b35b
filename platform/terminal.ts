/** Control characters other than line feed and tab, and the marks that reorder or hide text. */
const UNSAFE_CHARACTERS = /[^\P{Cc}\n\t]|[\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/gu;

/** Writes each character that is unsafe in a terminal as a `\u` escape. */
export function escapeControls(text: string): string {
  const escaped = (character: string): string =>
    `\\u${(character.codePointAt(0) as number).toString(16).padStart(4, "0")}`;
  return text.replace(UNSAFE_CHARACTERS, escaped);
}

export function columns(rows: string[][]): string {
  const widths = rows.reduce<number[]>(
    (most, row) => row.map((cell, index) => Math.max(cell.length, most[index] ?? 0)),
    [],
  );
  const pad = (cell: string, index: number): string => cell.padEnd(widths[index] as number);
  return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}
