import { statSync } from "node:fs";
import { reliableStamp, stampOf } from "./file-version.js";

const MAX_FOLDERS = 50_000;

/** Caches the result of `list` for each folder until its entries change. A missing folder gives undefined. */
export function cachedByFolder<Value>(list: (folder: string) => Value): (folder: string) => Value | undefined {
  const cache = new Map<string, { stamp: string; value: Value }>();
  return (folder) => {
    const stats = statSync(folder, { throwIfNoEntry: false });
    if (!stats) return undefined;
    const cached = cache.get(folder);
    if (cached?.stamp === stampOf(stats)) return cached.value;
    const stamp = reliableStamp(stats);
    const value = list(folder);
    if (cache.size >= MAX_FOLDERS) cache.clear();
    if (stamp) cache.set(folder, { stamp, value });
    return value;
  };
}
