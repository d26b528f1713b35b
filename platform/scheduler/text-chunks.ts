import { STEP_BYTES } from "./steps.js";

const INSEPARABLE = /^(?:\r\n|[\ud800-\udbff][\udc00-\udfff])$/;

/** Splits a text into chunks of at most `maxChars`, never inside a surrogate pair or a CRLF. */
export function* chunksOf(text: string, maxChars = STEP_BYTES): Generator<string> {
  for (let from = 0; from < text.length; ) {
    const end = from + maxChars;
    const to = INSEPARABLE.test(text.slice(end - 1, end + 1)) ? end - 1 : end;
    yield text.slice(from, to);
    from = to;
  }
}
