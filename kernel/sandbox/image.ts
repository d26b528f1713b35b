// The memory of an engine that has just loaded the guest code. It is made once, at build time. Each program
// starts from a copy, so none inherits anything from the last.
import type { Guest } from "../protocol.js";
import { Engine, type EngineState, type Value } from "./engine.js";

export const IMAGE_FILE = "guest.image";
export const WASM_FILE = "quickjs.wasm";

/** The host functions, in the order in which the guest's `boot` takes them. */
export const HOST_FUNCTIONS = ["send", "call", "log", "builtin"] as const;

export interface Image extends EngineState {
  guest: Record<keyof Guest, Value>;
}

/** `guestSource` is an expression for the guest's `boot`. The bytes are: a JSON header, a line feed, the ranges. */
export async function buildImage(wasm: WebAssembly.Module, guestSource: string): Promise<Buffer> {
  const engine = await Engine.create(wasm, 2 ** 24);
  engine.boot();
  const functions = HOST_FUNCTIONS.map((_, index) => engine.hostFunction(index));
  const guest = engine.call(engine.evaluate(guestSource, "guest.js"), ...functions);
  const entry = (name: keyof Guest): Value => engine.property(guest, name);
  const entries = { start: entry("start"), receive: entry("receive"), idle: entry("idle") };
  const { ranges, ...pointers } = engine.save();
  const header = { ...pointers, guest: entries, ranges: ranges.map(({ start, bytes }) => [start, bytes.length]) };
  return Buffer.concat([Buffer.from(`${JSON.stringify(header)}\n`), ...ranges.map(({ bytes }) => bytes)]);
}

export function parseImage(file: Buffer): Image {
  let at = file.indexOf("\n") + 1;
  const header = JSON.parse(file.toString("utf8", 0, at)) as Omit<Image, "ranges"> & { ranges: [number, number][] };
  const ranges = header.ranges.map(([start, length]) => {
    at += length;
    return { start, bytes: file.subarray(at - length, at) };
  });
  return { ...header, ranges };
}
