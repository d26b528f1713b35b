/** A message's content, as both Pi and Claude Code give it. */
export type Content<Block = object> = string | (Block & { type: string; text?: string })[];

export function textOf(content: Content | undefined): string {
  if (typeof content === "string") return content;
  return (content ?? []).flatMap(({ type, text }) => (type === "text" ? [text] : [])).join("\n");
}
