// A child's answer as data.
import { errorMessage } from "../../../guest-types/errors.js";

const FENCED = /^```[a-z]*[ \t]*\r?\n(.*?)^```/gims;

export function schemaInstruction(schema: object): string {
  return `Your last message must be one JSON value and nothing else, valid against this JSON Schema:\n${JSON.stringify(schema)}`;
}

export function correction(fault: string): string {
  return `That answer cannot be used: ${fault}. Send only the corrected JSON value.`;
}

/** Models wrap JSON in a fence or a sentence. Of several fenced values, none is guessed at. */
export function readAnswer(
  text: string,
  faultOf: (value: unknown) => string | undefined,
): { value: unknown } | { fault: string } {
  const fenced = [...text.matchAll(FENCED)].map((match) => match[1] as string);
  const braced = text.slice(Math.max(0, text.indexOf("{")), text.lastIndexOf("}") + 1);
  const inner = fenced.length === 1 ? fenced : fenced.length === 0 && braced !== "" ? [braced] : [];
  let fault = "";
  for (const candidate of [text, ...inner]) {
    let value: unknown;
    try {
      value = JSON.parse(candidate);
    } catch (error) {
      fault = `it is not JSON (${errorMessage(error)})`;
      continue;
    }
    const mismatch = faultOf(value);
    return mismatch === undefined ? { value } : { fault: mismatch };
  }
  return { fault };
}
