import type { Footprint } from "../../../guest-types/action.js";
import { covers, fileResource, treeResource } from "../../../guest-types/resources.js";

/** A child's worktree is authorized as the checkout that it copies, so the same rules apply to both. */
export class PathAliases {
  readonly #origins = new Map<string, string>();

  add(worktree: string, origin: string): void {
    this.#origins.set(worktree, origin);
  }

  worktreeOf(path: string): string | undefined {
    return [...this.#origins.keys()].find((worktree) => covers(treeResource(worktree), fileResource(path)));
  }

  original(resource: string): string {
    for (const [worktree, origin] of this.#origins) {
      if (covers(treeResource(worktree), resource))
        return this.original(fileResource(origin) + resource.slice(fileResource(worktree).length));
    }
    return resource;
  }

  unaliased(footprint: Footprint): Footprint {
    if (this.#origins.size === 0) return footprint;
    const original = (resource: string): string => this.original(resource);
    return { ...footprint, reads: footprint.reads?.map(original), writes: footprint.writes?.map(original) };
  }
}
