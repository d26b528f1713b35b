import { pathToFileURL } from "node:url";
import { atOnce } from "../../platform/scheduler/steps.js";
import { requireSupported } from "../../platform/sqlite/attached-file.js";
import { Connection } from "../../platform/sqlite/driver.js";
import { withLargeFields } from "./large-fields.js";
import { type Chunked, JOURNAL_FORMAT, type StoredCall, type StoredRun } from "./records.js";

const BUSY_TIMEOUT_MS = 5000;

/** A blocking, read-only view of the journal, for the process of the memory index. It never migrates the file. */
export class JournalReader extends Connection {
  constructor(file: string) {
    super(`${pathToFileURL(file)}?mode=ro`);
    this.setBusyTimeout(BUSY_TIMEOUT_MS);
  }

  /** Returns false while the file has no tables, and throws if its version is not supported. */
  isReady(): boolean {
    const version = this.value("PRAGMA user_version") ?? 0;
    requireSupported(JOURNAL_FORMAT, version);
    return version > 0;
  }

  /** Returns a run, with the `seq` of its last entry. */
  find(id: string): (StoredRun & { last: number }) | undefined {
    const sql = "SELECT *, (SELECT max(seq) FROM entries WHERE run = id) AS last FROM runs WHERE id = ?";
    return this.all<StoredRun & { last: number }>(sql, id)[0];
  }

  runCount(): number {
    return this.value("SELECT count(*) FROM runs") ?? 0;
  }

  lastEntryOfEachRun(): { run: string; seq: number }[] {
    const sql = "SELECT run, max(seq) AS seq FROM entries WHERE run IN (SELECT id FROM runs) GROUP BY run";
    return this.all(sql);
  }

  entriesAfter(seq: number): { run: string; seq: number }[] {
    return this.all("SELECT run, seq FROM entries WHERE seq > ? ORDER BY seq", seq);
  }

  /** Lists a run's start, calls and end entries after `after` and up to `last`. */
  transcript(id: string, after: number, last: number): { seq: number }[] {
    const sql = `SELECT seq FROM entries
      WHERE run = ? AND kind IN ('start', 'calls', 'end') AND seq > ? AND seq <= ? ORDER BY seq`;
    return this.all(sql, id, after, last);
  }

  entry(id: string, seq: number): { kind: string; body: string } | undefined {
    const sql = "SELECT kind, body FROM entries WHERE seq = ? AND run = ?";
    return this.all<{ kind: string; body: string }>(sql, seq, id)[0];
  }

  /** Returns null for a direct call, and undefined if the run has no start entry. */
  code(id: string): string | null | undefined {
    const sql = "SELECT body -> 'code' FROM entries WHERE run = ? AND kind = 'start'";
    const json = this.value<string | null>(sql, id);
    return json && JSON.parse(json);
  }

  /** Yields the calls that ended in the entries after `after` and up to `last`. */
  *endedCalls(id: string, after = 0, last = Number.MAX_SAFE_INTEGER): Generator<StoredCall> {
    const sql = "SELECT body FROM entries WHERE run = ? AND kind = 'calls' AND seq > ? AND seq <= ? ORDER BY seq";
    for (const { body } of this.all<{ body: string }>(sql, id, after, last))
      yield* (JSON.parse(body) as StoredCall[]).filter(({ outcome }) => outcome !== "running");
  }

  /** Whether the JSON of a run's calls contains this text. */
  callsContain(id: string, text: string): boolean {
    const sql = "SELECT 1 FROM entries WHERE run = ? AND kind = 'calls' AND instr(body, ?) LIMIT 1";
    return this.all(sql, id, text).length > 0;
  }

  withLargeFields<Body extends Chunked>(id: string, body: Body): Body {
    return atOnce(withLargeFields(this, id, body));
  }
}
