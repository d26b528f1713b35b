import { isUtf8 } from "node:buffer";
import { MAX_BYTES, parentsOf, tooLarge, toText } from "./delta.js";
import type { Git } from "./git.js";

export const namesIn = (listing: string): string[] => listing.split("\0").slice(0, -1);
const isText = (bytes: string): boolean => isUtf8(Buffer.from(bytes, "latin1"));

/** `git add` is avoided, since it runs Git in a nested repository, under that repository's config. */
async function stage(git: Git, files: string[]): Promise<void> {
  const submodules = new Set<string>();
  const gone = new Set<string>();
  for (const entry of namesIn(await git(["ls-files", "-z", "--stage"])))
    (entry.startsWith("160000") ? submodules : gone).add(entry.slice(entry.indexOf("\t") + 1));
  for (const name of files) gone.delete(name);
  const update = (flags: string[], names: string[]): Promise<string> =>
    git(["update-index", ...flags, "-z", "--stdin"], { input: names.map((name) => `${name}\0`).join("") });
  await update(["--force-remove"], [...gone]);
  const own = files.filter((name) => !parentsOf(name).some((parent) => submodules.has(parent)));
  await update(["--add", "--remove", "--replace"], [...own, ...submodules]);
}

/** Compares `commit` with a tree that has exactly these files. */
export async function makePatch(
  git: Git,
  commit: string,
  files: string[],
): Promise<{ patch: string; files: string[] }> {
  await stage(git, files);
  const diff = (flags: string[], settings: string[] = []): Promise<string> =>
    git([...settings, "diff-index", "--cached", ...flags, commit, "--"]);
  let patch = await diff(["--binary", "-M"]);
  if (!isText(patch)) {
    // A file that is not UTF-8 takes the binary form. Both diffs pair the same files only if renames must be exact.
    const sections = async (settings?: string[]): Promise<string[]> =>
      (await diff(["--binary", "-M100%"], settings)).split(/(?<=\n)(?=diff --git )/);
    const [text, binary] = await Promise.all([sections(), sections(["-c", "diff.default.binary=true"])]);
    patch = text.map((section, at) => (isText(section) ? section : binary[at])).join("");
  }
  if (patch.length > MAX_BYTES) throw tooLarge("The patch");
  return { patch: toText(patch), files: namesIn(await diff(["--name-only", "-z"])).map(toText) };
}
