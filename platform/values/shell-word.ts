/** Quotes a text so that a POSIX shell reads it as one word, with no expansion. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
