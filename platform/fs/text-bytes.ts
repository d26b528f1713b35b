// Converts between text and bytes in steps, so that a large value does not block the event loop.
import { StringDecoder } from "node:string_decoder";
import { STEP_BYTES, STEP_ITEMS, type Steps } from "../scheduler/steps.js";
import { chunksOf } from "../scheduler/text-chunks.js";

/** Pieces that can be iterated only once need their `length` given. */
export function* concatBuffers(
  pieces: Iterable<Buffer>,
  length = [...pieces].reduce((sum, piece) => sum + piece.length, 0),
): Steps<Buffer> {
  const whole = Buffer.allocUnsafe(length);
  let [filled, work] = [0, 0];
  for (const piece of pieces) {
    for (let at = 0; at < piece.length; at += STEP_BYTES) {
      const copied = piece.copy(whole, filled, at, at + STEP_BYTES);
      filled += copied;
      work += copied + STEP_BYTES / STEP_ITEMS;
      if (work < STEP_BYTES) continue;
      work = 0;
      yield;
    }
  }
  return whole;
}

/** Encodes a text, and converts its line endings to `ending` if that is given. */
export function* encodeUtf8(text: string, ending?: string): Steps<Buffer> {
  const encode = (part: string): Buffer => Buffer.from(ending ? part.replace(/\r?\n/g, ending) : part);
  if (text.length <= STEP_BYTES) return encode(text);
  const pieces: Buffer[] = [];
  for (const slice of chunksOf(text, STEP_BYTES / 4)) {
    pieces.push(encode(slice));
    yield;
  }
  return yield* concatBuffers(pieces);
}

export function* decodeUtf8(bytes: Buffer): Steps<string> {
  if (bytes.length <= STEP_BYTES) return bytes.toString();
  const decoder = new StringDecoder();
  let text = "";
  for (let at = 0; at < bytes.length; at += STEP_BYTES) {
    text += decoder.write(bytes.subarray(at, at + STEP_BYTES));
    yield;
  }
  return text + decoder.end();
}
