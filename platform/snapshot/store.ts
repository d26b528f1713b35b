// Keeps a workspace's snapshots in two files that only grow: `<generation>.list` has each entry that differs from the
// snapshot before, and `<generation>.pack` has the contents that the repository lacks. A snapshot is a length of the list.
import { appendFileSync, closeSync, openSync, readSync, rmSync } from "node:fs";
import { appendFile, readFile } from "node:fs/promises";
import { join } from "node:path";
import { LIMITS, MiB } from "../../guest-types/limits.js";
import { namesOrEmpty } from "../fs/folder-entries.js";
import { SMALL_FILE_BYTES, withFile } from "../fs/small-file.js";
import { tryLstat } from "../fs/stats.js";
import { each, type Steps } from "../scheduler/steps.js";
import { tryOr } from "../try-or.js";
import { blobIdOf, contentOf, MAX_FILE_BYTES } from "./content.js";
import { ignoredPaths, indexedBlobs, readBlobs } from "./git.js";
import { type Entry, INDEX, type Tree, Walk } from "./walk.js";

const MAX_IGNORED_FILE_BYTES = MiB;
/** One snapshot reads at most this much. The next one goes on with the files that are left. */
const MAX_READ_BYTES = 512 * MiB;
/** A generation ends when its files hold this much more than twice what the latest snapshot needs. */
const SPARE_PACK_BYTES = 16 * MiB;
const SPARE_ROWS = 2000;
const ROWS_PER_LINE = 500;

export interface SnapshotId {
  generation: number;
  length: number;
}

export interface TreeSnapshot extends SnapshotId {
  tree: Tree;
  /** How many rows of the list led to it. */
  rows: number;
}

/** A row that is only a name removes that entry. */
type Row = Entry | string;

const packedBytes = ({ offset, state }: Entry): number => (offset === undefined ? 0 : (state?.size ?? 0));
const isBorrowed = ({ hash, offset }: Entry): boolean => hash !== undefined && offset === undefined;

/** The caller must hold a lock on `folder` for `take` and `removeUnused`. */
export class SnapshotStore {
  #latest: TreeSnapshot | undefined;

  constructor(
    readonly folder: string,
    readonly places: { workspace: string; home: string },
  ) {}

  *take(): Steps<TreeSnapshot> {
    // Git works while the list is read.
    const ignoring = ignoredPaths(this.places.workspace, "");
    ignoring.catch(() => {});
    const [last, known, packed] = yield* this.#continued();
    const walk = new Walk(this.places, known, false);
    yield ignoring.then((names) => walk.ignored.set("", names));
    yield* walk.run();
    const { tree, changed } = walk;
    yield* this.#keepContents(walk, known, last.generation, LIMITS.treeBytes - packed);
    const rows: Row[] = known === last.tree ? changed.map((name) => tree.get(name) ?? name) : [...tree.values()];
    const list = this.#file(last.generation, "list");
    for (let at = 0; at < rows.length; at += ROWS_PER_LINE)
      yield appendFileSync(list, `${JSON.stringify(rows.slice(at, at + ROWS_PER_LINE))}\n`, { mode: 0o600 });
    this.#latest = { generation: last.generation, length: sizeOf(list), tree, rows: last.rows + rows.length };
    return this.#latest;
  }

  *load({ generation, length }: SnapshotId): Steps<TreeSnapshot> {
    let bytes = Buffer.alloc(0);
    yield readFile(this.#file(generation, "list")).then((read) => (bytes = read));
    const snapshot: TreeSnapshot = { generation, length, tree: new Map(), rows: 0 };
    for (let at = 0; at < length; ) {
      const end = bytes.indexOf("\n", at);
      // A line that was cut off fails to parse.
      for (const row of JSON.parse(bytes.toString("utf8", at, Math.max(at, end))) as Row[]) {
        if (typeof row === "string") snapshot.tree.delete(row);
        else snapshot.tree.set(row.name, row);
        snapshot.rows++;
      }
      at = end + 1;
      yield;
    }
    return snapshot;
  }

  /** Gives these entries' contents by hash. One that is gone or damaged is left out. */
  *contents({ generation }: SnapshotId, entries: readonly Entry[]): Steps<Map<string, Buffer>> {
    let borrowed = new Map<string, Buffer>();
    const ids = entries.filter(isBorrowed).map(({ hash }) => hash as string);
    yield readBlobs(this.places.workspace, ids).then(
      (blobs) => (borrowed = blobs),
      () => {},
    );
    const found = new Map<string, Buffer>();
    for (const entry of entries) {
      if (!entry.hash) continue;
      const bytes = borrowed.get(entry.hash) ?? Buffer.alloc(packedBytes(entry));
      const read = (fd: number): number => readSync(fd, bytes, { position: entry.offset });
      if (entry.offset !== undefined) tryOr(() => withFile(this.#file(generation, "pack"), "r", read), 0);
      if ((yield* blobIdOf(bytes)) === entry.hash) found.set(entry.hash, bytes);
    }
    return found;
  }

  removeUnused(inUse: readonly number[]): void {
    for (const generation of this.#generations().filter((one) => !inUse.includes(one)))
      for (const type of ["pack", "list"] as const) rmSync(this.#file(generation, type), { force: true });
  }

  #file(generation: number, type: "list" | "pack"): string {
    return join(this.folder, `${generation}.${type}`);
  }

  #generations(): number[] {
    return namesOrEmpty(this.folder).flatMap((name) => (/^\d+\.(?:list|pack)$/.test(name) ? parseInt(name, 10) : []));
  }

  /** Gives the snapshot that the next one is appended to, the entries that it may reuse, and their bytes in the pack. */
  *#continued(): Steps<[last: TreeSnapshot, known: Tree, packed: number]> {
    const generation = Math.max(0, ...this.#generations());
    const length = sizeOf(this.#file(generation, "list"));
    const fresh = { generation: Math.max(Date.now(), generation + 1), length: 0, tree: new Map(), rows: 0 };
    let last = this.#latest;
    try {
      if (last?.generation !== generation || last.length !== length) last = yield* this.load({ generation, length });
    } catch {
      return [fresh, new Map(), 0];
    }
    let needed = 0;
    yield* each(last.tree.values(), (entry) => (needed += packedBytes(entry)));
    const packSize = sizeOf(this.#file(generation, "pack"));
    const isCompact = packSize <= 2 * needed + SPARE_PACK_BYTES && last.rows <= 2 * last.tree.size + SPARE_ROWS;
    if (isCompact && packSize >= needed) return [last, last.tree, needed];
    const borrowed: Tree = new Map();
    yield* each(last.tree, ([name, entry]) => isBorrowed(entry) && borrowed.set(name, entry));
    return [fresh, borrowed, 0];
  }

  /** Gives each changed file its hash, and copies it unless the index has that content. `room` limits the copies. */
  *#keepContents({ tree, changed, ignored }: Walk, known: Tree, generation: number, room: number): Steps {
    let indexed = new Set<string>();
    // Copying a few files takes less time than listing the index.
    const dueBytes = changed.reduce((sum, name) => sum + (tree.get(name)?.state?.size ?? 0), 0);
    if (changed.includes(INDEX) || dueBytes > MiB) {
      yield indexedBlobs(this.places.workspace).then((ids) => (indexed = ids));
      // Git may prune a blob that has left the index.
      yield* each(
        tree.values(),
        (entry) => isBorrowed(entry) && !indexed.has(entry.hash as string) && changed.push(entry.name),
      );
    }
    let readable = MAX_READ_BYTES;
    const pack = this.#file(generation, "pack");
    const fd = openSync(pack, "a", 0o600);
    try {
      let end = sizeOf(pack);
      for (const name of changed) {
        const found = tree.get(name);
        if (found?.state?.type !== "file") continue;
        const entry: Entry = { ...found, hash: undefined };
        const { size } = found.state;
        tree.set(name, entry);
        const isIgnored = size > MAX_IGNORED_FILE_BYTES && [...ignored.values()].some((names) => names.has(name));
        if (isIgnored || size > MAX_FILE_BYTES) continue;
        readable -= size;
        const bytes = readable < 0 ? undefined : yield* contentOf(join(this.places.workspace, name), entry);
        const hash = bytes && (yield* blobIdOf(bytes));
        if (!bytes || !hash) entry.isRacy = true;
        else if (indexed.has(hash)) entry.hash = hash;
        else if (size <= room) {
          room -= size;
          const old = known.get(name);
          Object.assign(entry, { hash, offset: (old?.hash === hash ? old.offset : undefined) ?? end });
          if (entry.offset !== end) continue;
          end += size;
          yield size > SMALL_FILE_BYTES ? appendFile(pack, bytes) : appendFileSync(fd, bytes);
        }
      }
    } finally {
      closeSync(fd);
    }
  }
}

function sizeOf(file: string): number {
  return tryLstat(file)?.size ?? 0;
}
