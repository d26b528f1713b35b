// The methods of `Buffer` that read and write numbers.
import { defineHidden } from "../link.js";

const FIXED_TYPES = "Int8 Uint8 Int16 Uint16 Int32 Uint32 BigInt64 BigUint64 Float32 Float64".split(" ");

type Accessors = Record<string, (offset: number, ...rest: unknown[]) => number | bigint>;

function requireRange(name: string, value: number | bigint, min: number | bigint, max: number | bigint): void {
  if (value < min || value > max) throw new RangeError(`"${name}" must be from ${min} to ${max}, but is ${value}.`);
}

export function requireInteger(name: string, value: unknown, min: number, max: number): void {
  if (typeof value !== "number") throw new TypeError(`"${name}" must be a number, but is ${typeof value}.`);
  if (!Number.isInteger(value)) throw new RangeError(`"${name}" must be an integer, but is ${value}.`);
  requireRange(name, value, min, max);
}

function viewOf(bytes: Uint8Array, offset: number, size: number): DataView & Accessors {
  requireInteger("offset", offset, 0, bytes.length - size);
  return new DataView(bytes.buffer, bytes.byteOffset + offset, size) as DataView & Accessors;
}

function requireFit(value: number | bigint, bits: number, signed: boolean): void {
  const half = 1n << BigInt(bits - 1);
  requireRange("value", value, signed ? -half : 0, (signed ? half : 2n * half) - 1n);
}

function fixedWidth(type: string, little: boolean) {
  const bits = Number(/\d+/.exec(type));
  const getter = `get${type}`;
  const setter = `set${type}`;
  return {
    read(this: Uint8Array, offset = 0) {
      return viewOf(this, offset, bits / 8)[getter]?.(0, little);
    },
    write(this: Uint8Array, value: number | bigint, offset = 0) {
      if (!type.startsWith("Float")) requireFit(value, bits, type.includes("Int"));
      viewOf(this, offset, bits / 8)[setter]?.(0, value, little);
      return offset + bits / 8;
    },
  };
}

function variableWidth(signed: boolean, little: boolean) {
  return {
    read(this: Uint8Array, offset: number, size: number) {
      requireInteger("byteLength", size, 1, 6);
      const view = viewOf(this, offset, size);
      let value = 0;
      for (let i = 0; i < size; i++) value = value * 256 + view.getUint8(little ? size - 1 - i : i);
      return signed && value >= 256 ** size / 2 ? value - 256 ** size : value;
    },
    write(this: Uint8Array, value: number, offset: number, size: number) {
      requireInteger("byteLength", size, 1, 6);
      requireFit(value, size * 8, signed);
      const view = viewOf(this, offset, size);
      for (let i = 0; i < size; i++) view.setUint8(little ? i : size - 1 - i, Math.floor(Math.trunc(value) / 256 ** i));
      return offset + size;
    },
  };
}

export function addNumberMethods(prototype: object): void {
  const add = (name: string, { read, write }: { read: unknown; write: unknown }): void => {
    for (const spelling of [name, name.replace("Uint", "UInt")])
      defineHidden(prototype, { [`read${spelling}`]: read, [`write${spelling}`]: write });
  };
  for (const order of ["LE", "BE"]) {
    for (const type of FIXED_TYPES) {
      const name = type.replace("Float32", "Float").replace("Float64", "Double");
      add(type.endsWith("8") ? name : name + order, fixedWidth(type, order === "LE"));
    }
    for (const type of ["Int", "Uint"]) add(type + order, variableWidth(type === "Int", order === "LE"));
  }
}
