// Converts between a file's encoding and the UTF-8 in which lines are counted and edits are matched.
import { getBOMEncoding, normalizeEncoding, TextDecoder } from "@exodus/bytes/encoding.js";
import { createMultibyteEncoder } from "@exodus/bytes/multi-byte.js";
import { createSinglebyteEncoder } from "@exodus/bytes/single-byte.js";
import { utf16fromString } from "@exodus/bytes/utf16.js";
import { FabricError } from "../../../guest-types/errors.js";
import { concatBuffers } from "../../../platform/fs/text-bytes.js";
import { STEP_BYTES, type Steps } from "../../../platform/scheduler/steps.js";
import { chunksOf } from "../../../platform/scheduler/text-chunks.js";
import { tryOr } from "../../../platform/try-or.js";
import { clip } from "../../../platform/values/clip.js";

const MULTI_BYTE = ["big5", "euc-jp", "euc-kr", "gb18030", "gbk", "iso-2022-jp", "shift_jis"];
/** Names from Node, Python and Windows that the Encoding Standard lacks. */
const LABELS: Record<string, string> = {
  utf16le: "utf-16le",
  utf16be: "utf-16be",
  utf16: "utf-16",
  "latin-1": "latin1",
  cp932: "shift_jis",
  cp936: "gbk",
  cp949: "euc-kr",
  cp950: "big5",
};

function standardName(label: string): string {
  const name = normalizeEncoding(LABELS[label.toLowerCase()] ?? label) ?? normalizeEncoding(label.replaceAll("_", "-"));
  if (name && name !== "replacement") return name;
  throw new FabricError(
    "invalid_arguments",
    `${JSON.stringify(clip(label, 40))} is not a text encoding that is known here.`,
    {
      hint: 'Use a name such as "utf-8", "utf-16le", "latin1" or "shift_jis". For bytes, use pi.copy or pi.bash.',
    },
  );
}

function encoderOf(name: string): (text: string) => Uint8Array {
  if (name === "utf-8") return (text) => Buffer.from(text);
  if (name === "utf-16le") return (text) => utf16fromString(text, "uint8-le");
  if (name === "utf-16be") return (text) => utf16fromString(text, "uint8-be");
  return MULTI_BYTE.includes(name) ? createMultibyteEncoder(name) : createSinglebyteEncoder(name);
}

export class Codec {
  constructor(
    readonly name: string,
    readonly hasBom: boolean,
  ) {}

  /** A byte order mark wins over the label, as in a browser. */
  static forReading(start: Buffer, label = "utf-8"): Codec {
    const named = standardName(label);
    const marked = getBOMEncoding(start);
    return new Codec(marked ?? named, marked !== null);
  }

  /** The label wins over a BOM, so that a file can be converted. UTF-16 gets a BOM, unless the file is UTF-16 without one. */
  static forWriting(before: Buffer | undefined, label: string | undefined): Codec {
    const marked = before ? getBOMEncoding(before) : null;
    const name = label === undefined ? (marked ?? "utf-8") : standardName(label);
    return new Codec(name, name === marked || (name.startsWith("utf-16") && (marked !== null || !before?.includes(0))));
  }

  /** The converter takes a file's chunks in order, and then undefined for its end. It drops the BOM. */
  utf8Converter(): (chunk: Buffer | undefined) => Buffer {
    let bomBytes = this.hasBom ? 3 : 0;
    const withoutBom = (chunk: Buffer = Buffer.alloc(0)): Buffer => {
      const rest = chunk.subarray(bomBytes);
      bomBytes = 0;
      return rest;
    };
    if (this.name === "utf-8") return withoutBom;
    const decoder = new TextDecoder(this.name);
    return (chunk) => Buffer.from(decoder.decode(chunk, { stream: chunk !== undefined }));
  }

  *toUtf8(bytes: Buffer): Steps<Buffer> {
    const convert = this.utf8Converter();
    const pieces: Buffer[] = [];
    for (let at = 0; at < bytes.length; at += STEP_BYTES / 4)
      yield pieces.push(convert(bytes.subarray(at, at + STEP_BYTES / 4)));
    return yield* concatBuffers([...pieces, convert(undefined)]);
  }

  /** Encodes a text, and throws on a character that the encoding lacks. */
  *encode(text: string, path: string): Steps<Buffer> {
    const encode = encoderOf(this.name);
    const attempt = (part: string): Buffer | undefined => tryOr(() => Buffer.from(encode(part)), undefined);
    const pieces: Buffer[] = this.hasBom && !text.startsWith("\ufeff") ? [Buffer.from(encode("\ufeff"))] : [];
    for (const slice of chunksOf(text, STEP_BYTES / 4)) {
      const bytes = attempt(slice);
      if (!bytes) {
        const character = [...new Set(slice)].find((one) => !attempt(one));
        throw new FabricError("data_loss", `${path} is in ${this.name}, which has no ${JSON.stringify(character)}.`, {
          hint: 'Leave that character out, or convert the file by writing all of it with `encoding: "utf-8"`.',
        });
      }
      yield pieces.push(bytes);
    }
    return yield* concatBuffers(pieces);
  }
}
