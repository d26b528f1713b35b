const FENCE = '"""';

function fenced(text: string): string {
  let fence = FENCE;
  if (text.includes(FENCE))
    for (const [quotes] of text.matchAll(/"{3,}/g)) if (quotes.length >= fence.length) fence = `${quotes}"`;
  return `${fence}\n${text}\n${fence}`;
}

function withVerbatimText(value: unknown): string {
  if (typeof value === "string") return value.includes("\n") ? fenced(value) : JSON.stringify(value);
  if (typeof value !== "object" || value === null) return `${value}`;
  if (Array.isArray(value)) return `[${value.map(withVerbatimText).join(",")}]`;
  let members = "";
  for (const key of Object.keys(value))
    members += `${members && ","}${JSON.stringify(key)}:${withVerbatimText(Reflect.get(value, key))}`;
  return `{${members}}`;
}

/** A string is itself. Other values are compact JSON, with each multi-line string verbatim between fences, fit to copy into an edit. */
export function renderValue(value: unknown): string {
  if (typeof value === "string") return value;
  const json = JSON.stringify(value) ?? "";
  return json.includes("\\n") ? withVerbatimText(value) : json;
}
