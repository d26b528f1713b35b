import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, normalize } from "node:path";
import type { Footprint } from "../../../guest-types/action.js";
import type { OutsideKind } from "../../../guest-types/files/disclosure.js";
import { covers, fileResource, pathOfResource, treeResource } from "../../../guest-types/resources.js";
import { namesOrEmpty } from "../../../platform/fs/folder-entries.js";
import { realLocation } from "../../../platform/fs/paths.js";
import { isProtectedName } from "../../../platform/fs/protected-names.js";
import { isSecretFile } from "../../../platform/fs/secret-files.js";
import { tryOr } from "../../../platform/try-or.js";
import { credentialsFolder, FOREIGN_OUTPUTS, type Home } from "../../config/home.js";
import { ProtectedPaths } from "./protected-paths.js";

export interface OutsideAccess {
  kind: OutsideKind;
  resource: string;
  access: "read" | "write";
  /** What a `session` answer covers. */
  area: string;
  why: string;
}

type Reason = Pick<OutsideAccess, "kind"> & Partial<Pick<OutsideAccess, "why">>;

const REASONS: Record<OutsideKind, string> = {
  beyond: "is outside the workspace",
  "other-workspace": "belongs to another workspace",
  "fabric-home": "is in Fabric's home",
  dotfile: "is among the dot-files of the user's home",
  authority: "grants authority",
  secret: "may hold secrets",
};

export function outsideAccess(resource: string, access: OutsideAccess["access"], { kind, why }: Reason): OutsideAccess {
  const isFile = pathOfResource(resource) !== undefined && !resource.endsWith("*");
  const area = isFile && kind !== "secret" ? resource.replace(/[^/]*$/, "*") : resource;
  return { kind, resource, access, area, why: why ?? REASONS[kind] };
}

/** A real path has the disk's own case only as far as it exists, and a protected place may not exist yet. */
function coversInAnyCase(pattern: string, resource: string): boolean {
  if (process.platform !== "win32" && process.platform !== "darwin") return covers(pattern, resource);
  return covers(pattern.normalize().toLowerCase(), resource.normalize().toLowerCase());
}

interface BoundaryOptions {
  /** The boundary is for calls in the journal, whose files may be gone by now. */
  isRecorded?: boolean;
  /** Further protected files and folders, such as a parent folder's config. */
  moreProtectedPaths?(): string[];
  /** The real paths of files that are as closed as the folder of tokens. */
  credentialFiles?(): string[];
}

/** Tells which of a call's resources lie beyond what the workspace's own modes cover. */
export class WorkspaceBoundary {
  readonly #workspace: string;
  readonly #home: string;
  readonly #outputs: string;
  readonly #credentials: string;
  /** Set if the workspace is the user's home or above it. */
  readonly #userHome: string | undefined;
  readonly #protectedPaths: ProtectedPaths;

  constructor(
    readonly home: Pick<Home, "path" | "workspace" | "outputs" | "ownOutputs">,
    private readonly options: BoundaryOptions = {},
  ) {
    this.#workspace = treeResource(home.workspace);
    this.#home = treeResource(home.path);
    this.#outputs = treeResource(home.outputs);
    this.#credentials = treeResource(credentialsFolder(home.path));
    this.#userHome = [tryOr(() => realLocation(homedir()), homedir())].find((path) =>
      covers(this.#workspace, fileResource(path)),
    );
    this.#protectedPaths = new ProtectedPaths(home.workspace, home.path, options.moreProtectedPaths);
  }

  /** Other Fabrics' output may hold what this one's scope does not grant. */
  isOwnOutput(resource: string): boolean {
    return this.home.ownOutputs.has(normalize(pathOfResource(resource) ?? ""));
  }

  /** The id of the run that saved a file of this workspace's outputs. */
  runOfOutput(resource: string): string | undefined {
    return covers(this.#outputs, resource) ? /^(\w+)-\w+\.txt$/.exec(basename(resource))?.[1] : undefined;
  }

  outsideAccessesOf({ reads = [], writes = [], outside = [], secrets = [], metadataOnly }: Footprint): OutsideAccess[] {
    const accesses = outside.map((resource) => outsideAccess(resource, "read", { kind: "other-workspace" }));
    const check = (
      resource: string,
      access: OutsideAccess["access"],
      reasonFor: (path: string) => Reason | undefined,
    ) => {
      const path = pathOfResource(resource);
      const reason = path === undefined ? undefined : reasonFor(path);
      if (reason) accesses.push(outsideAccess(resource, access, reason));
    };
    for (const resource of reads) {
      // A call that reads a tree and writes, as a copy does, takes all of the tree. A search leaves out what it must.
      const isWhole = writes.length > 0 && resource.endsWith("/**");
      if (covers(this.#outputs, resource) && !isWhole) continue;
      check(resource, "read", (path) => {
        if (!metadataOnly && (secrets.includes(resource) || this.#isSecret(resource, path))) return { kind: "secret" };
        return this.#locationReason(resource) ?? (isWhole ? this.#copyReason(resource, path) : undefined);
      });
    }
    const trees = new Set(writes);
    for (const resource of writes)
      check(resource, "write", (path) => this.#writeReason(resource, path, trees.has(`${resource}/**`)));
    return accesses;
  }

  /** Whether a call names something in the folder of tokens, or copies, moves or removes a tree that holds it. */
  reachesCredentials({ reads = [], writes = [] }: Footprint): boolean {
    const tree = this.#credentials;
    const resources = [...reads, ...writes];
    if (resources.some((resource) => covers(tree, resource))) return true;
    const holdsThem = (resource: string): boolean => resource.endsWith("/**") && covers(resource, tree);
    return writes.length > 0 && resources.some(holdsThem) && existsSync(credentialsFolder(this.home.path));
  }

  /** Whether a call names a file that the config lists as a credential, or writes and covers one. */
  reachesCredentialFile({ reads = [], writes = [] }: Footprint): boolean {
    return (this.options.credentialFiles?.() ?? [])
      .map(fileResource)
      .some((file) =>
        [...reads, ...writes].some((resource) => resource === file || (writes.length > 0 && covers(resource, file))),
      );
  }

  /** Gives only the writes to protected files, in the workspace or beyond it. */
  protectedWritesOf({ writes }: Footprint): OutsideAccess[] {
    return this.outsideAccessesOf({ writes }).filter(({ kind }) => kind !== "beyond");
  }

  /** Whether a folder is in Fabric's home, and is neither in the workspace, a worktree nor this workspace's outputs. */
  isClosedToSearch(folder: string): boolean {
    const resource = fileResource(folder);
    const { path, outputs } = this.home;
    const open = [outputs, outputs + FOREIGN_OUTPUTS, join(path, "worktrees")].map(treeResource);
    return this.#isInFabricHome(resource) && !open.some((tree) => covers(tree, resource));
  }

  /** The places below a folder that need approval whatever their names are. */
  placesBelow(root: string): { closed: string[]; guarded: string[] } {
    const isBelow = (path: string): boolean => covers(treeResource(root), fileResource(path));
    const closed = [this.home.path].filter(isBelow);
    const listed = (folder: string | undefined): string[] =>
      folder !== undefined && isBelow(folder) ? namesOrEmpty(folder).map((name) => join(folder, name)) : [];
    const dotfiles = listed(this.#userHome).filter((path) => basename(path)[0] === "." && !closed.includes(path));
    const guarded = [...dotfiles, ...(closed.length > 0 ? [] : listed(this.home.outputs))].sort();
    return { closed: [...closed, ...(this.options.credentialFiles?.() ?? []).filter(isBelow)], guarded };
  }

  #isSecret(resource: string, path: string): boolean {
    if (resource.endsWith("/*") || resource.endsWith("/**")) return false;
    return (
      isSecretFile(path, this.options.isRecorded ?? false) ||
      this.#protectedPaths.secretsNear(dirname(path)).includes(resource)
    );
  }

  /** A workspace may itself lie in the home, as a child's worktree does. */
  #isInFabricHome(resource: string): boolean {
    return covers(this.#home, resource) && (!covers(this.#workspace, resource) || covers(this.#workspace, this.#home));
  }

  #locationReason(resource: string): Reason | undefined {
    const isInside = covers(this.#workspace, resource);
    if (this.#isInFabricHome(resource)) return { kind: "fabric-home", why: isInside ? undefined : REASONS.beyond };
    if (!isInside) return { kind: "beyond" };
    const isDotfile = this.#userHome && resource.startsWith(treeResource(this.#userHome).replace(/\*\*$/, "."));
    return isDotfile ? { kind: "dotfile" } : undefined;
  }

  #copyReason(tree: string, path: string): Reason | undefined {
    const holdsSecret = this.#protectedPaths.secretsNear(path).some((secret) => covers(tree, secret));
    return holdsSecret ? { kind: "secret" } : this.#containerReason(tree);
  }

  #containerReason(tree: string): Reason | undefined {
    if (covers(tree, this.#home)) return { kind: "fabric-home", why: "holds Fabric's home" };
    const holdsDotfiles = this.#userHome && covers(tree, fileResource(this.#userHome));
    return holdsDotfiles ? { kind: "dotfile", why: "holds the dot-files of the user's home" } : undefined;
  }

  /** A folder that is listed both as an entry and as a tree (`isWhole`) is itself moved, replaced or removed. */
  #writeReason(resource: string, path: string, isWhole: boolean): Reason | undefined {
    const reason = this.#locationReason(resource);
    if (reason && reason.kind !== "beyond") return reason;
    const names = (reason ? resource : resource.slice(this.#workspace.length - 2)).split("/");
    const places = this.#protectedPaths.protectedNear(path);
    if (names.some(isProtectedName) || places.some((place) => coversInAnyCase(place, resource)))
      return { kind: "authority", why: reason && REASONS.beyond };
    const tree = `${resource}/**`;
    if (isWhole && tree === this.#workspace) return { kind: "authority", why: "is the workspace itself" };
    const holding = isWhole ? this.#containerReason(tree) : undefined;
    // This holds for a single entry too, since a symlink that is moved there decides where the paths below it lead.
    const holdsProtected = tree !== this.#workspace && places.some((place) => coversInAnyCase(tree, place));
    const holdsWorkspace = isWhole && covers(tree, this.#workspace);
    if (reason)
      return holding || holdsProtected || holdsWorkspace ? { kind: "authority", why: REASONS.beyond } : reason;
    return holding ?? (holdsProtected ? { kind: "authority", why: "holds what grants authority" } : undefined);
  }
}
