// A model may type a name differently from how the disk stores it: macOS decomposes accents, and puts curly apostrophes and narrow
// spaces in the names of screenshots. A listing also writes a line feed in a name as a backslash and an n.

import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { tryLstat } from "./stats.js";

const MAY_VARY = /[^!-~]|'|\\n/;
const VARIATIONS: ((name: string) => string)[] = [
  (name) => name.replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " "),
  (name) => name.replace(/ (?=[AP]M\b)/gi, "\u202f"),
  (name) => (name.includes("'") ? name.replaceAll("'", "\u2019") : name.replaceAll("\u2019", "'")),
  (name) => name.normalize("NFC"),
  (name) => name.normalize("NFD"),
  (name) => name.replaceAll("\\n", "\n"),
];

/** Replaces each missing name in an absolute path with a variant spelling that exists. */
export function existingSpelling(path: string): string {
  if (!MAY_VARY.test(path) || path === dirname(path) || tryLstat(path)) return path;
  const folder = existingSpelling(dirname(path));
  const name = basename(path);
  const names = new Set([name]);
  for (const vary of VARIATIONS) for (const known of [...names]) names.add(vary(known));
  return [...names].map((one) => join(folder, one)).find(tryLstat) ?? join(folder, name);
}

/** Whether a file system that ignores case or Unicode normalization would take two paths for one. */
export function differOnlyInCase(a: string, b: string): boolean {
  return a.normalize().toLowerCase() === b.normalize().toLowerCase();
}

/** Whether an existing path's folder lists it with exactly this case and normalization. */
export function isSpelledExactly(path: string): boolean {
  return readdirSync(dirname(path)).includes(basename(path));
}

/** Whether two existing paths name one directory entry. Inode numbers cannot tell: some file systems give each spelling its own. */
export function isSameEntry(a: string, b: string): boolean {
  if (a === b) return true;
  if (!differOnlyInCase(a, b) || !isSameEntry(dirname(a), dirname(b))) return false;
  return basename(a) === basename(b) || !(isSpelledExactly(a) && isSpelledExactly(b));
}
