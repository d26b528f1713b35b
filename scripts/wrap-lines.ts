const MAX_LINE_CHARS = 130;
/** A word, in which a short code span counts as one character. */
const WORD = /(?:`[^`]{1,100}`|\S)+/g;

/** Wraps Markdown paragraphs and list items, which keep their indentation. */
export function wrapLines(markdown: string): string {
  return markdown.replace(/^( *- )?(.*)$/gm, (line, bullet = "", text) => {
    if (line.length <= MAX_LINE_CHARS) return line;
    const [first, ...words] = text.match(WORD);
    const lines = [bullet + first];
    for (const word of words) {
      if (`${lines.at(-1)} ${word}`.length <= MAX_LINE_CHARS) lines[lines.length - 1] += ` ${word}`;
      else lines.push(" ".repeat(bullet.length) + word);
    }
    return lines.join("\n");
  });
}
