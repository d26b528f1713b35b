import { setOwn } from "../../guest-types/json-schema.js";
import { KiB, LIMITS } from "../../guest-types/limits.js";
import { BYTES_PER_NODE, FREE_KEY_CHARS } from "../../platform/values/plain-value.js";
import { FORMAT_VERSION, Tag } from "./binary-format.js";

/** Room for the message that wraps a value at the depth limit. */
const WRAPPER_DEPTH = 2;

/** Up to this length a loop beats a call into Node, and V8 keeps the result flat. */
const SHORT_STRING = 12;

class NotPlainData extends Error {}

/** An array or record that is being read. */
interface Frame {
  container: object;
  remaining: number;
}

/** Decodes what the engine wrote. It keeps a stack of its own, so that it can stop between any two values. */
export class BinaryReader {
  /** The decoded value, which is complete once `advance` returns true. */
  readonly value: unknown;
  nodes = 0;
  /** The characters in strings and keys. The encoded length would undercount, since it stores a shared key once. */
  chars = 0;
  #at = 0;
  readonly #names: string[] = [];
  readonly #frames: Frame[] = [];

  constructor(
    private readonly bytes: Buffer,
    private readonly jsonOnly: boolean,
  ) {
    if (this.#number() !== FORMAT_VERSION) throw new Error("The engine's binary format has changed.");
    for (let count = this.#number(); count > 0; count--) this.#names.push(this.#string());
    this.chars = 0;
    this.value = this.#open();
  }

  /** Reads about this many more bytes, and returns true once the value is complete. */
  advance(bytes: number): boolean {
    const frames = this.#frames;
    for (const until = this.#at + bytes; frames.length > 0 && this.#at < until; ) {
      const frame = frames[frames.length - 1] as Frame;
      const { container } = frame;
      if (frame.remaining-- === 0) frames.pop();
      else if (Array.isArray(container)) {
        const item = this.#open();
        container.push(item === undefined && this.jsonOnly ? null : item);
      } else {
        const name = this.#name();
        const item = this.#open();
        if (item !== undefined) setOwn(container, name, item);
      }
    }
    return frames.length === 0;
  }

  #number(): number {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = this.bytes[this.#at++];
      if (byte === undefined) throw new RangeError("The engine's binary data ends early.");
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value >>> 0;
    }
  }

  #string(): string {
    const header = this.#number();
    const wide = header & 1;
    const start = this.#at;
    this.chars += header >>> 1;
    this.#at += (header >>> 1) << wide;
    if (!wide && this.#at - start <= SHORT_STRING) {
      let text = "";
      for (let at = start; at < this.#at; at++) text += String.fromCharCode(this.bytes[at] as number);
      return text;
    }
    return this.bytes.toString(wide ? "utf16le" : "latin1", start, this.#at);
  }

  #name(): string {
    const key = this.#number();
    const name = key & 1 ? `${key >>> 1}` : (this.#names[(key >>> 1) - 1] as string);
    if (name.length > FREE_KEY_CHARS) this.chars += name.length;
    return name;
  }

  #open(): unknown {
    if (this.#frames.length > LIMITS.valueDepth + WRAPPER_DEPTH) throw new NotPlainData();
    this.nodes++;
    const tag = this.#number();
    switch (tag) {
      case Tag.null:
        return null;
      case Tag.undefined:
        return undefined;
      case Tag.false:
      case Tag.true:
        return tag === Tag.true;
      case Tag.int32: {
        const zigzag = this.#number();
        return (zigzag >>> 1) ^ -(zigzag & 1);
      }
      case Tag.float64:
        return this.#double();
      case Tag.string:
        return this.#string();
      case Tag.array:
      case Tag.object: {
        const container = tag === Tag.array ? [] : {};
        this.#frames.push({ container, remaining: this.#number() });
        return container;
      }
      default:
        if (tag !== Tag.arrayBuffer || this.jsonOnly) throw new NotPlainData();
        return this.#buffer();
    }
  }

  #double(): number {
    const value = this.bytes.readDoubleLE(this.#at);
    this.#at += 8;
    if (!this.jsonOnly) return value;
    if (!Number.isFinite(value)) throw new NotPlainData();
    return value + 0; // This turns -0 into 0, as JSON does.
  }

  #buffer(): ArrayBuffer {
    const length = this.#number();
    this.#number(); // The maximum length is not needed.
    this.#at += length;
    return new Uint8Array(this.bytes.subarray(this.#at - length, this.#at)).buffer;
  }
}

/**
 * Decodes all at once, or gives undefined if the bytes hold more than plain data. Unless `jsonOnly`,
 * that includes array buffers, non-finite numbers and undefined items.
 */
export function decodeBinary(bytes: Buffer, jsonOnly: boolean): { value: unknown; nodes: number } | undefined {
  try {
    const reader = new BinaryReader(bytes, jsonOnly);
    reader.advance(Number.POSITIVE_INFINITY);
    // The size is counted as in `PlainCopier`, which then gives the error. The KiB allows for the enclosing message.
    return jsonOnly && reader.chars + reader.nodes * BYTES_PER_NODE > LIMITS.valueBytes + KiB ? undefined : reader;
  } catch (error) {
    if (error instanceof NotPlainData) return undefined;
    throw error;
  }
}
