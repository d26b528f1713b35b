// A handler announces a change before making it. This turns the change into its journal entry and its content rows.
import type { AnnouncedTree, FileChange } from "../../guest-types/built-in.js";
import { cancellation, FabricError } from "../../guest-types/errors.js";
import { KiB } from "../../guest-types/limits.js";
import { LISTED_FILES } from "../../guest-types/run-control.js";
import { isAtOrBelow } from "../../platform/fs/paths.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import type { Call } from "../model/call.js";
import { type AnnouncedChange, changedPaths, type StoredTree, treeContentName } from "./records.js";
import { type RunRows, SLICE_BYTES } from "./run-rows.js";

/** Inserting a row takes about as long as writing this much content. */
const ROW_BYTES = 2 * KiB;

type Content = Parameters<RunRows["addContent"]>;

export interface Announcement {
  call: Call;
  entry: AnnouncedChange;
  /** The rows that are not in the journal yet. */
  contents: Content[];
  /** The change destroys data, so the journal must be synced first. */
  needsSync: boolean;
  onRecorded?(): void;
}

interface ChangeSource {
  call: Call;
  key: number;
  result: unknown;
}

/** Stores content in separate transactions, and returns the last batch, which shares a commit with the entries. */
export function* storeAllButLast(rows: RunRows, contents: Iterable<Content>): Steps<Content[]> {
  let batch: Content[] = [];
  let bytes = 0;
  for (const content of contents) {
    if (bytes >= SLICE_BYTES) {
      const full = batch;
      batch = [];
      bytes = 0;
      yield rows.write(() => {
        for (const row of full) rows.addContent(...row);
      });
    }
    batch.push(content);
    bytes += ROW_BYTES + content[2].length;
  }
  return batch;
}

export function slicesOf(name: string, bytes: Uint8Array | undefined): Content[] {
  const slices: Content[] = [];
  for (let at = 0; bytes && at < bytes.length; at += SLICE_BYTES)
    slices.push([name, at, bytes.subarray(at, at + SLICE_BYTES)]);
  return slices;
}

export function firstFilesOf(change: Parameters<typeof changedPaths>[0]): string[] {
  const files: string[] = [];
  for (const path of changedPaths(change)) if (files.push(path) > LISTED_FILES) break;
  return files;
}

function announceWrite({ call, key, result }: ChangeSource, change: FileChange): Announcement {
  const { before, after, shared, linkId, onRecorded } = change;
  const changedBytes = shared ? after.subarray(shared[0], after.length - shared[1]) : after;
  const contents = [...slicesOf(`${key}.before`, before), ...slicesOf(`${key}.after`, changedBytes)];
  // The file system replaces lone surrogates, so the journal records the names that it will use.
  const path = change.path.toWellFormed();
  const createsFolder = change.createsFolder?.toWellFormed();
  const existed = before !== undefined;
  const entry = { key, call: call.index, path, existed, linkId, createsFolder, shared, result };
  return { call, entry, contents, needsSync: existed, onRecorded };
}

function* treeContents({ call, key }: ChangeSource, change: AnnouncedTree): Generator<Content> {
  for (const side of ["source", "replaced"] as const) {
    for (const node of change[side]) {
      let at = 0;
      for (const chunk of node.type === "file" ? change.content(side, node) : []) {
        if (call.aborted) throw cancellation();
        yield [treeContentName(key, side, node.name), at, chunk];
        at += chunk.length;
      }
    }
  }
}

function* announceTree(rows: RunRows, source: ChangeSource, change: AnnouncedTree): Steps<Announcement> {
  const { call, key, result } = source;
  const { content, isMade, ...tree } = change;
  // Even reading the database's files is harmful: closing one drops this process's locks on it.
  const { file } = rows.journal;
  const journalRoot = [tree.path, tree.to].find(
    (root) => root && (isAtOrBelow(file, root) || root.startsWith(`${file}-`)),
  );
  if (journalRoot) throw new FabricError("EBUSY", `${journalRoot} is or holds the journal, which is in use.`);
  const contents = yield* storeAllButLast(rows, treeContents(source, change));
  const stored: StoredTree = {
    ...tree,
    key,
    call: call.index,
    writes: call.footprint.writes ?? [],
    firstFiles: firstFilesOf(tree),
    result,
  };
  const entry = yield* rows.spillLargeFields(stored, "source", "replaced");
  return { call, entry, contents, needsSync: tree.kind !== "copy" || tree.replaced.length > 0 };
}

export function* announce(
  rows: RunRows,
  source: ChangeSource,
  change: FileChange | AnnouncedTree,
): Steps<Announcement> {
  return "kind" in change ? yield* announceTree(rows, source, change) : announceWrite(source, change);
}
