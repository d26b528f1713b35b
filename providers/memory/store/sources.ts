import type { Backend, EntryLocation } from "../backend.js";
import type { IndexDatabase } from "./database.js";

/** How far a source has been read. */
export interface Progress {
  offset: number;
  count: number;
  /** A hash of all entries so far. */
  chain: number;
  /** The name of the last entry. */
  leaf: string | null;
  damaged: number;
  cutTraces: number;
  isUnfinished: boolean;
  /** The latest tool calls whose results may hold a secret file's content. */
  secretCalls: string[];
  /** The source's size when it was last read. `seal` is its fingerprint at `offset`. */
  size: number;
  seal: string;
}

/** A conversation or a run, as the index knows it. */
export interface Source extends Progress {
  id: number;
  key: string;
  kind: Backend["kind"];
  /** Why the source has no entries. */
  fault?: "unreadable" | "no_header";
  session: string;
  file: string;
  cwd: string;
  /** The real path of `cwd`. */
  workspace: string;
  created: number;
  mtime: number;
  stamp: number;
  /** Whether its entries are indexed up to `stamp`. Until a request needs them, only the header is read. */
  isWhole: boolean;
  /** Whether some entry's parent is not the entry before it, so that the active branch must be marked again. */
  isBranched: boolean;
  branches: number;
  /** The distinct values of its rows' `guards`, and perhaps some of rows that are gone. */
  guards: string[];
}

/** A row of `entries`. */
export interface Row extends EntryLocation {
  id: number;
  source: number;
  position: number;
  name: string;
  parent: string | null;
  digest: number;
  chain: number;
  active: number;
  guards: string | null;
}

export const UNREAD: Progress = {
  offset: 0,
  count: 0,
  chain: 0,
  leaf: null,
  damaged: 0,
  cutTraces: 0,
  isUnfinished: false,
  secretCalls: [],
  size: 0,
  seal: "",
};

/** The table of sources, held in memory since every request compares all of it with the disk. */
export class Sources {
  readonly byKey = new Map<string, Source>();
  #dataVersion: number | undefined;

  constructor(readonly database: IndexDatabase) {}

  /** Reloads the table if another process has written to the index. */
  refresh(): void {
    const version = this.database.value("PRAGMA data_version");
    if (version === this.#dataVersion) return;
    this.byKey.clear();
    for (const { id, state } of this.database.all<{ id: number; state: string }>("SELECT id, state FROM sources")) {
      const source: Source = { ...JSON.parse(state), id };
      this.byKey.set(source.key, source);
    }
    this.#dataVersion = version;
  }

  write<Result>(work: () => Result): Result {
    try {
      return this.database.write(() => {
        this.refresh();
        return work();
      });
    } catch (error) {
      this.#dataVersion = undefined;
      throw error;
    }
  }

  add(fields: Omit<Source, "id">): Source {
    const id = this.database.insert(
      "INSERT INTO sources (key, state) VALUES (?, ?)",
      fields.key,
      JSON.stringify(fields),
    );
    const source = { ...fields, id };
    this.byKey.set(source.key, source);
    return source;
  }

  save(source: Source): void {
    this.database.run("UPDATE sources SET state = ? WHERE id = ?", JSON.stringify(source), source.id);
  }

  /** Removes a source's entries from `position` on. */
  truncate({ id, count }: Source, position: number): void {
    if (position >= count) return;
    const rows = "FROM entries WHERE source = ? AND position >= ?";
    this.database.run(`DELETE FROM words WHERE rowid IN (SELECT id ${rows} AND searched)`, id, position);
    this.database.run(`DELETE ${rows}`, id, position);
    this.database.run("INSERT OR IGNORE INTO chores VALUES ('scrub')");
  }

  remove(key: string): void {
    const source = this.byKey.get(key);
    if (!source) return;
    this.truncate(source, 0);
    this.database.run("DELETE FROM sources WHERE id = ?", source.id);
    this.byKey.delete(key);
  }
}
