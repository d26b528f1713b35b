// The paths that are protected or secret although their own names do not say so: targets of symlinks, and git's hook folders.
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { covers, fileResource, treeResource } from "../../../guest-types/resources.js";
import { cachedByFolder } from "../../../platform/fs/folder-cache.js";
import { realLocation, symlinksInPath } from "../../../platform/fs/paths.js";
import { isProtectedName, secrecyOf } from "../../../platform/fs/protected-names.js";
import { isSecretByLink } from "../../../platform/fs/secret-files.js";
import { tryLstat } from "../../../platform/fs/stats.js";
import { tryOr } from "../../../platform/try-or.js";
import { gitProtectedPathsOf } from "./git-config.js";

const HOOKS = `applypatch-msg commit-msg fsmonitor-watchman post-applypatch post-checkout post-commit post-index-change
  post-merge post-rewrite pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase prepare-commit-msg
  reference-transaction sendemail-validate`.split(/\s+/);

/** The names of a folder's symlinks, and of its protected entries. */
const namesIn = cachedByFolder((folder) => {
  const entries = readdirSync(folder, { withFileTypes: true });
  return {
    links: entries.filter((entry) => entry.isSymbolicLink()).map(({ name }) => name),
    protectedNames: entries.map(({ name }) => name).filter(isProtectedName),
  };
});

function linksIn(folder: string): string[] {
  return tryOr(() => namesIn(folder)?.links ?? [], []);
}

/** Where a path leads, and the symlinks on the way there: to replace one of those is to choose where it leads. */
function destinationOf(path: string): string[] {
  return tryOr(() => [treeResource(realLocation(path)), ...symlinksInPath(path).map(fileResource)], []);
}

/** Where a path leads if it is a link, and where the links directly in it lead, as when hooks are kept in the repository. */
function linkedResources(path: string): string[] {
  const stats = tryLstat(path);
  if (!stats || stats.isFile()) return [];
  const inside = linksIn(path).map((name) => join(path, name));
  return [...(stats.isSymbolicLink() ? [path] : []), ...inside].flatMap(destinationOf);
}

function gitResources(top: string): string[] {
  const { hookFolders, includes } = gitProtectedPathsOf(top);
  // A hook folder that holds the whole checkout would make every write ask, so only the hooks in it count.
  const hooks = hookFolders.flatMap((folder) =>
    join(top, "/").startsWith(join(folder, "/")) ? HOOKS.map((name) => join(folder, name)) : folder,
  );
  return [...hooks, ...includes].flatMap((path) => [...destinationOf(path), ...linkedResources(path)]);
}

export class ProtectedPaths {
  #found: Map<string, string[]> | undefined;

  constructor(
    private readonly workspace: string,
    private readonly home: string,
    private readonly moreProtectedPaths: () => string[] = () => [],
  ) {}

  /** The protected resources, as far as they can matter to a write of `path`. */
  protectedNear(path: string): string[] {
    const { workspace, home } = this;
    const linked = this.#cached("linked", () => {
      const names = tryOr(() => namesIn(workspace)?.protectedNames ?? [], []);
      const more = this.moreProtectedPaths();
      // A workspace that lies in such a folder is not itself protected by it.
      const trees = more.map(treeResource).filter((tree) => !covers(tree, treeResource(workspace)));
      const own = [...names, ".git/hooks"].map((name) => join(workspace, name));
      return [...trees, ...[...own, home, ...more].flatMap(linkedResources)];
    });
    return [...linked, ...this.#gitResourcesFrom(dirname(path))];
  }

  /** The files that symlinks with secret names lead to, of those links that are in `folder` or at the workspace's top. */
  secretsNear(folder: string): string[] {
    return [this.workspace, folder].flatMap((parent) =>
      this.#cached(`secrets ${parent}`, () =>
        linksIn(parent)
          .map((name) => join(parent, name))
          .filter((link) => secrecyOf(link) !== false)
          .flatMap((link) => tryOr(() => [realLocation(link)].filter((real) => isSecretByLink(link, real)), []))
          .map(fileResource),
      ),
    );
  }

  #gitResourcesFrom(folder: string): string[] {
    return this.#cached(`git ${folder}`, () => [
      ...(existsSync(join(folder, ".git")) ? gitResources(folder) : []),
      ...(folder === dirname(folder) ? [] : this.#gitResourcesFrom(dirname(folder))),
    ]);
  }

  /** Calls that arrive together share one read of the disk. Any later call may follow a command that made a link. */
  #cached(key: string, find: () => string[]): string[] {
    if (!this.#found) {
      this.#found = new Map();
      queueMicrotask(() => (this.#found = undefined));
    }
    const found = this.#found.get(key) ?? find();
    this.#found.set(key, found);
    return found;
  }
}
