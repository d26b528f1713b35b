function fenced(text: string): string {
  let fence = '"""';
  for (const [quotes] of text.matchAll(/"{3,}/g)) if (quotes.length >= fence.length) fence = `${quotes}"`;
  return `${fence}\n${text}\n${fence}`;
}

function withVerbatimText(value: unknown): string {
  if (typeof value === "string" && value.includes("\n")) return fenced(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(withVerbatimText).join(",")}]`;
  return `{${Object.entries(value)
    .map(([key, item]) => `${JSON.stringify(key)}:${withVerbatimText(item)}`)
    .join(",")}}`;
}

/** A string is itself. Other values are compact JSON, with each multi-line string verbatim between fences, fit to copy into an edit. */
export function renderValue(value: unknown): string {
  if (typeof value === "string") return value;
  const json = JSON.stringify(value) ?? "";
  return json.includes("\\n") ? withVerbatimText(value) : json;
}
