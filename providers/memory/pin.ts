// A pin is a source's entry count and rolling hash. It survives appends and a rebuilt index, but not a rewrite.
import type { IndexDatabase } from "./store/database.js";
import type { Source } from "./store/sources.js";

export function pinOf({ count, chain }: Pick<Source, "count" | "chain">): string {
  return `${count}.${chain.toString(36)}`;
}

export function pinnedCount(pin: string): number {
  return Number.parseInt(pin, 10) || 0;
}

export function isPinValid(database: IndexDatabase, source: Source, pin: string): boolean {
  const count = pinnedCount(pin);
  const chain = database.value("SELECT chain FROM entries WHERE source = ? AND position = ?", source.id, count - 1);
  return chain !== undefined && pinOf({ count, chain }) === pin;
}
