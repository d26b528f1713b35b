// Refuses to write the placeholders that a read gave for an image or for undecodable bytes.
import { isUtf8 } from "node:buffer";
import { FabricError } from "../../../guest-types/errors.js";
import { STEP_BYTES, type Steps } from "../../../platform/scheduler/steps.js";
import type { Fact } from "../facts.js";

const REPLACEMENT = "\ufffd";
const IMAGE_LINE_START = "Read image file ";

function* includes(texts: readonly string[], part: string): Steps<boolean> {
  for (const text of texts) {
    for (let at = 0; at < text.length; at += STEP_BYTES) {
      if (text.slice(at, at + STEP_BYTES + part.length).includes(part)) return true;
      yield;
    }
  }
  return false;
}

export function imageLine(path: string, mimeType: string): string {
  return `${IMAGE_LINE_START}${path} [${mimeType}]`;
}

/** U+FFFD is allowed if the file is valid UTF-8 and already holds that character. */
export function* refuseDamagedText(
  remembered: readonly unknown[],
  texts: readonly string[],
  before: Buffer | undefined,
  path: string,
): Steps<void> {
  const facts = remembered as Fact[];
  if (texts.some((text) => text.startsWith(IMAGE_LINE_START) && facts.some(({ image }) => image === text))) {
    const message = `The text for ${path} is the line that pi.read gave in place of an image.`;
    throw new FabricError("data_loss", message, { hint: "Copy an image with pi.copy." });
  }
  if (!(yield* includes(texts, REPLACEMENT))) return;
  const isFileLossy = before !== undefined && !isUtf8(before);
  if (!isFileLossy && before?.includes(REPLACEMENT)) return;
  // The file's own text may have come from anywhere: a search, another tool, or an earlier run.
  const source = isFileLossy ? path : facts.find((fact) => fact.lossy)?.lossy;
  if (source === undefined) return;
  throw new FabricError(
    "data_loss",
    `${source} is not UTF-8, so reading it replaced some bytes with U+FFFD, and writing that text to ${path} would lose them.`,
    {
      hint: "Read it with its `encoding`, or copy it with pi.copy. If those bytes do not matter, remove the U+FFFD.",
    },
  );
}
