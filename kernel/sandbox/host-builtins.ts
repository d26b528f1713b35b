// The built-ins that run in Node for a guest. None changes anything, or reads beyond this package.
import { URL_PARTS } from "../guest/web/url-parts.js";
import { createByteBuiltins } from "./byte-builtins.js";
import { createLazyBuiltins } from "./lazy-builtins.js";

const LOCALE_FIELDS = "baseName language script region calendar caseFirst collation hourCycle numberingSystem numeric";
const SERVICES =
  "Collator DateTimeFormat DisplayNames ListFormat NumberFormat PluralRules RelativeTimeFormat Segmenter";
const MAX_CACHED_SERVICES = 64;

type Methods = Record<string, (...args: unknown[]) => unknown>;
interface ServiceClass {
  new (locales?: string[], options?: object): Methods;
  supportedLocalesOf(locales: string[]): string[];
}

interface ServiceRequest {
  name: string;
  locales: string[] | undefined;
  options: object | undefined;
}

/** Undefined stands for the default locale and options. */
export type Collation = ServiceRequest | undefined;

const services = new Map<string, Methods>();

function serviceClass(name: string): ServiceClass {
  if (!SERVICES.split(" ").includes(name)) throw new TypeError(`Intl.${name} is not available.`);
  return Reflect.get(Intl, name);
}

/** Making a formatter costs far more than using one. */
function serviceFor(request: ServiceRequest): Methods {
  const key = JSON.stringify(request);
  let service = services.get(key);
  if (!service) {
    if (services.size >= MAX_CACHED_SERVICES) services.clear();
    service = new (serviceClass(request.name))(request.locales, request.options);
    services.set(key, service);
  }
  return service;
}

/** V8 has a fast path for `localeCompare` that a collator lacks. */
function comparerFor(collation: Collation): Intl.Collator["compare"] {
  return collation ? (serviceFor(collation).compare as Intl.Collator["compare"]) : (a, b) => a.localeCompare(b);
}

function revive(value: unknown): unknown {
  const { date, bigint } = Object(value) as { date?: number; bigint?: string };
  if (date !== undefined) return new Date(date);
  return bigint === undefined ? value : BigInt(bigint);
}

function pick(source: object, names: string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, Reflect.get(source, name)]));
}

/** One string crosses to the guest far sooner than a record does. No part of a URL can hold a line feed. */
function partsOf(url: URL): string {
  return URL_PARTS.map((name) => url[name]).join("\n");
}

function invoke(target: unknown, method: string, args: unknown[]): unknown {
  // The guest's own code picks the method, but a program that patched built-ins could have changed it.
  if (!/^(?:toLocale\w+|set\w+|format\w*|of|select|segment|resolvedOptions)$/.test(method)) {
    throw new TypeError(`${method} is not available.`);
  }
  return (target as Methods)[method]?.(...args);
}

/** Each program gets its own built-ins, since a decoder in mid-stream has state. */
export function createBuiltins(js: string, limitBytes: number) {
  const streams = new Map<number, TextDecoder>();
  return {
    ...createByteBuiltins(limitBytes),
    ...createLazyBuiltins(js, limitBytes),
    atob: (base64: string): string => atob(base64),
    btoa: (binary: string): string => btoa(binary),
    encode: (text: string): ArrayBuffer => new TextEncoder().encode(text).buffer,
    encodeInto(text: string, room: number): { read: number; bytes: ArrayBuffer } {
      const target = new Uint8Array(Math.min(room, text.length * 3));
      const { read, written } = new TextEncoder().encodeInto(text, target);
      return { read, bytes: target.buffer.slice(0, written) };
    },
    encodingOf: (label: string): string => new TextDecoder(label).encoding,
    decode(
      settings: { id: number; encoding: string } & TextDecoderOptions,
      bytes: ArrayBuffer,
      stream: boolean,
    ): string {
      const decoder = streams.get(settings.id) ?? new TextDecoder(settings.encoding, settings);
      if (stream) streams.set(settings.id, decoder);
      else streams.delete(settings.id);
      return decoder.decode(bytes, { stream });
    },
    parseUrl: (url: string, base: string | undefined): string => partsOf(new URL(url, base)),
    changeUrl(href: string, part: string, value: string): string {
      const url = new URL(href);
      if (URL_PARTS.includes(part as never)) Reflect.set(url, part, value);
      return partsOf(url);
    },
    parseQuery: (query: string): [string, string][] => [...new URLSearchParams(query)],
    formatQuery: (pairs: [string, string][]): string => new URLSearchParams(pairs).toString(),
    parseDate: (text: string): number => Date.parse(text),
    localTime: (parts: number[]): number => new Date(...(parts as [number, number])).getTime(),
    setLocal: (time: number, part: string, values: number[]): number =>
      invoke(new Date(time), `set${part}`, values) as number,
    jsonErrorMessage(text: string): string | undefined {
      try {
        return void JSON.parse(text);
      } catch (error) {
        return (error as Error).message;
      }
    },
    compare: (left: string, right: string, collation: Collation): number => comparerFor(collation)(left, right),
    /** The indexes of the texts in sorted order, and the rank of each text, which equal texts share. Both are 32-bit. */
    sortTexts(texts: string[], collation: Collation): { order: ArrayBuffer; ranks: ArrayBuffer } {
      const compare = comparerFor(collation);
      const compareAt = (a = 0, b = 0): number => compare(texts[a] as string, texts[b] as string);
      const order = [...texts.keys()].sort(compareAt);
      const ranks = new Int32Array(texts.length);
      for (let i = 1, rank = 0; i < order.length; i++)
        ranks[order[i] as number] = compareAt(order[i - 1], order[i]) === 0 ? rank : ++rank;
      return { order: new Int32Array(order).buffer, ranks: ranks.buffer };
    },
    localize: (value: unknown, method: string, locales?: string[], options?: object): unknown =>
      invoke(revive(value), method, [locales, options]),
    intl(request: ServiceRequest, method: string, args: unknown[]): unknown {
      const result = invoke(serviceFor(request), method, args.map(revive));
      // Each segment also holds the whole input, which would make the result quadratic.
      return method === "segment" ? Array.from(result as Intl.Segments, ({ input: _, ...segment }) => segment) : result;
    },
    locale(tag: string, options?: object, change?: "maximize" | "minimize"): { text: string } {
      let locale = new Intl.Locale(tag, options);
      if (change === "maximize" || change === "minimize") locale = locale[change]();
      return { text: `${locale}`, ...pick(locale, LOCALE_FIELDS.split(" ")) };
    },
    supportedLocales: (name: string, locales: string[] = []): string[] =>
      serviceClass(name).supportedLocalesOf(locales),
    canonicalLocales: (locales?: string[]): string[] => Intl.getCanonicalLocales(locales),
    supportedValues: (key: "unit"): string[] => Intl.supportedValuesOf(key),
  };
}

export type HostBuiltins = ReturnType<typeof createBuiltins>;

export interface BuiltinResult {
  value?: unknown;
  error?: { name: string; message: string; code?: string };
}

/** Answers a guest's `[name, args]`. A failure goes back as data, for the guest to throw. */
export function runBuiltin(builtins: HostBuiltins, request: unknown): BuiltinResult {
  try {
    const [name, args] = request as [keyof HostBuiltins, unknown[]];
    if (!Object.hasOwn(builtins, name)) throw new TypeError(`${name} is not available.`);
    return { value: Reflect.apply(builtins[name], undefined, args) };
  } catch (error) {
    const { name, message, code } = error as NodeJS.ErrnoException;
    return { error: { name, message, code: typeof code === "string" ? code : undefined } };
  }
}
