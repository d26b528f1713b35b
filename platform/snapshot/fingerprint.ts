// Identifies a workspace's state: HEAD, the index, and every file that Git does not ignore.
import { createHash } from "node:crypto";
import { join } from "node:path";
import { versionOnDisk } from "../fs/file-version.js";
import { repositoryOf } from "../fs/git-folders.js";
import { type Steps, sorted } from "../scheduler/steps.js";
import { ignoredPaths, repositoryDigest } from "./git.js";
import { type Entry, INDEX, type Tree, Walk } from "./walk.js";

export const REPOSITORY = "Git's HEAD or index";

export interface Fingerprint {
  digest: string;
  /** Each file's mode and content hash, by its name. */
  versions: Map<string, string>;
  tree: Tree;
  ignored: Set<string>;
}

/** Takes one workspace's fingerprints. A file is read again only if its size or times have changed. */
export class Fingerprinter {
  readonly #versions = new WeakMap<Entry, string>();
  #tree: Tree = new Map();
  #repository: { entries: unknown[]; digest: string } | undefined;

  constructor(private readonly places: { workspace: string; home: string }) {}

  /** With `earlier`, the folders that it covers are covered again, whatever the rules of `.gitignore` now say. */
  *take(earlier?: Fingerprint): Steps<Fingerprint> {
    const { workspace } = this.places;
    const isRepository = repositoryOf(workspace) !== undefined;
    const walk = new Walk(this.places, earlier?.tree ?? this.#tree, earlier !== undefined);
    walk.ignored.set("", new Set());
    if (isRepository) yield ignoredPaths(workspace, "").then((names) => walk.ignored.set("", names));
    const { tree } = yield* walk.run();
    const ignored = new Set([...walk.ignored.values()].flatMap((names) => [...names]));
    const versions = new Map([[REPOSITORY, isRepository ? yield* this.#repositoryVersion(tree) : ""]]);
    const hasher = createHash("sha256").update(`${versions.get(REPOSITORY)}`);
    for (const name of yield* sorted([...tree.keys()], (a, b) => (a < b ? -1 : 1))) {
      const entry = tree.get(name) as Entry;
      if (!entry.state || entry.state.type === "directory" || ignored.has(name)) continue;
      if (!this.#versions.has(entry)) {
        const { hash, stamp } = yield* versionOnDisk(join(workspace, name));
        this.#versions.set(entry, `${entry.state.mode} ${hash ?? stamp}`);
      }
      versions.set(name, this.#versions.get(entry) as string);
      yield hasher.update(`\0${name}\0${versions.get(name)}`);
    }
    this.#tree = tree;
    return { digest: `sha256:${hasher.digest("hex")}`, versions, tree, ignored };
  }

  *#repositoryVersion(tree: Tree): Steps<string> {
    const entries = [tree.get(".git"), tree.get(INDEX)];
    let known = this.#repository;
    if (!known?.entries.every((entry, at) => entry === entries[at]))
      yield repositoryDigest(this.places.workspace).then((digest) => (known = { entries, digest }));
    this.#repository = known;
    return known?.digest as string;
  }
}

/** The names that differ. A file that either side ignores is left out, since a change to `.gitignore` does not change it. */
export function differences(a: Fingerprint, b: Fingerprint): string[] {
  const isChanged = (name: string): boolean =>
    a.versions.get(name) !== b.versions.get(name) && !a.ignored.has(name) && !b.ignored.has(name);
  return [...new Set([...a.versions.keys(), ...b.versions.keys()])].filter(isChanged);
}
