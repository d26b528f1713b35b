import { callBuiltin } from "./call-builtin.js";

let decoderCount = 0;

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text: unknown = ""): Uint8Array {
    return new Uint8Array(callBuiltin("encode", `${text}`));
  }

  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    const { read, bytes } = callBuiltin("encodeInto", `${text}`, target.length);
    target.set(new Uint8Array(bytes));
    return { read, written: bytes.byteLength };
  }
}

export class TextDecoder {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  readonly #id = ++decoderCount;

  constructor(label: unknown = "utf-8", options: TextDecoderOptions = {}) {
    this.encoding = callBuiltin("encodingOf", `${label}`);
    this.fatal = !!options.fatal;
    this.ignoreBOM = !!options.ignoreBOM;
  }

  decode(input: ArrayBuffer | ArrayBufferView = new ArrayBuffer(0), options: TextDecodeOptions = {}): string {
    const bytes = ArrayBuffer.isView(input)
      ? input.buffer.slice(input.byteOffset, input.byteOffset + input.byteLength)
      : input;
    const { encoding, fatal, ignoreBOM } = this;
    return callBuiltin("decode", { id: this.#id, encoding, fatal, ignoreBOM }, bytes as ArrayBuffer, !!options.stream);
  }
}

export const atob = (base64: unknown): string => callBuiltin("atob", `${base64}`);
export const btoa = (binary: unknown): string => callBuiltin("btoa", `${binary}`);
