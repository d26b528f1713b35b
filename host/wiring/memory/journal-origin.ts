import { statSync } from "node:fs";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import Database from "libsql";
import { errorMessage } from "../../../guest-types/errors.js";
import { atOnce } from "../../../platform/scheduler/steps.js";
import { rejoined } from "../../../platform/sqlite/pieces.js";
import type { Gaps } from "../../../providers/memory/gaps.js";
import { SECRET } from "../../../providers/memory/guards.js";
import {
  consultsMemory,
  type Entry,
  type Finding,
  type Origin,
  type Reader,
} from "../../../providers/memory/origin.js";
import type { RequestContext } from "../../../providers/memory/protocol.js";
import { type Chunked, FORMAT_VERSION, type StoredCall, type StoredRun } from "../../journal/records.js";
import { Disclosures, type RunRecords } from "../../runs/disclosures.js";
import { entriesOf } from "./run-entries.js";
import { RunGuards } from "./run-guards.js";

const SHOWN = "kind IN ('start', 'calls', 'end')";

/** The journal's runs as sources of memory, read through a connection that cannot write. */
export class JournalOrigin implements Origin {
  readonly kind = "run";
  #database: Database.Database | undefined;
  #inode: number | undefined;
  readonly #statements = new Map<string, Database.Statement>();
  /** Each run's last `seq`, which serves as its stamp. */
  readonly #stamps = new Map<string, number>();
  #seen = 0;
  #isFaulty = false;

  readonly #disclosures: Disclosures;

  constructor(private readonly file: string) {
    this.#disclosures = new Disclosures(dirname(file), {
      find: (id) => this.#recordOf(id),
      whole: (id, call) => this.#whole(id, call),
    });
  }

  guardsOfRun(id: string): string[] {
    const [run] = this.#stamps.has(id) ? this.#all<StoredRun>("SELECT * FROM runs WHERE id = ?", id) : [];
    if (!run) return [];
    const guards = new RunGuards(this.#disclosures, run);
    this.#takeIn(guards, id, 0);
    return [...guards.all];
  }

  list(_: RequestContext, gaps: Gaps): ReadonlyMap<string, number> {
    try {
      this.#isFaulty = false;
      if (this.#connect()) this.#catchUp();
    } catch (error) {
      this.#isFaulty = true;
      this.#disconnect();
      gaps.add("unreadable", `${this.file}: ${errorMessage(error)}`);
    }
    return this.#stamps;
  }

  isIntact(): boolean {
    return this.#isFaulty;
  }

  open(id: string): Reader {
    const sql = "SELECT *, (SELECT max(seq) FROM entries WHERE run = id) AS last FROM runs WHERE id = ?";
    const [run] = this.#all<StoredRun & { last: number }>(sql, id);
    if (!run) throw Object.assign(new Error("The run has been pruned."), { code: "ENOENT" });
    const bodies = new Map<number, Entry[] | undefined>();
    const entriesAt = (seq: number): Entry[] | undefined => {
      if (!bodies.has(seq)) {
        bodies.clear();
        bodies.set(seq, this.#entriesAt(run, seq));
      }
      return bodies.get(seq);
    };
    const rowsAfter = (seq: number) =>
      this.#all<{ seq: number }>(
        `SELECT seq FROM entries WHERE run = ? AND ${SHOWN} AND seq > ? AND seq <= ? ORDER BY seq`,
        id,
        seq,
        run.last,
      );
    const guards = new RunGuards(this.#disclosures, run);
    let guardedUpTo = 0;
    const guardedEntriesAt = (seq: number): Entry[] | undefined => {
      this.#takeIn(guards, id, guardedUpTo, seq);
      guardedUpTo = Math.max(guardedUpTo, seq);
      return this.#entriesAt(run, seq, guards);
    };
    return {
      header: { session: id, cwd: run.workspace, created: run.started, file: this.file },
      mtime: run.ended ?? run.started,
      size: run.last,
      seal: () => id,
      *from(after): Generator<Finding> {
        for (const { seq } of rowsAfter(after)) {
          const entries = guardedEntriesAt(seq) ?? (["damaged"] as const);
          for (const [index, entry] of entries.entries()) {
            const resume = index === entries.length - 1 ? seq : undefined;
            yield { offset: seq, length: index, entry, resume, bytes: entry === "damaged" ? 0 : entry.text.length };
          }
        }
      },
      at: ({ offset, length }) => entriesAt(offset)?.[length],
      close() {},
    };
  }

  #whole<Body extends Chunked>(id: string, body: Body): Body {
    return atOnce(rejoined((sql, ...parameters) => this.#all(sql, ...parameters), id, body));
  }

  /** The calls that ended in the rows after `after` and up to `last`. */
  *#callsOf(id: string, after = 0, last = Number.MAX_SAFE_INTEGER): Generator<StoredCall> {
    const sql = "SELECT body FROM entries WHERE run = ? AND kind = 'calls' AND seq > ? AND seq <= ? ORDER BY seq";
    for (const { body } of this.#all<{ body: string }>(sql, id, after, last))
      yield* (JSON.parse(body) as StoredCall[]).filter(({ outcome }) => outcome !== "running");
  }

  /** A run with a damaged row may have read anything. */
  #takeIn(guards: RunGuards, id: string, after: number, last?: number): void {
    try {
      for (const call of this.#callsOf(id, after, last))
        guards.add(call.ref === "pi.bash" ? this.#whole(id, call) : call);
    } catch {
      guards.all.add(SECRET);
    }
  }

  *#recordOf(id: string): ReturnType<RunRecords["find"]> {
    const [run] = this.#all<StoredRun>("SELECT * FROM runs WHERE id = ?", id);
    yield;
    return run && { ...run, calls: [...this.#callsOf(id)] };
  }

  #entriesAt(run: StoredRun, seq: number, guards?: RunGuards): Entry[] | undefined {
    const code = (): unknown => {
      const sql = "SELECT body -> 'code' AS json FROM entries WHERE run = ? AND kind = 'start'";
      const [start] = this.#all<{ json: string | null }>(sql, run.id);
      return start && JSON.parse(start.json ?? "null");
    };
    const callsHold = (text: string): boolean =>
      this.#all("SELECT 1 FROM entries WHERE run = ? AND kind = 'calls' AND instr(body, ?) LIMIT 1", run.id, text)
        .length > 0;
    try {
      const [row] = this.#all<{ kind: string; body: string }>(
        "SELECT kind, body FROM entries WHERE seq = ? AND run = ?",
        seq,
        run.id,
      );
      // The result of a direct call only repeats the call.
      if (!row || (row.kind === "end" && code() === null)) return [];
      return entriesOf(run, row.kind, row.body, {
        whole: (body) => this.#whole(run.id, body),
        guards,
        isEcho: () => consultsMemory(code()) || callsHold('"ref":"memory.'),
        isForeign: () => callsHold('"outside":["'),
      });
    } catch {
      return undefined;
    }
  }

  /** Reads only what was appended, unless runs were pruned. */
  #catchUp(): void {
    const count = (): number => this.#all<{ runs: number }>("SELECT count(*) AS runs FROM runs")[0]?.runs ?? 0;
    const take = (rows: { run: string; seq: number }[]): void => {
      for (const { run, seq } of rows) {
        this.#stamps.set(run, seq);
        this.#seen = Math.max(this.#seen, seq);
      }
    };
    if (this.#seen > 0) take(this.#all("SELECT run, seq FROM entries WHERE seq > ? ORDER BY seq", this.#seen));
    if (count() === this.#stamps.size) return;
    this.#stamps.clear();
    take(this.#all("SELECT run, max(seq) AS seq FROM entries WHERE run IN (SELECT id FROM runs) GROUP BY run"));
  }

  /** False while there is no journal. */
  #connect(): boolean {
    const inode = statSync(this.file, { throwIfNoEntry: false })?.ino;
    if (this.#database && inode === this.#inode) return true;
    this.#disconnect();
    if (inode === undefined) return false;
    this.#inode = inode;
    this.#database = new Database(`${pathToFileURL(this.file)}?mode=ro`);
    this.#database.exec("PRAGMA busy_timeout = 5000");
    const version = this.#all<{ user_version: number }>("PRAGMA user_version")[0]?.user_version ?? 0;
    if (version > FORMAT_VERSION) throw new Error("a newer fabric-exec wrote it");
    if (version === 0) this.#disconnect();
    return version > 0;
  }

  #disconnect(): void {
    this.#statements.clear();
    this.#stamps.clear();
    this.#database?.close();
    [this.#database, this.#seen] = [undefined, 0];
  }

  #all<Row>(sql: string, ...parameters: (string | number)[]): Row[] {
    const statement = this.#statements.get(sql) ?? (this.#database as Database.Database).prepare(sql);
    this.#statements.set(sql, statement);
    return statement.all(parameters) as Row[];
  }
}
