// Makes an event of the host fit to be stored and shown to an actor: bounded, and without credentials or images.
import type { ImagePart } from "../../../guest-types/action.js";
import { clip } from "../../../platform/values/clip.js";

const MASK = "[redacted]";
const MAX_DEPTH = 12;
const MAX_IMAGES = 8;
const SECRET_NAME =
  "(?:pass(?:w(?:or)?d|phrase)|secret|token|authorization|cookie|credentials?|(?:api|private|access|secret)[-_ ]?key)";
const SECRET_KEY = new RegExp(`${SECRET_NAME}$`, "i");

/** Each is replaced by its first group, which is what names the secret, and the mask. In JSON a word may follow `\n`. */
const SECRET_TEXTS = [
  /()-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z ]*-----|$)/gs,
  // These headers have values of several words.
  /((?:authorization|cookie): *)[^\n]+/gi,
  // An ordinary word, as in "basic principles", is no credential.
  /((?:[Bb]earer|BEARER|[Bb]asic|BASIC) +)(?![A-Z]?[a-z]{1,20}\b(?![\w.~+/=-]))[\w.~+/=-]{8,}/g,
  /(:\/\/)[^\s/]{1,500}(?=@)/g,
  new RegExp(
    `(${SECRET_NAME}\\\\?["']?[ \\t]*[:=][=>]?[ \\t]*|(?<![\\w-])--[\\w-]{0,40}${SECRET_NAME} +(?!-))` +
      `(?:\\\\?"[^"\\n]*"|'[^'\\n]*'|[^\\s"',;&]+)`,
    "gi",
  ),
  /(\b|\\[nrt])(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|npm_|hf_|AKIA|ASIA|AIza|eyJ)[\w.-]{16,}/g,
  /()(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{256,}={0,2}/g,
];

/** The text is cut after the search, so that a cut cannot hide a secret from it. */
export function redactText(text: string, mostChars: number): string {
  const searched = text.slice(0, mostChars + 1000);
  const redacted = SECRET_TEXTS.reduce((rest, pattern) => rest.replace(pattern, `$1${MASK}`), searched);
  return clip(searched.length < text.length ? `${redacted}…` : redacted, mostChars);
}

/** Copies a value as JSON data of about `mostChars`. Its images are taken out, and each leaves its index. */
export function redact(value: unknown, mostChars: number): { value: unknown; images: ImagePart[] } {
  const images: ImagePart[] = [];
  let room = mostChars;

  function copy(item: unknown, depth: number): unknown {
    room -= 4;
    if (typeof item === "string") {
      const text = redactText(item, Math.max(room, 20));
      room -= text.length;
      return text;
    }
    if (typeof item !== "object" || item === null)
      return /^(?:number|boolean|object)$/.test(typeof item) ? item : undefined;
    const { type, data, mimeType } = item as ImagePart;
    if (type === "image" && typeof data === "string") {
      const known = images.findIndex((image) => image.data === data);
      const isKept = known >= 0 || images.length < MAX_IMAGES;
      return { type, mimeType, mediaIndex: known >= 0 || !isKept ? known : images.push({ type, data, mimeType }) - 1 };
    }
    if (depth > MAX_DEPTH || ArrayBuffer.isView(item)) return "…";
    const entries: [string, unknown][] = [];
    for (const [key, field] of Object.entries(item)) {
      room -= key.length;
      if (room <= 0) {
        entries.push([key, "…"]);
        break;
      }
      entries.push([key, SECRET_KEY.test(key) ? MASK : copy(field, depth + 1)]);
    }
    return Array.isArray(item) ? entries.map(([, field]) => field) : Object.fromEntries(entries);
  }

  return { value: copy(value, 0), images };
}
