import { FIXED_LENGTH, FORMAT_VERSION, Tag } from "./binary-format.js";

const SHORT_STRING = 48;
const WIDE = /[^\0-\xff]/;

class BinaryWriter {
  bytes = Buffer.allocUnsafe(256);
  length = 0;
  readonly names = new Map<string, number>();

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
      let seen = 0;
      for (let i = 0; i < text.length; i++) seen |= this.bytes[this.length++] = text.charCodeAt(i);
      if (seen <= 0xff) return;
      this.length = start;
    }
    const wide = WIDE.test(text);
    this.number(text.length * 2 + (wide ? 1 : 0));
    this.reserve(text.length * (wide ? 2 : 1));
    this.length += this.bytes.write(text, this.length, wide ? "utf16le" : "latin1");
  }

  value(value: unknown): void {
    if (typeof value === "string") {
      this.number(Tag.string);
      this.string(value);
    } else if (typeof value === "number") this.#double(value);
    else if (typeof value === "boolean") this.number(value ? Tag.true : Tag.false);
    else if (typeof value !== "object") this.number(Tag.undefined);
    else if (value === null) this.number(Tag.null);
    else if (Array.isArray(value)) {
      this.number(Tag.array);
      this.number(value.length);
      for (const item of value) this.value(item);
    } else if (value instanceof ArrayBuffer) this.#buffer(value);
    else this.#record(value as Record<string, unknown>);
  }

  #double(value: number): void {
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

  #buffer(buffer: ArrayBuffer): void {
    this.number(Tag.arrayBuffer);
    this.number(buffer.byteLength);
    this.number(FIXED_LENGTH);
    this.reserve(buffer.byteLength);
    this.bytes.set(new Uint8Array(buffer), this.length);
    this.length += buffer.byteLength;
  }

  #record(record: Record<string, unknown>): void {
    const keys = Object.keys(record);
    this.number(Tag.object);
    this.number(keys.length);
    for (const key of keys) {
      let index = this.names.get(key);
      if (index === undefined) {
        index = this.names.size + 1;
        this.names.set(key, index);
      }
      this.number(index * 2);
      this.value(record[key]);
    }
  }
}

/** Encodes plain data for the engine, as pieces to be joined. */
export function encodeBinary(value: unknown): Uint8Array[] {
  const body = new BinaryWriter();
  body.value(value);
  const head = new BinaryWriter();
  head.number(FORMAT_VERSION);
  head.number(body.names.size);
  for (const name of body.names.keys()) head.string(name);
  return [head.bytes.subarray(0, head.length), body.bytes.subarray(0, body.length)];
}
