// The format of the state log. A change to it needs a new version and a migration.
import type { DatabaseFolder, Format } from "../../platform/sqlite/database.js";
import { SharedDatabase } from "../../platform/sqlite/shared-database.js";
import type { Certification, Goal, Transition } from "./schemas.js";

/** These transitions are rare. Each kind has an index, so that finding its latest does not read the whole log. */
const IS_REPRESENTATION = "record ->> '$.kind' = 'representation'";
const IS_MEASURED = "record -> '$.complexity' NOT NULL";

const STATE_FORMAT: Format = {
  name: "state",
  consequence: "Without it state.* does not work.",
  version: 1,
  create: `
CREATE TABLE db.entries (
  workspace TEXT NOT NULL, kind TEXT NOT NULL, sequence INTEGER NOT NULL, record TEXT NOT NULL,
  PRIMARY KEY (workspace, kind, sequence)
);
CREATE INDEX db.representations ON entries (workspace, kind, sequence) WHERE ${IS_REPRESENTATION};
CREATE INDEX db.measurements ON entries (workspace, kind, sequence) WHERE ${IS_MEASURED};
CREATE TABLE db.counts (workspace TEXT NOT NULL, file TEXT NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (workspace, file));`,
};

interface Entries {
  transition: Transition;
  certification: Certification;
  goal: Goal & { sequence: number };
}

const KEPT: Record<keyof Entries, number> = { transition: 10_000, certification: 100, goal: 1 };

export type StateHome = DatabaseFolder & { readonly workspace: string };

/** One workspace's entries, and its files' recorded complexity. Call what writes inside `change`. */
export class StateLog extends SharedDatabase {
  readonly #workspace: string;

  constructor(home: StateHome, warn: (error: unknown) => void) {
    super(home, STATE_FORMAT, warn);
    this.#workspace = home.workspace;
  }

  /** The latest entries of a kind, oldest first. */
  latest<Kind extends keyof Entries>(kind: Kind, limit: number): Entries[Kind][] {
    return this.#records("kind = ?", [kind], limit);
  }

  /** The latest transitions with this label, or with any, oldest first. */
  transitions(
    { label, includeArchived }: { label?: string; includeArchived?: boolean },
    limit = KEPT.transition,
  ): Transition[] {
    const [start] = includeArchived
      ? []
      : this.#records<Transition>(`kind = 'transition' AND ${IS_REPRESENTATION}`, [], 1);
    const condition =
      "kind = 'transition' AND sequence >= ? AND record -> '$.label' = coalesce(?, record -> '$.label')";
    return this.#records(condition, [start?.sequence ?? 0, label === undefined ? null : JSON.stringify(label)], limit);
  }

  lastMeasured(): Transition | undefined {
    return this.#records<Transition>(`kind = 'transition' AND ${IS_MEASURED}`, [], 1)[0];
  }

  append<Kind extends keyof Entries>(kind: Kind, fields: Omit<Entries[Kind], "sequence" | "createdAt">): Entries[Kind] {
    const sequence = (this.latest(kind, 1)[0]?.sequence ?? 0) + 1;
    const entry = { sequence, ...fields, createdAt: Date.now() } as Entries[Kind];
    this.run("INSERT INTO entries VALUES (?, ?, ?, ?)", this.#workspace, kind, sequence, JSON.stringify(entry));
    const oldest = "DELETE FROM entries WHERE workspace = ? AND kind = ? AND sequence <= ?";
    this.run(oldest, this.#workspace, kind, sequence - KEPT[kind]);
    return entry;
  }

  counts(): Map<string, number> {
    const sql = "SELECT file, count FROM counts WHERE workspace = ? ORDER BY file";
    const rows = this.exists ? this.all<{ file: string; count: number }>(sql, this.#workspace) : [];
    return new Map(rows.map(({ file, count }) => [file, count]));
  }

  /** No `count` forgets the file. */
  setCount(file: string, count: number | undefined): void {
    if (count === undefined) this.run("DELETE FROM counts WHERE workspace = ? AND file = ?", this.#workspace, file);
    else this.run("REPLACE INTO counts VALUES (?, ?, ?)", this.#workspace, file, count);
  }

  #records<Entry>(condition: string, values: (string | number | null)[], limit: number): Entry[] {
    const sql = `SELECT record FROM entries WHERE workspace = ? AND ${condition} ORDER BY sequence DESC LIMIT ?`;
    const rows = this.exists
      ? this.all<{ record: string }>(sql, this.#workspace, ...values, Math.min(limit, KEPT.transition))
      : [];
    return rows.reverse().map(({ record }) => JSON.parse(record));
  }
}
