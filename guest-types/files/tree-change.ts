// A move, copy or removal, as the `pi` provider announces it and the journal stores it.

/** Extended attributes by name, with their values in base64. */
export type Attributes = Record<string, string>;

/** What is at a path. A symlink is never followed. */
export interface PathState {
  type: "file" | "directory" | "symlink";
  /** The permission bits. */
  mode: number;
  uid: number;
  gid: number;
  /** The bytes of a file; 0 for the other types. */
  size: number;
  /** The text of a symlink. */
  target?: string;
  /** The extended attributes, if there are any. */
  attributes?: Attributes;
  /** For a file: what all hard links to it have in common, and whether it has others. */
  linkId?: string;
  hasOtherLinks?: true;
}

export interface TreeNode extends PathState {
  /** The path from the tree's root, which itself has the name "". */
  name: string;
}

/** Paths are real up to their last component. In each list a folder comes before its contents. */
export interface TreeChange {
  kind: "move" | "copy" | "remove";
  /** The source, or what is removed. */
  path: string;
  /** The target of a move or copy. */
  to?: string;
  /** All that is at `path`. */
  source: TreeNode[];
  /** All that is at `to` before the change. */
  replaced: TreeNode[];
  /** The outermost folder that is created to hold `to`. */
  createsFolder?: string;
}

/** One of the two lists of a change. */
export type TreeSide = "source" | "replaced";
