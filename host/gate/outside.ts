import { lstatSync, readdirSync } from "node:fs";
import { join, normalize } from "node:path";
import type { Footprint } from "../../guest-types/action.js";
import { covers, pathOfResource, treeResource } from "../../guest-types/resources.js";
import { realLocation } from "../../providers/pi/paths.js";
import type { Home } from "../home.js";

/** Whoever can write to these can make the user's own tools run commands. */
const AUTHORITY_NAMES = [".git", ".pi", ".claude", ".fabric-exec", ".mcp.json"];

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
  #linkedTrees: string[] | undefined;

  constructor(private readonly home: Home) {
    this.#workspace = treeResource(home.workspace);
    this.#home = treeResource(home.path);
    this.#outputs = treeResource(home.outputs);
    const inWorkspace = [...AUTHORITY_NAMES, ".git/hooks"].map((name) => join(home.workspace, name));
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
    const check = (resource: string, access: Excursion["access"]): void => {
      const why = pathOfResource(resource) === undefined ? undefined : this.#objection(resource, access);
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

  #objection(resource: string, access: Excursion["access"]): string | undefined {
    if (!covers(this.#workspace, resource)) return "is outside the workspace";
    // A workspace may itself lie in the home, as a child's worktree does.
    if (covers(this.#home, resource) && covers(this.#workspace, this.#home)) return "is in Fabric's home";
    return access === "write" && this.#grantsAuthority(resource) ? "grants authority" : undefined;
  }

  #grantsAuthority(resource: string): boolean {
    const names = resource
      .slice(this.#workspace.length - 2)
      .toLowerCase()
      .split("/");
    if (AUTHORITY_NAMES.some((name) => names.includes(name))) return true;
    if (!this.#linkedTrees) {
      // Calls that arrive together share one look at the disk. Any later call may follow a command that made a link.
      this.#linkedTrees = this.#authorityPlaces.flatMap(linkTargets).map(treeResource);
      queueMicrotask(() => (this.#linkedTrees = undefined));
    }
    return this.#linkedTrees.some((tree) => covers(tree, resource));
  }
}

/** Where a path leads if it is a link, and where the links directly in it lead, as when hooks are kept in the repository. */
function linkTargets(path: string): string[] {
  const attempt = <T>(find: () => T[]): T[] => {
    try {
      return find();
    } catch {
      return [];
    }
  };
  const [stats] = attempt(() => [lstatSync(path, { throwIfNoEntry: false })]);
  if (!stats) return [];
  const inside = attempt(() => readdirSync(path, { withFileTypes: true })).filter((entry) => entry.isSymbolicLink());
  const links = [...(stats.isSymbolicLink() ? [path] : []), ...inside.map(({ name }) => join(path, name))];
  return links.flatMap((link) => attempt(() => [realLocation(link)]));
}
