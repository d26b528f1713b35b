// ripgrep lists only regular files, and starting it takes longer than a small walk. So `find` walks by itself.
import type { Dirent } from "node:fs";
import { sep } from "node:path";
import { errorCode } from "../../../guest-types/errors.js";
import { entriesOf } from "../../../platform/fs/folder-entries.js";
import type { Glob } from "../../../platform/fs/glob/globs.js";
import { type IgnoreRules, isIgnored, rulesAbove, rulesIn } from "../../../platform/fs/glob/ignore-rules.js";
import { type Steps, sorted } from "../../../platform/scheduler/steps.js";

/** These errors mean that the folder was removed or replaced since it was listed. */
const GONE = ["ENOENT", "ENOTDIR", "ELOOP"];
/** A folder with one of these errors is reported as unreadable. Any other error fails the search. */
const UNREADABLE = ["EACCES", "EPERM", "ENAMETOOLONG"];
const NAMES_IN_STEP = 8;

/** An entry that matches, or a folder, which may hold some that do. */
interface Item {
  entry: Dirent;
  isMatch: boolean;
}

/** A folder on the walk's stack. `base` is its path from the root, and `items` are those still to visit, last first. */
interface Level {
  base: string;
  names: string[];
  rules: IgnoreRules;
  items: Item[];
  /** The folder is at or below an ignored folder that the glob names. */
  isIgnored: boolean;
}

/** Gets each path that matches, and returns false to end the walk. */
type Visit = (path: string, found: { entry: Dirent; isIgnored: boolean }) => boolean;

function* enter(root: string, glob: Glob, place: Omit<Level, "items">, unreadable: string[]): Steps<Level> {
  const { base, names } = place;
  const folder = base === "" ? root : root + sep + base.slice(0, -1);
  let entries: Dirent[] = [];
  try {
    entries = yield* entriesOf(folder);
  } catch (error) {
    if (base !== "" && UNREADABLE.includes(errorCode(error))) unreadable.push(base);
    else if (base === "" || !GONE.includes(errorCode(error))) throw error;
  }
  const items: Item[] = [];
  const dotNames: string[] = [];
  for (let at = 0; at < entries.length; at++) {
    const entry = entries[at] as Dirent;
    const { name } = entry;
    if (name[0] === ".") dotNames.push(name);
    const isFolder = entry.isDirectory();
    const isMatch = glob.matches(names, name, isFolder);
    if ((isMatch || isFolder) && name !== ".git") items.push({ entry, isMatch });
    if (at % NAMES_IN_STEP === NAMES_IN_STEP - 1) yield;
  }
  const rules = yield* rulesIn(folder, place.rules, (name) => dotNames.includes(name));
  return { ...place, rules, items: yield* sorted(items, (a, b) => (a.entry.name < b.entry.name ? 1 : -1)) };
}

/**
 * Visits the paths below `root` that match, in name order, and gives the folders that it could not read. Links are
 * listed and not followed. An ignored folder is entered only if the glob names it, and the rules above it then lapse.
 */
export function* walk(root: string, glob: Glob, visit: Visit): Steps<string[]> {
  const unreadable: string[] = [];
  const top = { base: "", names: [], rules: yield* rulesAbove(root), isIgnored: false };
  const levels = [yield* enter(root, glob, top, unreadable)];
  for (let level = levels.at(-1); level; level = levels.at(-1)) {
    const item = level.items.pop();
    if (!item) {
      levels.pop();
      continue;
    }
    yield;
    const { entry, isMatch } = item;
    const names = entry.isDirectory() ? [...level.names, entry.name] : undefined;
    const isIgnoredHere = isIgnored(level.rules, entry.name, names !== undefined);
    const mayEnter = names && (!isIgnoredHere || glob.namesFolder(names));
    if (isIgnoredHere && !mayEnter && !(names && glob.endsInFolder(level.names, entry.name))) continue;
    const path = level.base + entry.name + (names ? "/" : "");
    const isInIgnored = isIgnoredHere || level.isIgnored;
    if (isMatch && !visit(path, { entry, isIgnored: isInIgnored })) break;
    if (!mayEnter || !glob.mayMatchIn(names)) continue;
    const rules = isIgnoredHere ? { ...level.rules, folders: [], files: [] } : level.rules;
    levels.push(yield* enter(root, glob, { base: path, names, rules, isIgnored: isInIgnored }, unreadable));
  }
  return unreadable;
}

/** Whether there is an ignored folder below `root` that the glob names. */
export function* namesIgnoredFolder(root: string, glob: Glob): Steps<boolean> {
  if (!glob.mayNameFolderIn([])) return false;
  let isFound = false;
  const folders: Glob = {
    ...glob,
    matches: (above, name, isFolder) => isFolder === true && glob.namesFolder([...above, name]),
    mayMatchIn: glob.mayNameFolderIn,
  };
  yield* walk(root, folders, (_, { isIgnored }) => {
    isFound = isIgnored;
    return !isFound;
  });
  return isFound;
}
