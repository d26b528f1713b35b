// Hands bytes and text to the worker. A value is copied three times on its way out of the engine, so a large one goes in pieces.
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
  const [buffer, offset] = ArrayBuffer.isView(source) ? [source.buffer as ArrayBuffer, source.byteOffset] : [source, 0];
  return stage(source.byteLength, (start, end) => buffer.slice(offset + start, offset + end));
}

export function isBytes(value: unknown): value is ArrayBuffer | ArrayBufferView {
  return value instanceof ArrayBuffer || ArrayBuffer.isView(value);
}
