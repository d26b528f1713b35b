/** The start of a text, marked if there is more, and never cut inside a character. */
export function clip(text: string, mostChars: number): string {
  // The split and join make a copy: a mere slice would keep the whole of a large text alive.
  return text.length <= mostChars
    ? text
    : `${[...text.slice(0, mostChars - 1).replace(/[\ud800-\udbff]$/, "")].join("")}…`;
}

export function oneLine(text: string, mostChars: number): string {
  return clip(
    clip(text, mostChars * 4)
      .trim()
      .replace(/\s+/g, " "),
    mostChars,
  );
}
