/** Spells out the characters that a terminal would obey, or that would reorder or hide what is shown. */
export function escapeControls(text: string): string {
  const spelled = (character: string): string =>
    `\\u${(character.codePointAt(0) as number).toString(16).padStart(4, "0")}`;
  return text.replace(/[^\P{Cc}\n\t]|[\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/gu, spelled);
}

export function columns(rows: string[][]): string {
  const widths = rows.reduce<number[]>(
    (most, row) => row.map((cell, index) => Math.max(cell.length, most[index] ?? 0)),
    [],
  );
  return rows
    .map((row) =>
      row
        .map((cell, index) => cell.padEnd(widths[index] as number))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}
