import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { basename, dirname, join, normalize, resolve } from "node:path";
import type { Footprint } from "../../guest-types/action.js";
import { isProtectedName, PROTECTED_NAMES } from "../../guest-types/protected-names.js";
import { covers, fileResource, pathOfResource, treeResource } from "../../guest-types/resources.js";
import { realLocation } from "../../providers/pi/paths.js";
import type { Home } from "../home.js";

const MAX_LINKS = 40;

export interface Excursion {
  resource: string;
  access: "read" | "write";
  /** What a `session` answer goes on to cover. */
  area: string;
  why: string;
}

/** Tells which of a call's resources lie beyond what the workspace's own modes cover. */
export class Boundary {
  readonly #workspace: string;
  readonly #home: string;
  readonly #outputs: string;
  readonly #authorityPlaces: string[];
  #linked: string[] | undefined;

  /** `morePlaces` gives further files and folders that grant authority, such as a parent folder's config. */
  constructor(
    private readonly home: Home,
    private readonly morePlaces: () => string[],
  ) {
    this.#workspace = treeResource(home.workspace);
    this.#home = treeResource(home.path);
    this.#outputs = treeResource(home.outputs);
    const inWorkspace = [...PROTECTED_NAMES, ".git/hooks"].map((name) => join(home.workspace, name));
    this.#authorityPlaces = [...inWorkspace, home.path];
  }

  /** Other Fabrics' output may hold what this one's scope does not grant. */
  isOwnOutput(resource: string): boolean {
    return this.home.ownOutputs.has(normalize(pathOfResource(resource) ?? ""));
  }

  excursionsOf({ reads = [], writes = [], outside = [] }: Footprint): Excursion[] {
    const excursions: Excursion[] = outside.map((resource) => ({
      resource,
      access: "read",
      area: resource,
      why: "belongs to another workspace",
    }));
    const trees = new Set(writes);
    const check = (resource: string, access: Excursion["access"]): void => {
      if (pathOfResource(resource) === undefined) return;
      // A folder that is listed both as an entry and as a tree is itself moved, replaced or removed.
      const isWhole = access === "write" && trees.has(`${resource}/**`);
      const why = this.#objection(resource, access) ?? (isWhole ? this.#objectionToWhole(`${resource}/**`) : undefined);
      if (why)
        excursions.push({
          resource,
          access,
          why,
          area: resource.endsWith("*") ? resource : resource.replace(/[^/]*$/, "*"),
        });
    };
    for (const resource of reads) if (!covers(this.#outputs, resource)) check(resource, "read");
    for (const resource of writes) check(resource, "write");
    return excursions;
  }

  /** Only those excursions that write to what grants authority, in the workspace or beyond it. */
  authorityWritesOf({ writes = [] }: Footprint): Excursion[] {
    if (writes.length === 0) return [];
    const places = [this.#home, ...this.#placesBeyond.map(treeResource), ...this.#linkedResources];
    const trees = new Set(writes);
    return this.excursionsOf({ writes }).flatMap((excursion) => {
      const { resource } = excursion;
      if (covers(this.#workspace, resource)) return excursion;
      const tree = `${resource}/**`;
      const isGuarded =
        resource.split("/").some(isProtectedName) ||
        places.some((place) => covers(place, resource)) ||
        (trees.has(tree) && [...places, this.#workspace].some((place) => covers(tree, place)));
      return isGuarded ? { ...excursion, why: "grants authority" } : [];
    });
  }

  get #placesBeyond(): string[] {
    return this.morePlaces().filter((place) => !this.#authorityPlaces.includes(place));
  }

  #objection(resource: string, access: Excursion["access"]): string | undefined {
    if (!covers(this.#workspace, resource)) return "is outside the workspace";
    // A workspace may itself lie in the home, as a child's worktree does.
    if (covers(this.#home, resource) && covers(this.#workspace, this.#home)) return "is in Fabric's home";
    return access === "write" && this.#grantsAuthority(resource) ? "grants authority" : undefined;
  }

  #objectionToWhole(tree: string): string | undefined {
    if (tree === this.#workspace) return "is the workspace itself";
    if (covers(tree, this.#home)) return "holds Fabric's home";
    return this.#linkedResources.some((linked) => covers(tree, linked)) ? "holds what grants authority" : undefined;
  }

  #grantsAuthority(resource: string): boolean {
    const names = resource.slice(this.#workspace.length - 2).split("/");
    // A workspace that lies in such a place is not itself protected by it.
    const places = this.#placesBeyond.map(treeResource).filter((place) => !covers(place, this.#workspace));
    return (
      names.some(isProtectedName) || [...places, ...this.#linkedResources].some((place) => covers(place, resource))
    );
  }

  get #linkedResources(): string[] {
    if (!this.#linked) {
      // Calls that arrive together share one look at the disk. Any later call may follow a command that made a link.
      this.#linked = [...this.#authorityPlaces, ...this.#placesBeyond].flatMap(linkedResources);
      queueMicrotask(() => (this.#linked = undefined));
    }
    return this.#linked;
  }
}

function attempt<T>(find: () => T[]): T[] {
  try {
    return find();
  } catch {
    return [];
  }
}

/** Every symlink that resolving a path follows. To replace one of them is to choose where the path leads. */
function linksOnTheWay(path: string, found: string[] = []): string[] {
  if (path === dirname(path) || found.length > MAX_LINKS) return found;
  linksOnTheWay(dirname(path), found);
  const entry = join(realLocation(dirname(path)), basename(path));
  if (found.includes(entry) || !lstatSync(entry, { throwIfNoEntry: false })?.isSymbolicLink()) return found;
  found.push(entry);
  return linksOnTheWay(resolve(dirname(entry), readlinkSync(entry)), found);
}

/** Where a path leads if it is a link, and where the links directly in it lead, as when hooks are kept in the repository. */
function linkedResources(path: string): string[] {
  const [stats] = attempt(() => [lstatSync(path, { throwIfNoEntry: false })]);
  if (!stats) return [];
  const inside = attempt(() => readdirSync(path, { withFileTypes: true })).filter((entry) => entry.isSymbolicLink());
  const links = [...(stats.isSymbolicLink() ? [path] : []), ...inside.map(({ name }) => join(path, name))];
  return links.flatMap((link) =>
    attempt(() => [treeResource(realLocation(link)), ...linksOnTheWay(link).map(fileResource)]),
  );
}
