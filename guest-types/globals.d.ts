// The globals that a program has beside the language's own, with the meaning they have in Node.

/** Writes a line to the run's logs, which the model does not see. */
declare function print(...values: any[]): void;
declare var console: Record<
  | "log"
  | "info"
  | "warn"
  | "error"
  | "debug"
  | "trace"
  | "dir"
  | "table"
  | "assert"
  | "count"
  | "countReset"
  | "clear"
  | "group"
  | "groupCollapsed"
  | "groupEnd"
  | "time"
  | "timeLog"
  | "timeEnd",
  (...values: any[]) => void
>;

interface Timeout {
  ref(): Timeout;
  unref(): Timeout;
}
declare function setTimeout(callback: (...args: any[]) => void, ms?: number, ...args: any[]): Timeout;
declare function setInterval(callback: (...args: any[]) => void, ms?: number, ...args: any[]): Timeout;
declare function setImmediate(callback: (...args: any[]) => void, ...args: any[]): Timeout;
declare function clearTimeout(timer: Timeout | number | undefined): void;
declare function clearInterval(timer: Timeout | number | undefined): void;
declare function clearImmediate(timer: Timeout | number | undefined): void;
declare function queueMicrotask(callback: () => void): void;
declare function structuredClone<T>(value: T): T;
declare function atob(base64: string): string;
declare function btoa(binary: string): string;
declare var crypto: {
  randomUUID(): string;
  getRandomValues<T extends ArrayBufferView>(array: T): T;
  subtle: {
    digest(algorithm: string | { name: string }, bytes: ArrayBufferLike | ArrayBufferView): Promise<ArrayBuffer>;
  };
};
declare var performance: { now(): number };

declare class TextEncoder {
  readonly encoding: string;
  encode(text?: string): Uint8Array;
  encodeInto(text: string, target: Uint8Array): { read: number; written: number };
}

declare class TextDecoder {
  constructor(label?: string, options?: { fatal?: boolean; ignoreBOM?: boolean });
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  decode(bytes?: ArrayBufferLike | ArrayBufferView, options?: { stream?: boolean }): string;
}

declare class URL {
  constructor(url: string | URL, base?: string | URL);
  static canParse(url: string | URL, base?: string | URL): boolean;
  static parse(url: string | URL, base?: string | URL): URL | null;
  href: string;
  readonly origin: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  readonly searchParams: URLSearchParams;
  hash: string;
  toString(): string;
  toJSON(): string;
}

declare class URLSearchParams {
  constructor(init?: string | Record<string, any> | Iterable<readonly any[]>);
  readonly size: number;
  append(name: string, value: string): void;
  delete(name: string, value?: string): void;
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string, value?: string): boolean;
  set(name: string, value: string): void;
  sort(): void;
  forEach(callback: (value: string, name: string, params: URLSearchParams) => void, thisArg?: any): void;
  entries(): ArrayIterator<[string, string]>;
  keys(): ArrayIterator<string>;
  values(): ArrayIterator<string>;
  [Symbol.iterator](): ArrayIterator<[string, string]>;
  toString(): string;
}

type HeadersInit = Record<string, any> | Iterable<readonly any[]>;
declare class Headers {
  constructor(init?: HeadersInit);
  append(name: string, value: string): void;
  delete(name: string): void;
  get(name: string): string | null;
  getSetCookie(): string[];
  has(name: string): boolean;
  set(name: string, value: string): void;
  forEach(callback: (value: string, name: string, headers: Headers) => void, thisArg?: any): void;
  entries(): ArrayIterator<[string, string]>;
  keys(): ArrayIterator<string>;
  values(): ArrayIterator<string>;
  [Symbol.iterator](): ArrayIterator<[string, string]>;
}

interface RequestInit {
  method?: string;
  headers?: HeadersInit;
  body?: string | ArrayBufferLike | ArrayBufferView | URLSearchParams | null;
  redirect?: string;
  signal?: AbortSignal | null;
  timeoutMs?: number;
}

interface Response {
  readonly ok: boolean;
  readonly status: number;
  readonly statusText: string;
  readonly url: string;
  readonly redirected: boolean;
  readonly headers: Headers;
  readonly body: { cancel(): Promise<void> };
  text(): Promise<string>;
  json(): Promise<any>;
  bytes(): Promise<Uint8Array>;
  arrayBuffer(): Promise<ArrayBuffer>;
  clone(): Response;
}

/** The type of `fetch`, which is declared only where the host has the action behind it. */
type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

declare class AbortSignal {
  static abort(reason?: any): AbortSignal;
  static timeout(ms: number): AbortSignal;
  static any(signals: Iterable<AbortSignal>): AbortSignal;
  readonly aborted: boolean;
  readonly reason: any;
  onabort: ((event: any) => void) | null;
  throwIfAborted(): void;
  addEventListener(type: string, listener: (event: any) => void, options?: any): void;
  removeEventListener(type: string, listener: (event: any) => void): void;
}

declare class AbortController {
  readonly signal: AbortSignal;
  abort(reason?: any): void;
}

declare var YAML: {
  parse(text: string, options?: object): any;
  parseAll(text: string, options?: object): any[];
  parseAllDocuments(text: string, options?: object): { errors: Error[]; toJS(): any; toJSON(): any }[];
  stringify(value: any, options?: object | number | null, layout?: object | number): string;
};

declare var TOML: {
  parse(text: string, options?: object): any;
  stringify(value: any, options?: object): string;
};

type BufferOrder = "LE" | "BE";
type BufferInteger = "Int" | "Uint" | "UInt";
type BufferNumber = `${BufferInteger}8` | `${`${BufferInteger}${"" | 16 | 32}` | "Float" | "Double"}${BufferOrder}`;
type BufferBigInt = `Big${BufferInteger}64${BufferOrder}`;

interface Buffer
  extends Uint8Array<ArrayBuffer>,
    Record<`read${BufferNumber}`, (offset?: number, byteLength?: number) => number>,
    Record<`read${BufferBigInt}`, (offset?: number) => bigint>,
    Record<`write${BufferNumber | BufferBigInt}`, (value: any, offset?: number, byteLength?: number) => number> {
  toString(encoding?: string, start?: number, end?: number): string;
  toJSON(): { type: "Buffer"; data: number[] };
  slice(start?: number, end?: number): Buffer;
  subarray(start?: number, end?: number): Buffer;
  equals(other: Uint8Array): boolean;
  compare(other: Uint8Array, otherStart?: number, otherEnd?: number, start?: number, end?: number): number;
  copy(target: Uint8Array, at?: number, start?: number, end?: number): number;
  write(text: string, offset?: number | string, length?: number | string, encoding?: string): number;
  fill(value: string | number | Uint8Array, start?: number | string, end?: number | string, encoding?: string): this;
  indexOf(value: string | number | Uint8Array, from?: number | string, encoding?: string): number;
  lastIndexOf(value: string | number | Uint8Array, from?: number | string, encoding?: string): number;
  includes(value: string | number | Uint8Array, from?: number | string, encoding?: string): boolean;
  swap16(): this;
  swap32(): this;
  swap64(): this;
}

interface BufferConstructor {
  new (source: any, encoding?: string): Buffer;
  readonly prototype: Buffer;
  from(
    source: string | ArrayBufferLike | ArrayLike<number> | { type: string; data: number[] },
    encodingOrOffset?: string | number,
    length?: number,
  ): Buffer;
  of(...bytes: number[]): Buffer;
  alloc(size: number, fill?: string | number | Uint8Array, encoding?: string): Buffer;
  allocUnsafe(size: number): Buffer;
  concat(list: readonly Uint8Array[], length?: number): Buffer;
  byteLength(source: string | ArrayBufferLike | ArrayBufferView, encoding?: string): number;
  compare(left: Uint8Array, right: Uint8Array): number;
  isBuffer(value: any): value is Buffer;
  isEncoding(name: string): boolean;
}
declare var Buffer: BufferConstructor;

interface ErrorConstructor {
  captureStackTrace(target: object, above?: unknown): void;
}
