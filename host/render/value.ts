import { jsonChunksOf, quotedChunksOf } from "../../platform/scheduler/large-value.js";
import { chunksOf } from "../../platform/scheduler/text-chunks.js";

const FENCE = '"""';

/** The fences are longer than any run of quotes in the text. It yields empty chunks while it scans for the longest. */
function* fenced(text: string): Generator<string> {
  let longest = FENCE.length - 1;
  let carried = 0;
  for (const slice of chunksOf(text)) {
    let leading = 0;
    let trailing = 0;
    while (slice[leading] === '"') leading++;
    while (slice[slice.length - 1 - trailing] === '"') trailing++;
    longest = Math.max(longest, carried + leading);
    if (slice.includes(FENCE))
      for (const [quotes] of slice.matchAll(/"{3,}/g)) longest = Math.max(longest, quotes.length);
    carried = leading === slice.length ? carried + leading : trailing;
    yield "";
  }
  const fence = '"'.repeat(longest + 1);
  yield* chunksOf(`${fence}\n`);
  yield* chunksOf(text);
  yield* chunksOf(`\n${fence}`);
}

function inValue(text: string): Iterable<string> {
  return text.includes("\n") ? fenced(text) : quotedChunksOf(text);
}

function withVerbatimText(value: unknown): string {
  if (typeof value === "string") return value.includes("\n") ? [...fenced(value)].join("") : JSON.stringify(value);
  if (typeof value !== "object" || value === null) return `${value}`;
  if (Array.isArray(value)) return `[${value.map(withVerbatimText).join(",")}]`;
  let members = "";
  for (const key of Object.keys(value))
    members += `${members && ","}${JSON.stringify(key)}:${withVerbatimText(Reflect.get(value, key))}`;
  return `{${members}}`;
}

/**
 * A string is itself. Other values are compact JSON, with each multi-line string verbatim between fences, fit to copy
 * into an edit. `amend` gets each chunk of the text that holds whole strings.
 */
export function valueChunksOf(value: unknown, amend: (text: string) => string): Iterable<string> {
  if (typeof value === "string") return chunksOf(amend(value));
  return jsonChunksOf(value, {
    light(part) {
      const json = JSON.stringify(part) ?? "";
      return amend(json.includes("\\n") ? withVerbatimText(part) : json);
    },
    long: (text) => inValue(amend(text)),
  });
}
