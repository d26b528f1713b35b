// Chooses a call's encoding. Nothing is guessed: it is the one that a byte order mark or the program names, or else UTF-8.
import { isAscii, isUtf8 } from "node:buffer";
import { Type } from "@sinclair/typebox";
import { FabricError } from "../../../guest-types/errors.js";
import { onFirstUse } from "../../../platform/async.js";
import type { Fact } from "../facts.js";
import type { Codec } from "./codec.js";

/** No byte order mark starts with a lower byte. */
const LOWEST_MARK_BYTE = 0xef;
/** GB18030 has digits inside its characters. Other encodings start their second bytes at 0x40. */
const LOWEST_TRAIL_BYTE = 0x30;
const loadCodec = onFirstUse(() => import("./codec.js"));

export const EncodingField = Type.Optional(
  Type.String({
    description: "For a file that is not UTF-8 and has no BOM: latin1, shift_jis…",
    "x-aliases": ["charset"],
  }),
);

/** Returns false for plain UTF-8, so that the codec module is not loaded. */
export function mayNeedCodec(start: Buffer | undefined, label: string | undefined): boolean {
  return label !== undefined || (start?.[0] ?? 0) >= LOWEST_MARK_BYTE;
}

export function readingCodec(start: Buffer, label: string | undefined): Promise<Codec> | undefined {
  return mayNeedCodec(start, label) ? loadCodec().then(({ Codec }) => Codec.forReading(start, label)) : undefined;
}

export function writingCodec(before: Buffer | undefined, label: string | undefined): Promise<Codec> | undefined {
  return mayNeedCodec(before, label) ? loadCodec().then(({ Codec }) => Codec.forWriting(before, label)) : undefined;
}

/** The encoding in which this run last read a file by naming it. */
export function encodingReadAs(real: string, remembered: readonly unknown[] = []): string | undefined {
  return (remembered as Fact[]).findLast(({ readAs }) => readAs?.file === real)?.readAs?.encoding;
}

export function unknownEncoding(path: string): FabricError {
  return new FabricError("data_loss", `${path} is not UTF-8 text, so this change could damage it.`, {
    hint: 'Pass its `encoding`, such as "latin1" or "shift_jis". With "utf-8" the change is made as given.',
  });
}

/** Text in UTF-8 would change the encoding of a file that has another. Plain ASCII is the same in nearly all. */
export function requireSameEncoding(before: Buffer | undefined, after: Buffer, path: string): void {
  if (before && !isAscii(after) && !isUtf8(before)) throw unknownEncoding(path);
}

/** Refuses replacements whose bytes may not be whole characters of the file's real encoding. */
export function requireWholeCharacters(
  source: Buffer,
  matches: readonly { start: number; end: number }[],
  path: string,
): void {
  const isPlain = isUtf8(source);
  const isWhole = ({ start, end }: (typeof matches)[number]): boolean => {
    // UTF-16 without a mark is valid UTF-8 too, with a NUL beside each character.
    if (isPlain) return source[start - 1] !== 0 && source[end] !== 0;
    // In Shift-JIS and similar encodings, a byte that follows a high byte may be the second half of a character.
    const mayBeTrailByte = (source[start - 1] ?? 0) >= 0x80 && (source[start] as number) >= LOWEST_TRAIL_BYTE;
    return !mayBeTrailByte && isAscii(source.subarray(start, end));
  };
  if (!matches.every(isWhole)) throw unknownEncoding(path);
}
