// Reads the journal's changes as one kind of record: a path, with what was there before and after.
import { dirname, join } from "node:path";
import type { PathState, TreeNode, TreeSide } from "../../guest-types/files/tree-change.js";
import { differOnlyInCase } from "../../platform/fs/spellings.js";
import { concatBuffers } from "../../platform/fs/text-bytes.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import type { History } from "../journal/history.js";
import type { ObservedState, StoredChange, StoredObservation, StoredTree, StoredWrite } from "../journal/records.js";

/** What was at a path at one moment. */
export interface Snapshot {
  type: PathState["type"];
  /** The owner and mode. They are absent for a write, which changes neither, and for an implicit folder. */
  state?: PathState;
  /** The id that all hard links to a file share. A write records it only if the file has other links. */
  linkId?: string;
  /** Only a file has content. */
  content?(): Steps<Buffer>;
}

export interface PathChange {
  run: string;
  call: number;
  path: string;
  /** Undefined means that nothing was there. */
  before?: Snapshot;
  after?: Snapshot;
  /** The path is a parent folder that was created implicitly. */
  isImplicit?: boolean;
  /** Where a move took what was at the path. */
  movedTo?: string;
  /** The path is one side of a rename that changed only case, so the file system may accept either spelling. */
  isCaseRename?: boolean;
  /** The change was found by comparing a snapshot. */
  isByCommand?: boolean;
}

function* concatenate(parts: Iterable<Buffer>): Steps<Buffer> {
  const all: Buffer[] = [];
  for (const part of parts) {
    all.push(part);
    yield;
  }
  return yield* concatBuffers(all);
}

function writtenContent(history: History, run: string, write: StoredWrite, side: "before" | "after"): Steps<Buffer> {
  return concatenate(history.contentParts(run, write, side));
}

/** Returns the parent folders that a change created for its target, outermost first. */
export function createdFolders(run: string, change: StoredChange): PathChange[] {
  if ("paths" in change) return [];
  const { call, createsFolder } = change;
  const folders: PathChange[] = [];
  const target = ("kind" in change && change.to) || change.path;
  for (let path = dirname(target); createsFolder && path.length >= createsFolder.length; path = dirname(path))
    folders.unshift({ run, call, path, after: { type: "directory" }, isImplicit: true });
  return folders;
}

function* treeChanges(history: History, run: string, tree: StoredTree): Generator<PathChange> {
  const { kind, key, call, path, to } = tree;
  const snapshot = (side: TreeSide, node: TreeNode): Snapshot => ({
    type: node.type,
    state: node,
    linkId: node.linkId,
    content: node.type === "file" ? () => concatenate(history.treeContent(run, key, side, node)) : undefined,
  });
  const replaced = new Map(tree.replaced.map((node) => [node.name, node]));
  const changesOnlyCase = to !== undefined && differOnlyInCase(path, to);
  for (const node of tree.source) {
    const source = snapshot("source", node);
    const old = replaced.get(node.name);
    const target = to && join(to, node.name);
    const common = { run, call, isCaseRename: changesOnlyCase && node.name === "" };
    const arrived = kind === "copy" ? { ...source, linkId: undefined } : source;
    if (kind !== "copy") yield { ...common, path: join(path, node.name), before: source, movedTo: target };
    if (target) yield { ...common, path: target, before: old && snapshot("replaced", old), after: arrived };
  }
}

function observedChanges(history: History, run: string, { call, paths, marks }: StoredObservation): PathChange[] {
  const snapshot = (state: ObservedState | undefined): Snapshot | undefined => {
    if (!state) return undefined;
    const { type, linkId, hash, size } = state;
    return {
      type,
      state,
      linkId,
      content: hash ? () => concatenate(history.observedContent(run, hash, size)) : undefined,
    };
  };
  const common = { run, call, isByCommand: !marks };
  return paths.map((one) => ({ ...one, ...common, before: snapshot(one.before), after: snapshot(one.after) }));
}

/** Returns a change path by path, each folder before its contents, and without the folders of `createdFolders`. */
export function pathChangesOf(history: History, run: string, change: StoredChange): Iterable<PathChange> {
  if ("paths" in change) return observedChanges(history, run, change);
  if ("kind" in change) return treeChanges(history, run, change);
  const file = (side: "before" | "after"): Snapshot => ({
    type: "file",
    linkId: change.linkId,
    content: () => writtenContent(history, run, change, side),
  });
  const { call, path, existed } = change;
  return [{ run, call, path, before: existed ? file("before") : undefined, after: file("after") }];
}

/** Owners and modes are not compared. */
export function* areSame(a: Snapshot | undefined, b: Snapshot | undefined): Steps<boolean> {
  if (a?.type !== b?.type || a?.state?.target !== b?.state?.target) return false;
  return !a?.content || !b?.content || (yield* a.content()).equals(yield* b.content());
}
