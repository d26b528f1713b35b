// Pi sends only a result's content to the model, so that is all that most hooks redact. Programs can read the rest too.
import { isDeepStrictEqual } from "node:util";
import { type ToolResult, textOf } from "../../providers/extensions/tool-result.js";

const EDITED_LINES = "Lines around the change:\n";
const WORDS = /[\p{L}\p{N}]+/gu;

/** Every key and primitive value, as text. */
function textsIn(value: unknown): string[] {
  const texts: string[] = [];
  const pending = new Set([value]);
  for (const item of pending) {
    if (typeof item !== "object" || item === null) texts.push(String(item));
    else if (item instanceof Map || item instanceof Set) pending.add([...item]);
    else if (item instanceof Uint8Array) texts.push(new TextDecoder().decode(item));
    else for (const part of Array.isArray(item) ? Object.values(item) : Object.entries(item).flat()) pending.add(part);
  }
  return texts;
}

/** The file's lines that an edit's details hold, without diff prefixes, which would defeat a hook's `^KEY=`. */
function editedLines(details: unknown): string | undefined {
  const { patch, diff } = Object(details);
  if (typeof patch === "string" && patch.includes("\n@@"))
    return patch.slice(patch.indexOf("\n@@") + 1).replace(/^(?:@@.*\n|[-+ ])/gm, "");
  return typeof diff === "string" && diff !== "" ? diff.replace(/^[-+ ] *\d+ /gm, "") : undefined;
}

/** What is left of `details` without any content: the shape of an edit's, and the flag that marks a cut result. */
export function withoutContent(details: unknown): object | undefined {
  const { firstChangedLine, truncation } = Object(details);
  if (typeof firstChangedLine === "number") return { diff: "", patch: "", firstChangedLine };
  return truncation?.truncated === true ? { truncation: { truncated: true } } : undefined;
}

function imageCount({ content }: ToolResult): number {
  return content.filter(({ type }) => type === "image").length;
}

/** A tool's result before the hooks, which may change it in place. */
export class OriginalResult {
  /** What to give to the hooks. An edit's text has none of the file's lines, so a further part shows them. */
  readonly forHooks: ToolResult;
  readonly #texts: string[];
  readonly #images: number;
  readonly #data: Record<"details" | "structuredContent", string[]>;
  readonly #hasEditedLines: boolean;

  constructor(toolName: string, result: ToolResult) {
    const lines = toolName === "edit" ? editedLines(result.details) : undefined;
    const content = [...(result.content ?? [])];
    if (lines !== undefined) content.push({ type: "text", text: EDITED_LINES + lines });
    this.forHooks = { ...result, content };
    this.#hasEditedLines = lines !== undefined;
    this.#texts = content.flatMap((part) => (part.type === "text" ? part.text : []));
    this.#images = imageCount(this.forHooks);
    this.#data = { details: textsIn(result.details), structuredContent: textsIn(result.structuredContent) };
  }

  /** The hooks' result, without what they removed from its content. A hook that only adds text removes nothing. */
  afterHooks(final: ToolResult): { result: ToolResult; isRedacted: boolean } {
    const text = textOf(final);
    const isRedacted = imageCount(final) < this.#images || !this.#texts.every((part) => text.includes(part));
    const content = final.content.filter(
      (part) => !(this.#hasEditedLines && part.type === "text" && part.text.startsWith(EDITED_LINES)),
    );
    if (!isRedacted) return { result: { ...final, content }, isRedacted };
    const details = this.#isCleaned(final, "details") ? final.details : withoutContent(final.details);
    const structuredContent = this.#isCleaned(final, "structuredContent") ? final.structuredContent : undefined;
    return { result: { ...final, content, details, structuredContent }, isRedacted };
  }

  /** Whether a hook rewrote this field too, and left in it no word that is gone from the text. */
  #isCleaned(final: ToolResult, field: "details" | "structuredContent"): boolean {
    if (final[field] === undefined) return false;
    const texts = textsIn(final[field]);
    if (isDeepStrictEqual(texts, this.#data[field])) return false;
    const kept = new Set(textOf(final).match(WORDS));
    const removed = new Set(this.#texts.flatMap((part) => part.match(WORDS)?.filter((word) => !kept.has(word)) ?? []));
    return !texts.some((part) => part.match(WORDS)?.some((word) => removed.has(word)));
  }
}
