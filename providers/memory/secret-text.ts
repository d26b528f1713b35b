// Heuristics that find a secret file's content in sources that do not record what a call read.
import { secrecyOf } from "../../platform/fs/protected-names.js";

/** Matches a word that may be a path. Longer words are not worth testing. */
const WORD = /[^\s"'`=<>|;&(),:]{3,4096}/g;
/** Matches source code that only looks like a file's name, such as `process.env`. */
const PROPERTY = /^(?:process|import\.meta|os|Deno|Bun|self|this)\\?\.env\b|^[^/]+\.key$/;
const FILE_CALL = /\bpi\s*\.\s*(?:write|edit)\s*\(([^)\n]{0,200})/g;
const PATH_ARGUMENT = /^\s*(?:\{[^}]*?\b\w*(?:path|Path|file)["']?\s*:\s*)?["'`]([^"'`]+)/;
/** The start of a line that grep prints: `path:12:`, or `./path:` and `.path:` without line numbers. */
const GREP_LINE_PREFIX = /^(?:([^\s:]{3,1000}):\d+:|(\.[^\s:]{2,1000}):)/gm;
const PRIVATE_KEY = /PRIVATE KEY-----(?:\s|\\n)+[\w+/]{20}/;

/** A file that is secret only with certain content, such as `.npmrc`, counts if `text` has that content. */
export function isSecretPath(path: unknown, text = ""): boolean {
  const secrecy = typeof path === "string" && secrecyOf(path);
  return secrecy instanceof RegExp ? secrecy.test(text) : secrecy;
}

export function commandNamesSecret(command: unknown, output = ""): boolean {
  const words = typeof command === "string" ? (command.match(WORD) ?? []) : [];
  return words.some((word) => !PROPERTY.test(word) && isSecretPath(word, output));
}

/** Whether a program writes or edits a secret file, so that its code or payloads may hold that file's text. */
export function programWritesSecret(code: unknown): boolean {
  if (typeof code !== "string") return false;
  return [...code.matchAll(FILE_CALL)].some(([, rest = ""]) => isSecretPath(PATH_ARGUMENT.exec(rest)?.[1], code));
}

export function showsSecret(text: string): boolean {
  if (text.includes("PRIVATE KEY-----") && PRIVATE_KEY.test(text)) return true;
  let last: string | undefined;
  for (const [, numbered, plain = numbered] of text.matchAll(GREP_LINE_PREFIX)) {
    if (plain !== last && isSecretPath(plain, text)) return true;
    last = plain;
  }
  return false;
}
