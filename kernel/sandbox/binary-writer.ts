import { keysOf } from "../../platform/values/many-keys.js";
import { FIXED_LENGTH, FORMAT_VERSION, Tag } from "./binary-format.js";

const SHORT_STRING = 48;
const WIDE = /[^\0-\xff]/;

class Sink {
  bytes = Buffer.allocUnsafe(256);
  length = 0;

  get written(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  reserve(count: number): void {
    if (this.length + count <= this.bytes.length) return;
    const larger = Buffer.allocUnsafe(Math.max(this.bytes.length * 2, this.length + count + 256));
    this.bytes.copy(larger, 0, 0, this.length);
    this.bytes = larger;
  }

  number(value: number): void {
    this.reserve(5);
    for (; value > 0x7f; value >>>= 7) this.bytes[this.length++] = (value & 0x7f) | 0x80;
    this.bytes[this.length++] = value;
  }

  string(text: string): void {
    const start = this.length;
    if (text.length <= SHORT_STRING) {
      this.reserve(text.length + 1);
      this.bytes[this.length++] = text.length * 2;
      let allBits = 0;
      for (let i = 0; i < text.length; i++) allBits |= this.bytes[this.length++] = text.charCodeAt(i);
      if (allBits <= 0xff) return;
      this.length = start;
    }
    const wide = WIDE.test(text);
    this.number(text.length * 2 + (wide ? 1 : 0));
    this.reserve(text.length * (wide ? 2 : 1));
    this.length += this.bytes.write(text, this.length, wide ? "utf16le" : "latin1");
  }

  double(value: number): void {
    if (Object.is(value | 0, value)) {
      this.number(Tag.int32);
      this.number(((value << 1) ^ (value >> 31)) >>> 0);
      return;
    }
    this.number(Tag.float64);
    this.reserve(8);
    // The engine keeps tags in a NaN's spare bits, so only the plain NaN may reach it.
    this.length = this.bytes.writeDoubleLE(Number.isNaN(value) ? Number.NaN : value, this.length);
  }

  buffer(buffer: ArrayBuffer): void {
    this.number(Tag.arrayBuffer);
    this.number(buffer.byteLength);
    this.number(FIXED_LENGTH);
    this.reserve(buffer.byteLength);
    this.bytes.set(new Uint8Array(buffer), this.length);
    this.length += buffer.byteLength;
  }
}

/** An array or record that is being written. */
interface Frame {
  container: Record<string | number, unknown>;
  keys: string[] | undefined;
  count: number;
  at: number;
}

/** Encodes plain data for the engine. It keeps a stack of its own, so that it can stop between any two values. */
export class BinaryWriter {
  readonly #body = new Sink();
  readonly #names = new Map<string, number>();
  readonly #frames: Frame[] = [];

  constructor(value: unknown) {
    this.#open(value);
  }

  /** Writes about this many more bytes, and returns true once the value is complete. */
  advance(bytes: number): boolean {
    const body = this.#body;
    const frames = this.#frames;
    for (const until = body.length + bytes; frames.length > 0 && body.length < until; ) {
      const frame = frames[frames.length - 1] as Frame;
      const index = frame.at++;
      if (frame.at === frame.count) frames.pop();
      const key = frame.keys?.[index];
      if (key !== undefined) body.number(this.#indexOf(key) * 2);
      this.#open(key === undefined ? frame.container[index] : frame.container[key]);
    }
    return frames.length === 0;
  }

  /** All the bytes, as pieces to be joined. */
  finish(): Uint8Array[] {
    this.advance(Number.POSITIVE_INFINITY);
    const head = new Sink();
    head.number(FORMAT_VERSION);
    head.number(this.#names.size);
    for (const name of this.#names.keys()) head.string(name);
    return [head.written, this.#body.written];
  }

  #indexOf(name: string): number {
    return this.#names.get(name) ?? this.#names.set(name, this.#names.size + 1).size;
  }

  #open(value: unknown): void {
    const body = this.#body;
    if (typeof value === "string") {
      body.number(Tag.string);
      body.string(value);
    } else if (typeof value === "number") body.double(value);
    else if (typeof value === "boolean") body.number(value ? Tag.true : Tag.false);
    else if (typeof value !== "object") body.number(Tag.undefined);
    else if (value === null) body.number(Tag.null);
    else if (value instanceof ArrayBuffer) body.buffer(value);
    else {
      const keys = Array.isArray(value) ? undefined : keysOf(value);
      const count = (keys ?? (value as unknown[])).length;
      body.number(keys ? Tag.object : Tag.array);
      body.number(count);
      if (count > 0) this.#frames.push({ container: value as Frame["container"], keys, count, at: 0 });
    }
  }
}
