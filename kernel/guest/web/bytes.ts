// Sends bytes and text to the worker. Leaving the engine copies a value three times, so a large one goes in pieces.
import { MiB } from "../../../guest-types/limits.js";
import type { Staged } from "../../sandbox/byte-builtins.js";
import { callBuiltin } from "./call-builtin.js";

const PIECE_LENGTH = MiB;

function stage<Piece extends string | ArrayBuffer>(
  length: number,
  cut: (start: number, end: number) => Piece,
): Staged<Piece> {
  let index = 0;
  for (; (index + 1) * PIECE_LENGTH < length; index++)
    callBuiltin("stage", index, cut(index * PIECE_LENGTH, (index + 1) * PIECE_LENGTH));
  return [cut(index * PIECE_LENGTH, length), index];
}

export function stageText(text: string): Staged<string> {
  return stage(text.length, (start, end) => text.slice(start, end));
}

export function stageBytes(source: ArrayBuffer | ArrayBufferView): Staged<ArrayBuffer> {
  const { buffer, byteOffset } = ArrayBuffer.isView(source) ? source : { buffer: source, byteOffset: 0 };
  return stage(source.byteLength, (start, end) => buffer.slice(byteOffset + start, byteOffset + end) as ArrayBuffer);
}

export function isBytes(value: unknown): value is ArrayBuffer | ArrayBufferView {
  return value instanceof ArrayBuffer || ArrayBuffer.isView(value);
}
