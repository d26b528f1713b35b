// Node's `Buffer`. Text is encoded and decoded by the worker, so those results are Node's own.

import { addNumberMethods, requireInteger } from "./buffer-numbers.js";
import { isBytes, stageBytes, stageText } from "./bytes.js";
import { callBuiltin } from "./call-builtin.js";

type Encoding = BufferEncoding | undefined;
type Pattern = string | number | Uint8Array;

const { fill, indexOf, lastIndexOf } = Uint8Array.prototype;

function requireBytes(name: string, value: unknown): asserts value is Uint8Array {
  if (!(value instanceof Uint8Array)) throw new TypeError(`"${name}" must be a Buffer or Uint8Array.`);
}

/** As with `Buffer.from(text, index)` under `map`, an encoding that is no string means UTF-8. */
function encode(text: string, encoding: unknown): ArrayBuffer {
  return callBuiltin("textToBytes", stageText(text), typeof encoding === "string" ? (encoding as Encoding) : undefined);
}

function bytesOf(pattern: Pattern, encoding: Encoding): Uint8Array {
  if (typeof pattern === "string") return new Uint8Array(encode(pattern, encoding));
  if (typeof pattern === "number") return Uint8Array.of(pattern);
  requireBytes("value", pattern);
  return pattern;
}

function search(bytes: Uint8Array, forwards: boolean, pattern: Pattern, from: unknown, encoding: Encoding): number {
  if (typeof from === "string") return search(bytes, forwards, pattern, undefined, from as Encoding);
  const needle = bytesOf(pattern, encoding);
  const given = Math.trunc(Number(from));
  let start = given < 0 ? given + bytes.length : given;
  if (Number.isNaN(start)) start = forwards ? 0 : bytes.length;
  if (needle.length === 0) return Math.max(0, Math.min(start, bytes.length));
  const find = forwards ? indexOf : lastIndexOf;
  const step = forwards ? 1 : -1;
  const stride = typeof pattern !== "number" && /^u(?:cs|tf-?16)/i.test(`${encoding}`) ? 2 : 1;
  for (let at = forwards ? Math.max(start, 0) : start; at >= 0; at += step) {
    at = find.call(bytes, needle[0] as number, at);
    if (at < 0) break;
    let matched = 1;
    while (matched < needle.length && bytes[at + matched] === needle[matched]) matched++;
    if (matched === needle.length && at % stride === 0) return at;
  }
  return -1;
}

function swap(bytes: Buffer, size: number): Buffer {
  if (bytes.length % size !== 0) throw new RangeError(`The length must be a multiple of ${size} bytes.`);
  for (let at = 0; at < bytes.length; at += size) bytes.subarray(at, at + size).reverse();
  return bytes;
}

export class Buffer extends Uint8Array<ArrayBuffer> {
  /** The engine's own methods call this as they would `Uint8Array`. Old code calls it with text. */
  constructor(source: unknown, offset?: unknown, length?: number) {
    if (typeof source === "string") super(encode(source, offset));
    else super(source as ArrayBuffer, offset as number, length);
  }

  static override from(source: unknown, offsetOrEncoding?: unknown, length?: unknown): Buffer {
    if (typeof source === "string" || source instanceof ArrayBuffer)
      return new Buffer(source, offsetOrEncoding, length as number);
    if (source instanceof String) return new Buffer(`${source}`, offsetOrEncoding);
    const { type, data, length: count } = Object(source);
    if (typeof source === "object" && count !== undefined) return new Buffer(source);
    if (type === "Buffer" && Array.isArray(data)) return new Buffer(data);
    throw new TypeError("Buffer.from takes a string, an ArrayBuffer, or a list of bytes.");
  }

  static alloc(size: number, pattern?: Pattern, encoding?: Encoding): Buffer {
    if (typeof size !== "number") throw new TypeError(`"size" must be a number, but is ${typeof size}.`);
    requireInteger("size", Math.floor(size), 0, Number.MAX_SAFE_INTEGER);
    const buffer = new Buffer(size);
    return pattern === undefined ? buffer : buffer.fill(pattern, 0, buffer.length, encoding);
  }

  static allocUnsafe(size: number): Buffer {
    return Buffer.alloc(size);
  }

  static concat(list: Uint8Array[], length?: number): Buffer {
    if (!Array.isArray(list)) throw new TypeError("Buffer.concat takes an array of buffers.");
    for (const item of list) requireBytes("list[…]", item);
    const whole = Buffer.alloc(list.length === 0 ? 0 : (length ?? list.reduce((sum, item) => sum + item.length, 0)));
    let at = 0;
    for (const item of list) at += Buffer.prototype.copy.call(item, whole, at);
    return whole;
  }

  static byteLength(source: unknown, encoding?: Encoding): number {
    if (isBytes(source)) return source.byteLength;
    if (typeof source !== "string") throw new TypeError("Buffer.byteLength takes a string or bytes.");
    return callBuiltin("byteLength", stageText(source), encoding);
  }

  static isBuffer(value: unknown): boolean {
    return value instanceof Buffer;
  }

  static isEncoding(name: unknown): boolean {
    return typeof name === "string" && callBuiltin("isEncoding", name);
  }

  static compare(left: Uint8Array, right: Uint8Array): number {
    requireBytes("buffer", left);
    requireBytes("other", right);
    const shared = Math.min(left.length, right.length);
    let at = 0;
    while (at < shared && left[at] === right[at]) at++;
    return Math.sign(at < shared ? (left[at] as number) - (right[at] as number) : left.length - right.length);
  }

  override toString(encoding?: Encoding, start = 0, end = this.length): string {
    return callBuiltin("bytesToText", stageBytes(this.subarray(Math.max(start, 0), Math.max(end, 0))), encoding);
  }

  toJSON(): { type: "Buffer"; data: number[] } {
    return { type: "Buffer", data: Array.from(this) };
  }

  /** Unlike a slice of a `Uint8Array`, a slice of a `Buffer` shares its memory. */
  override slice(start?: number, end?: number): Buffer {
    return this.subarray(start, end) as Buffer;
  }

  equals(other: Uint8Array): boolean {
    return Buffer.compare(this, other) === 0;
  }

  compare(other: Uint8Array, otherStart = 0, otherEnd = other?.length, start = 0, end = this.length): number {
    requireBytes("other", other);
    for (const index of [otherStart, start]) requireInteger("start", index, 0, Number.MAX_SAFE_INTEGER);
    requireInteger("targetEnd", otherEnd, 0, other.length);
    requireInteger("sourceEnd", end, 0, this.length);
    return Buffer.compare(this.subarray(start, end), other.subarray(otherStart, otherEnd));
  }

  copy(target: Uint8Array, at = 0, start = 0, end = this.length): number {
    requireBytes("target", target);
    for (const index of [at, end]) requireInteger("index", Math.floor(index), 0, Number.MAX_SAFE_INTEGER);
    requireInteger("sourceStart", Math.floor(start), 0, this.length);
    if (at >= target.length) return 0;
    const piece = this.subarray(start, end).subarray(0, target.length - Math.floor(at));
    target.set(piece, at);
    return piece.length;
  }

  write(text: string, ...rest: unknown[]): number {
    const encoding = rest.find((given) => typeof given === "string") as Encoding;
    const [offset = 0, length = this.length] = rest.filter((given) => given !== encoding) as number[];
    requireInteger("offset", offset, 0, this.length);
    requireInteger("length", length, 0, this.length);
    if (typeof text !== "string") throw new TypeError("Buffer's write takes a string.");
    const bytes = callBuiltin("fitText", stageText(text), Math.min(length, this.length - offset), encoding);
    this.set(new Uint8Array(bytes), offset);
    return bytes.byteLength;
  }

  override fill(pattern: Pattern, ...rest: unknown[]): this {
    const encoding = rest.find((given) => typeof given === "string") as Encoding;
    const [start = 0, end = this.length] = rest.filter((given) => typeof given !== "string") as number[];
    requireInteger("offset", start, 0, Number.MAX_SAFE_INTEGER);
    requireInteger("end", end, 0, this.length);
    const isByte = pattern === "" || (typeof pattern !== "string" && !(pattern instanceof Uint8Array));
    if (isByte) return fill.call(this, Number(pattern), start, end) as this;
    const bytes = bytesOf(pattern, encoding);
    const range = this.subarray(start, end);
    if (bytes.length === 0 && range.length > 0) throw new TypeError("The value to fill with has no bytes.");
    range.set(bytes.subarray(0, range.length));
    for (let filled = bytes.length; filled < range.length; filled *= 2) range.copyWithin(filled, 0, filled);
    return this;
  }

  override indexOf(pattern: Pattern, from?: unknown, encoding?: Encoding): number {
    return search(this, true, pattern, from, encoding);
  }

  override lastIndexOf(pattern: Pattern, from?: unknown, encoding?: Encoding): number {
    return search(this, false, pattern, from, encoding);
  }

  override includes(pattern: Pattern, from?: unknown, encoding?: Encoding): boolean {
    return search(this, true, pattern, from, encoding) >= 0;
  }

  swap16(): Buffer {
    return swap(this, 2);
  }

  swap32(): Buffer {
    return swap(this, 4);
  }

  swap64(): Buffer {
    return swap(this, 8);
  }
}

addNumberMethods(Buffer.prototype);
// The bundler renames a class that refers to itself.
Object.defineProperty(Buffer, "name", { value: "Buffer" });
