// Says in words how a short oldText differs from the passage of a file that is most like it.
import { diffArrays } from "diff";
import { oneLine } from "../../../platform/values/clip.js";
import { counted } from "../../../platform/values/nearest-name.js";

const QUOTED_CHARS = 40;
/** Texts that differ in more tokens are not compared, which bounds the time. */
const MAX_CHANGED_TOKENS = 150;
const TOKEN = /(\s*)([\p{L}\p{N}_]+|\\+[nrt]?|\S)/gu;

/** A word or a punctuation mark, and the whitespace before it. */
interface Token {
  gap: string;
  text: string;
}

/** The kind of a difference, of which only the first is reported, and its description. */
type Difference = [kind: string, description: string];

function tokensOf(text: string): Token[] {
  return Array.from(text.trimEnd().matchAll(TOKEN), ([, gap = "", token = ""]) => ({ gap, text: token }));
}

function textOf(tokens: Token[]): string {
  return tokens.map(({ gap, text }) => gap + text).join("");
}

function quoted(text: string): string {
  return `\`${oneLine(text, QUOTED_CHARS)}\``;
}

function nameBlanks(blanks: string): string {
  const tabs = blanks.split("\t").length - 1;
  const spaces = blanks.length - tabs;
  return (
    [tabs > 0 && counted(tabs, "tab"), spaces > 0 && counted(spaces, "space")].filter(Boolean).join(" and ") || "none"
  );
}

function* gapDifferences(old: Token, file: Token, isFirst: boolean): Generator<Difference> {
  const [oldLines, fileLines] = [old.gap.split("\n"), file.gap.split("\n")];
  const [oldBlanks = "", fileBlanks = ""] = [oldLines.at(-1), fileLines.at(-1)];
  const place = `before ${quoted(file.text)}`;
  if (oldLines.length !== fileLines.length) {
    const [more, fewer] = oldLines.length > fileLines.length ? ["oldText", "the file"] : ["the file", "oldText"];
    if (Math.min(oldLines.length, fileLines.length) > 1)
      yield ["blank", `${more} has a blank line ${place} that ${fewer} lacks`];
    else return yield ["break", `${more} has a line break ${place} that ${fewer} lacks`];
  }
  if (oldBlanks === fileBlanks) return;
  const kind = isFirst || fileLines.length > 1 ? "indentation" : "spacing";
  yield [kind, `${kind} ${place} is ${nameBlanks(fileBlanks)} in the file, ${nameBlanks(oldBlanks)} in oldText`];
}

function wordDifference(old: string, file: string): Difference {
  const [oldRest, fileRest] = [old, file].map((text) => text.replace(/[\\\s]/g, ""));
  if (oldRest === fileRest) {
    const how = old.split("\\").length > file.split("\\").length ? "doubled or extra" : "too few";
    return ["backslashes", `oldText has ${how} backslashes`];
  }
  if (file === "" && /^(?:\s*\\+[nrt])+$/.test(old))
    return ["escapes", `oldText has ${quoted(old)} with a backslash, in place of the character itself`];
  // Of two long words, the quotes must reach the part that differs.
  let same = 0;
  while (same < old.length && old[same] === file[same]) same++;
  const quotedPart = (text: string): string =>
    quoted(same > QUOTED_CHARS / 2 ? `…${text.slice(same - QUOTED_CHARS / 4).toWellFormed()}` : text);
  let description = `the file has ${quotedPart(file)} where oldText has ${quotedPart(old)}`;
  if (old === "") description = `oldText lacks ${quoted(file)}`;
  else if (file === "") description = `the file lacks ${quoted(old)}`;
  return [description, description];
}

function* differencesOf(old: Token[], file: Token[]): Generator<Difference> {
  const [oldWords = [], fileWords = []] = [old, file].map((tokens) => tokens.map(({ text }) => text.toLowerCase()));
  const changes = diffArrays(oldWords, fileWords, { maxEditLength: MAX_CHANGED_TOKENS });
  if (!changes) return;
  // The tokens before `oldDone` and `fileDone` are accounted for.
  let [oldAt, fileAt, oldDone, fileDone] = [0, 0, 0, 0];
  for (const { added, removed, count } of [...changes, { added: false, removed: false, count: 0 }]) {
    if (!added && !removed) {
      const [oldOnly, fileOnly] = [old.slice(oldDone, oldAt), file.slice(fileDone, fileAt)];
      const isChanged = oldOnly.length + fileOnly.length > 0;
      if (isChanged) yield wordDifference(textOf(oldOnly), textOf(fileOnly));
      if (oldOnly[0] && fileOnly[0]?.gap) yield* gapDifferences(oldOnly[0], fileOnly[0], fileDone === 0);
      for (let index = 0; index < count; index++) {
        const [oldToken, fileToken] = [old[oldAt + index] as Token, file[fileAt + index] as Token];
        // The whitespace beside added or removed words is part of that change.
        if (index > 0 || !isChanged) yield* gapDifferences(oldToken, fileToken, fileAt + index === 0);
        if (oldToken.text !== fileToken.text)
          yield ["case", `letter case is ${quoted(fileToken.text)} in the file, ${quoted(oldToken.text)} in oldText`];
      }
      [oldDone, fileDone] = [oldAt + count, fileAt + count];
    }
    if (!added) oldAt += count;
    if (!removed) fileAt += count;
  }
}

/** `before` and `after` are the file's text on each side of the passage. */
export function describeDifferences(oldText: string, before: string, passage: string, after: string): string[] {
  const [old, file] = [tokensOf(oldText), tokensOf(passage)];
  const [lead, trail] = [old[0]?.gap ?? "", oldText.slice(oldText.trimEnd().length)];
  // The file may have more whitespace at either end than oldText has, and still match.
  const gapBefore = before.slice(before.trimEnd().length).split("\n").slice(-lead.split("\n").length).join("\n");
  if (file[0]) file[0].gap = before.endsWith(lead) ? lead : gapBefore;
  const byKind = new Map<string, string>();
  for (const [kind, description] of differencesOf(old, file)) if (!byKind.has(kind)) byKind.set(kind, description);
  if (byKind.size === 0 && !after.startsWith(trail))
    return ["oldText ends in whitespace or a line break that the file lacks"];
  return [...byKind.values()];
}
