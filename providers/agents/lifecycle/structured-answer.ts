// Asks a child for JSON, and reads it from the child's answer.
import { errorMessage } from "../../../guest-types/errors.js";

const CODE_FENCE = /^```[a-z]*[ \t]*\r?\n(.*?)^```/gims;

export function schemaInstruction(schema: object): string {
  return `Your last message must be one JSON value and nothing else, valid against this JSON Schema:\n${JSON.stringify(schema)}`;
}

export function correction(problem: string): string {
  return `That answer cannot be used: ${problem}. Send only the corrected JSON value.`;
}

/** Models wrap JSON in a code fence or a sentence. With several fences there is no telling which is meant, so none is used. */
function embeddedJson(text: string): string[] {
  const fenced = [...text.matchAll(CODE_FENCE)].map((match) => match[1] as string);
  if (fenced.length > 0) return fenced.length === 1 ? fenced : [];
  const braced = text.slice(Math.max(0, text.indexOf("{")), text.lastIndexOf("}") + 1);
  return braced === "" ? [] : [braced];
}

export function readAnswer(
  text: string,
  validate: (value: unknown) => string | undefined,
): { value: unknown } | { problem: string } {
  let problem = "";
  for (const candidate of [text, ...embeddedJson(text)]) {
    let value: unknown;
    try {
      value = JSON.parse(candidate);
    } catch (error) {
      problem = `it is not JSON (${errorMessage(error)})`;
      continue;
    }
    const mismatch = validate(value);
    return mismatch === undefined ? { value } : { problem: mismatch };
  }
  return { problem };
}
