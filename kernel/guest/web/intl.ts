// QuickJS has no Intl, and its locale methods silently ignore the locale.
import type { Collation } from "../../sandbox/host-builtins.js";
import { defineHidden } from "../link.js";
import { collate } from "../offload/collation.js";
import { callBuiltin } from "./call-builtin.js";

const { keys } = Object;

const FORMATS = ["format", "formatToParts"];
const RANGES = [...FORMATS, "formatRange", "formatRangeToParts"];
const METHODS = {
  Collator: [],
  DateTimeFormat: RANGES,
  DisplayNames: ["of"],
  ListFormat: FORMATS,
  NumberFormat: RANGES,
  PluralRules: ["select"],
  RelativeTimeFormat: FORMATS,
  Segmenter: ["segment"],
};

/** Encodes dates and big integers, which are not plain data, for `revive` in the worker. */
function portable(value: unknown): unknown {
  if (value instanceof Date) return { date: value.getTime() };
  if (typeof value === "bigint") return { bigint: `${value}` };
  return typeof value === "object" && value !== null && Symbol.iterator in value
    ? [...(value as Iterable<unknown>)]
    : value;
}

function localesOf(locales: unknown): string[] | undefined {
  return locales === undefined ? undefined : [locales].flat().map(String);
}

let last: { locales: unknown; names: string[]; request: NonNullable<Collation> } | undefined;

/** A comparator makes its options anew for each comparison. Equal arguments in a row give the same object. */
function collationOf(locales: unknown, options: object = {}): Collation {
  const names = keys(options);
  let isSame = last !== undefined && last.locales === locales && last.names.length === names.length;
  for (let i = 0; isSame && i < names.length; i++) {
    const name = names[i] as never;
    isSame = name === last?.names[i] && options[name] === last?.request.options?.[name];
  }
  if (last && isSame) return last.request;
  const request = { name: "Collator", locales: localesOf(locales), options: { ...options } };
  last = typeof locales === "object" ? undefined : { locales, names, request };
  return request;
}

function service(name: string, methods: string[]): unknown {
  function Service(locales?: unknown, options?: object): object {
    const request = { name, locales: localesOf(locales), options: options && { ...options } };
    const resolved = callBuiltin("intl", request, "resolvedOptions", []) as object;
    const instance = Object.create(Service.prototype);
    defineHidden(instance, { resolvedOptions: () => ({ ...resolved }) });
    if (name === "Collator")
      defineHidden(instance, { compare: (left: unknown, right: unknown) => collate(`${left}`, `${right}`, request) });
    for (const method of methods) {
      const call = (...args: unknown[]): unknown => {
        if (name === "DateTimeFormat" && args[0] === undefined) args[0] = Date.now();
        // Only two arguments are sent, since `map(format)` also passes the whole array.
        return callBuiltin("intl", request, method, args.slice(0, 2).map(portable));
      };
      defineHidden(instance, { [method]: call });
    }
    return instance;
  }
  defineHidden(Service, {
    supportedLocalesOf: (locales: unknown) => callBuiltin("supportedLocales", name, localesOf(locales)),
  });
  return Service;
}

class Locale {
  readonly #tag: string;
  constructor(tag: unknown, options?: object) {
    const { text, ...fields } = callBuiltin("locale", `${tag}`, options);
    this.#tag = text;
    Object.assign(this, fields);
  }
  maximize(): Locale {
    return new Locale(callBuiltin("locale", this.#tag, undefined, "maximize").text);
  }
  minimize(): Locale {
    return new Locale(callBuiltin("locale", this.#tag, undefined, "minimize").text);
  }
  toString(): string {
    return this.#tag;
  }
}

function delegateToHost(prototype: object, ...methods: string[]): void {
  for (const method of methods) {
    defineHidden(prototype, {
      [method](this: object, locales?: unknown, options?: object) {
        const value = portable(this instanceof Date ? this : this.valueOf());
        return callBuiltin("localize", value, method, localesOf(locales), options && { ...options });
      },
    });
  }
}

export function installIntl(): void {
  const intl = {};
  for (const [name, methods] of Object.entries(METHODS)) defineHidden(intl, { [name]: service(name, methods) });
  defineHidden(intl, {
    Locale,
    getCanonicalLocales: (locales: unknown) => callBuiltin("canonicalLocales", localesOf(locales)),
    supportedValuesOf: (key: "unit") => callBuiltin("supportedValues", key),
  });
  defineHidden(globalThis, { Intl: intl });
  delegateToHost(Number.prototype, "toLocaleString");
  delegateToHost(BigInt.prototype, "toLocaleString");
  delegateToHost(Date.prototype, "toLocaleString", "toLocaleDateString", "toLocaleTimeString");
  delegateToHost(String.prototype, "toLocaleLowerCase", "toLocaleUpperCase");
  defineHidden(String.prototype, {
    localeCompare(this: string, other: unknown, locales?: unknown, options?: object): number {
      const collation = locales === undefined && options === undefined ? undefined : collationOf(locales, options);
      // A template literal costs a call, even for a string.
      if (typeof this === "string" && typeof other === "string") return collate(this, other, collation);
      return collate(`${this}`, `${other}`, collation);
    },
  });
  function localeList(this: ArrayLike<number | null>, locales?: string, options?: object): string {
    return Array.from(this, (item) => item?.toLocaleString(locales, options) ?? "").join(",");
  }
  defineHidden(Array.prototype, { toLocaleString: localeList });
  defineHidden(Object.getPrototypeOf(Uint8Array.prototype), { toLocaleString: localeList });
}
