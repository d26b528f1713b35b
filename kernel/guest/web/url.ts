import { link } from "../link.js";
import { callBuiltin } from "./call-builtin.js";
import { URL_PARTS } from "./url-parts.js";

type Pair = [string, string];

const text = (value: unknown): string => `${value}`.toWellFormed();
let bindToUrl: (params: URLSearchParams, query: string, onChange: (query: string) => void) => void;

export class URLSearchParams {
  #pairs: Pair[];
  #onChange: ((query: string) => void) | undefined;

  static {
    bindToUrl = (params, query, onChange) => {
      params.#pairs = callBuiltin("parseQuery", query);
      params.#onChange = onChange;
    };
  }

  constructor(init?: unknown) {
    link.customJson = true;
    if (init === undefined) this.#pairs = [];
    else if (typeof init !== "object" || init === null) this.#pairs = callBuiltin("parseQuery", text(init));
    else {
      const entries = Symbol.iterator in init ? Array.from(init as Iterable<unknown[]>) : Object.entries(init);
      if (entries.some((entry) => entry.length !== 2)) throw new TypeError("Each query pair must be [name, value].");
      this.#pairs = entries.map(([name, value]) => [text(name), text(value)]);
    }
  }

  #replace(pairs: Pair[]): void {
    this.#pairs = pairs;
    this.#onChange?.(this.toString());
  }

  #matcher(name: unknown, value?: unknown): (pair: Pair) => boolean {
    const wantedName = text(name);
    const wantedValue = text(value);
    return (pair) => pair[0] === wantedName && (value === undefined || pair[1] === wantedValue);
  }

  get size(): number {
    return this.#pairs.length;
  }
  append(name: unknown, value: unknown): void {
    this.#pairs.push([text(name), text(value)]);
    this.#replace(this.#pairs);
  }
  delete(name: unknown, value?: unknown): void {
    const matches = this.#matcher(name, value);
    this.#replace(this.#pairs.filter((pair) => !matches(pair)));
  }
  get(name: unknown): string | null {
    return this.#pairs.find(this.#matcher(name))?.[1] ?? null;
  }
  getAll(name: unknown): string[] {
    return this.#pairs.filter(this.#matcher(name)).map((pair) => pair[1]);
  }
  has(name: unknown, value?: unknown): boolean {
    return this.#pairs.some(this.#matcher(name, value));
  }
  set(name: unknown, value: unknown): void {
    const matches = this.#matcher(name);
    const first = this.#pairs.find(matches);
    if (first) {
      first[1] = text(value);
      this.#replace(this.#pairs.filter((pair) => pair === first || !matches(pair)));
    } else this.append(name, value);
  }
  sort(): void {
    this.#replace(this.#pairs.sort(([a], [b]) => Number(a > b) - Number(a < b)));
  }
  forEach(callback: (value: string, name: string, params: this) => void, thisArg?: unknown): void {
    for (const [name, value] of this.#pairs) callback.call(thisArg, value, name, this);
  }
  entries(): IterableIterator<Pair> {
    return this.#pairs.map((pair): Pair => [...pair]).values();
  }
  keys(): IterableIterator<string> {
    return this.#pairs.map((pair) => pair[0]).values();
  }
  values(): IterableIterator<string> {
    return this.#pairs.map((pair) => pair[1]).values();
  }
  [Symbol.iterator](): IterableIterator<Pair> {
    return this.entries();
  }
  toString(): string {
    return callBuiltin("formatQuery", this.#pairs);
  }
  /** Node has no such method, but without it a returned query would arrive as `{}`. */
  toJSON(): string {
    return this.toString();
  }
}

export class URL {
  #parts: string[];
  declare readonly search: string;
  #params: URLSearchParams | undefined;

  static {
    for (const [index, name] of URL_PARTS.entries()) {
      function set(this: URL, value: unknown): void {
        this.#set(name, value);
        this.#bindParams();
      }
      Object.defineProperty(URL.prototype, name, {
        get(this: URL) {
          return this.#parts[index];
        },
        set: name === "origin" ? undefined : set,
      });
    }
  }

  constructor(url: unknown, base?: unknown) {
    link.customJson = true;
    this.#parts = callBuiltin("parseUrl", `${url}`, base === undefined ? undefined : `${base}`).split("\n");
  }

  static parse(url: unknown, base?: unknown): URL | null {
    try {
      return new URL(url, base);
    } catch {
      return null;
    }
  }
  static canParse(url: unknown, base?: unknown): boolean {
    return URL.parse(url, base) !== null;
  }

  #set(name: string, value: unknown): void {
    this.#parts = callBuiltin("changeUrl", this.toString(), name, `${value}`).split("\n");
  }
  #bindParams(): void {
    if (this.#params) bindToUrl(this.#params, this.search, (query) => this.#set("search", query));
  }

  get searchParams(): URLSearchParams {
    if (!this.#params) {
      this.#params = new URLSearchParams();
      this.#bindParams();
    }
    return this.#params;
  }
  toString(): string {
    return this.#parts[0] as string;
  }
  toJSON(): string {
    return this.toString();
  }
}
