type Pair = [name: string, value: string];

const keyOf = (name: unknown): string => `${name}`.toLowerCase();

/** The host checks names and values, when it sends them. */
export class Headers {
  readonly #values = new Map<string, string[]>();

  constructor(init: unknown = {}) {
    if (typeof init !== "object") throw new TypeError("Headers are an object, or a list of [name, value].");
    const pairs = init && Symbol.iterator in init ? (init as Iterable<Pair>) : Object.entries(init ?? {});
    for (const [name, value] of pairs) this.append(name, value);
  }

  append(name: string, value: unknown): void {
    this.#values.set(keyOf(name), [...(this.#values.get(keyOf(name)) ?? []), `${value}`.trim()]);
  }
  set(name: string, value: unknown): void {
    this.delete(name);
    this.append(name, value);
  }
  delete(name: string): void {
    this.#values.delete(keyOf(name));
  }
  has(name: string): boolean {
    return this.#values.has(keyOf(name));
  }
  get(name: string): string | null {
    return this.#values.get(keyOf(name))?.join(keyOf(name) === "cookie" ? "; " : ", ") ?? null;
  }
  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }
  keys(): ArrayIterator<string> {
    return [...this.#values.keys()].sort().values();
  }
  values(): ArrayIterator<string> {
    return Array.from(this, ([, value]) => value).values();
  }
  entries(): ArrayIterator<Pair> {
    return Array.from(this.keys(), (name): Pair => [name, this.get(name) as string]).values();
  }
  [Symbol.iterator](): ArrayIterator<Pair> {
    return this.entries();
  }
  forEach(callback: (value: string, name: string, headers: Headers) => void, thisArg?: unknown): void {
    for (const [name, value] of this) callback.call(thisArg, value, name, this);
  }
  /** Node has no such method, but without it returned headers would arrive as `{}`. */
  toJSON(): Record<string, string> {
    return Object.fromEntries(this);
  }
}
