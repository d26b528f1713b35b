// QuickJS has no Intl, and its locale methods silently ignore the locale.
import { defineHidden } from "../link.js";
import { callBuiltin } from "./call-builtin.js";

const FORMATS = ["format", "formatToParts"];
const RANGES = [...FORMATS, "formatRange", "formatRangeToParts"];
const METHODS = {
  Collator: ["compare"],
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

function service(name: string, methods: string[]): unknown {
  function Service(locales?: unknown, options?: object): object {
    const request = { name, locales: localesOf(locales), options: options && { ...options } };
    const resolved = callBuiltin("intl", request, "resolvedOptions", []) as object;
    const instance = Object.create(Service.prototype);
    defineHidden(instance, { resolvedOptions: () => ({ ...resolved }) });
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
      if (locales === undefined && options === undefined) return callBuiltin("compare", `${this}`, `${other}`);
      const request = { name: "Collator", locales: localesOf(locales), options: options && { ...options } };
      return callBuiltin("intl", request, "compare", [`${this}`, `${other}`]) as number;
    },
  });
  function localeList(this: ArrayLike<number | null>, locales?: string, options?: object): string {
    return Array.from(this, (item) => item?.toLocaleString(locales, options) ?? "").join(",");
  }
  defineHidden(Array.prototype, { toLocaleString: localeList });
  defineHidden(Object.getPrototypeOf(Uint8Array.prototype), { toLocaleString: localeList });
}
