import type { TokenCount, TokenReading } from "../../guest-types/usage.js";

/** Adds up a run's tokens from readings of running totals, so one that comes twice, live or replayed, counts once. */
export class TokenLedger implements TokenCount {
  spent = 0;
  readonly unfinished = new Set<string>();
  readonly #latest = new Map<string, number>();

  constructor(public budget = Number.POSITIVE_INFINITY) {}

  note({ tokensOf: id, tokens, state }: TokenReading): void {
    // Work that the run has only looked at is not its own.
    const before = this.#latest.get(id) ?? (state === "started" ? tokens : undefined);
    if (before === undefined) return;
    this.spent += Math.max(0, tokens - before);
    this.#latest.set(id, Math.max(tokens, before));
    if (state === "started") this.unfinished.add(id);
    if (state === "ended") this.unfinished.delete(id);
  }
}

export function isTokenReading(fact: unknown): fact is TokenReading {
  return typeof Object(fact).tokensOf === "string";
}
