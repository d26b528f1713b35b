// Decodes agent and skill files, and splits off their front matter.

const OPENING = /^---[ \t]*(?:\n|$)/;
const CLOSING = /\n(?:---|\.\.\.)[ \t]*(?:\n|$)/;

/** Decodes UTF-8, drops a BOM, and turns all line ends into line feeds. */
export function decodeFile(bytes: Buffer, path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    const line = bytes.toString().split("\ufffd", 1)[0]?.split("\n").length;
    throw new Error(`${path}:${line}: it is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** `text` is from `decodeFile`. `head` is undefined if there is no front matter. */
export function splitMarkdown(text: string): { head?: string; body: string; isUnclosed: boolean } {
  const rest = text.trimStart();
  const isOpened = OPENING.test(rest);
  const closing = isOpened ? CLOSING.exec(rest) : null;
  if (!closing) return { body: rest.trimEnd(), isUnclosed: isOpened };
  // Blank lines replace the opening ---, so that line numbers in `head` match the file's.
  const above = text.slice(0, text.length - rest.length).replace(/[^\n]+/g, "");
  const head = above + rest.slice(rest.indexOf("\n"), closing.index + 1);
  return { head, body: rest.slice(closing.index + closing[0].length).trim(), isUnclosed: false };
}
