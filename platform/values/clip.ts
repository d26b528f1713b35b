/** The start of a text, marked if there is more, and never cut inside a character. */
export function clip(text: string, mostChars: number): string {
  if (text.length <= mostChars) return text;
  const end = (text.codePointAt(mostChars - 2) ?? 0) > 0xffff ? mostChars - 2 : mostChars - 1;
  // The join makes a copy: a mere slice would keep the whole of a large text alive.
  return [text.slice(0, end), "…"].join("");
}

export function oneLine(text: string, mostChars: number): string {
  return clip(
    clip(text, mostChars * 4)
      .trim()
      .replace(/\s+/g, " "),
    mostChars,
  );
}
