// Applies edits to a file's bytes in that file's encoding.
import { isUtf8 } from "node:buffer";
import { FabricError } from "../../../guest-types/errors.js";
import { decodeUtf8 } from "../../../platform/fs/text-bytes.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import type { Codec } from "../text/codec.js";
import { refuseDamagedText } from "../text/damaged-text.js";
import { requireWholeCharacters, unknownEncoding } from "../text/encoding.js";
import { applyEdits, type Edited } from "./apply-edits.js";
import type { TextEdit } from "./match-edits.js";

const NOT_ASCII = /[^\0-\x7f]/;

interface EditRequest {
  path: string;
  edits: readonly TextEdit[];
  remembered: readonly unknown[];
}

function* editUtf8(source: Buffer, { path, edits, remembered }: EditRequest): Steps<Edited> {
  const texts = edits.map(({ newText }) => newText);
  yield* refuseDamagedText(remembered, texts, source, path);
  return yield* applyEdits(source, edits, path);
}

/** Without a codec the encoding is unknown, so only changes that are safe in every encoding are made. */
export function* editFile(before: Buffer, codec: Codec | undefined, request: EditRequest): Steps<Edited> {
  const { path, edits } = request;
  if (!codec) {
    const isAscii = ({ oldText, newText }: TextEdit): boolean => !NOT_ASCII.test(oldText) && !NOT_ASCII.test(newText);
    if (!isUtf8(before) && (before.includes(0) || !edits.every(isAscii))) throw unknownEncoding(path);
    const edited = yield* editUtf8(before, request);
    requireWholeCharacters(before, edited.matches, path);
    return edited;
  }
  if (codec.name === "utf-8") return yield* editUtf8(before, request);
  const source = yield* codec.toUtf8(before);
  const fromUtf8 = function* (bytes: Buffer): Steps<Buffer> {
    return yield* codec.encode(yield* decodeUtf8(bytes), path);
  };
  const isLossy = source.includes("\ufffd") && !codec.name.startsWith("utf-16");
  if (isLossy || !(yield* fromUtf8(source)).equals(before)) {
    const message = `${path} has bytes that would not come back the same from ${codec.name}, so nothing was changed.`;
    throw new FabricError("data_loss", message, { hint: "Check its `encoding`, or change it with pi.bash." });
  }
  const edited = yield* editUtf8(source, request);
  return { ...edited, after: yield* fromUtf8(edited.after) };
}
