// Copies one run's rows from journal to journal. Apart from its own row in `runs`, a run's rows are only ever added.
import { isLight } from "../../../platform/scheduler/large-value.js";
import { piecesOf } from "../../../platform/sqlite/pieces.js";
import type { Journal } from "../journal.js";
import type { StoredStart } from "../records.js";

/** A row without its run's id. The bytes of `contents` are in base64. */
export type CopiedRow =
  | [table: "entries", kind: string, body: string]
  | [table: "contents", name: string, part: number, bytes: string]
  | [table: "pieces", name: number, part: number, json: string]
  | [table: "unmade", call: number];

type Table = CopiedRow[0];
type Marks = Record<Table, number>;

/** An entry comes after the rows that it names. */
const COLUMNS: Record<Table, string[]> = {
  contents: ["name", "part", "bytes"],
  pieces: ["name", "part", "json"],
  unmade: ["call"],
  entries: ["kind", "body"],
};
const TABLES = Object.keys(COLUMNS) as Table[];
/** A row may hold most of a megabyte. */
const PAGE_ROWS = 8;

/** The rows of a run that has yet to begin. */
export function* startRows({ payloads, ...start }: StoredStart): Generator<CopiedRow> {
  if (isLight(payloads)) return yield ["entries", "start", JSON.stringify({ ...start, payloads })];
  let parts = 0;
  for (const piece of piecesOf({ payloads })) yield ["pieces", 0, parts++, JSON.stringify(piece)];
  yield ["entries", "start", JSON.stringify({ ...start, apart: { name: 0, parts } })];
}

/** Call it only inside `journal.write`. */
export function insertRow(journal: Journal, id: string, [table, ...values]: CopiedRow): void {
  const columns = COLUMNS[table];
  const sql = `INSERT OR REPLACE INTO ${table} (run, ${columns}) VALUES (?${", ?".repeat(columns.length)})`;
  const stored = values.map((value, at) => (columns[at] === "bytes" ? Buffer.from(`${value}`, "base64") : value));
  journal.run(sql, id, ...stored);
}

/** Reads the rows that a run gains from now on. Nothing may be pruned meanwhile, since SQLite would reuse the rowids. */
export class NewRows {
  #taken: Marks;

  constructor(
    private readonly journal: Journal,
    private readonly id: string,
  ) {
    this.#taken = this.#marks();
  }

  get hasRunEnded(): boolean {
    return this.journal.all("SELECT 1 FROM runs WHERE id = ? AND status != 'running'", this.id).length > 0;
  }

  /** Takes the rows that are there at the time of this call, and reads them on demand. It is undefined if there are none. */
  take(): Iterable<CopiedRow> | undefined {
    const [from, to] = [this.#taken, this.#marks()];
    this.#taken = to;
    return TABLES.some((table) => to[table] > from[table]) ? this.#between(from, to) : undefined;
  }

  #marks(): Marks {
    const maxima = TABLES.map((table) => `(SELECT coalesce(max(rowid), 0) FROM ${table}) AS ${table}`);
    return this.journal.all<Marks>(`SELECT ${maxima}`)[0] as Marks;
  }

  *#between(from: Marks, to: Marks): Generator<CopiedRow> {
    for (const table of TABLES) {
      const sql = `SELECT rowid AS at, ${COLUMNS[table]} FROM ${table} NOT INDEXED
        WHERE rowid > ? AND rowid <= ? AND run = ? ORDER BY rowid LIMIT ${PAGE_ROWS}`;
      for (let after = from[table]; after < to[table]; ) {
        const rows = this.journal.all<{ at: number; bytes?: ArrayBuffer }>(sql, after, to[table], this.id);
        for (const { at, ...row } of rows) {
          const values = { ...row, ...(row.bytes && { bytes: Buffer.from(row.bytes).toString("base64") }) };
          yield [table, ...Object.values(values)] as CopiedRow;
        }
        after = rows.at(-1)?.at ?? to[table];
      }
    }
  }
}
