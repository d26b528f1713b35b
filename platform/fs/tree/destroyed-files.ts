import { join } from "node:path";
import type { TreeChange, TreeNode } from "../../../guest-types/files/tree-change.js";

/** The paths of a tree's files and symlinks. */
export function filesOf(root: string, nodes: readonly TreeNode[]): string[] {
  return nodes.filter(({ type }) => type !== "directory").map(({ name }) => join(root, name));
}

/** The files whose content a change removes or replaces. */
export function destroyedFiles({ path, to, source, replaced }: TreeChange): string[] {
  return to === undefined ? filesOf(path, source) : filesOf(to, replaced);
}
