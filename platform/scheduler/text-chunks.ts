import { STEP_BYTES } from "./steps.js";

const INSEPARABLE = /^(?:\r\n|[\ud800-\udbff][\udc00-\udfff])$/;

/** A text in parts of at most `mostChars`. No character is cut in two, and no CRLF. */
export function* chunksOf(text: string, mostChars = STEP_BYTES): Generator<string> {
  for (let from = 0; from < text.length; ) {
    const end = from + mostChars;
    const to = INSEPARABLE.test(text.slice(end - 1, end + 1)) ? end - 1 : end;
    yield text.slice(from, to);
    from = to;
  }
}
