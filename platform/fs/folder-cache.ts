import { statSync } from "node:fs";

const MAX_FOLDERS = 50_000;
/** Change times come from a coarse clock, so a change this soon after the last one may leave the time as it was. */
const SETTLING_MS = 20;
/** The same for a file system that keeps whole seconds, or on FAT every second one. */
const COARSE_SETTLING_MS = 2000;

/** Keeps what `list` makes of a folder's entries until these change. It gives undefined for a folder that is gone. */
export function cachedByFolder<Value>(list: (folder: string) => Value): (folder: string) => Value | undefined {
  const known = new Map<string, { changed: number; inode: number; value: Value }>();
  return (folder) => {
    const stats = statSync(folder, { throwIfNoEntry: false });
    if (!stats) return undefined;
    const { ctimeMs: changed, ino: inode } = stats;
    const cached = known.get(folder);
    if (cached?.changed === changed && cached.inode === inode) return cached.value;
    const isSettled = Date.now() - changed > (changed % 1000 === 0 ? COARSE_SETTLING_MS : SETTLING_MS);
    const value = list(folder);
    if (known.size >= MAX_FOLDERS) known.clear();
    if (isSettled) known.set(folder, { changed, inode, value });
    return value;
  };
}
