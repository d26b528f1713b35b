import { FabricError } from "../../guest-types/errors.js";
import { KiB } from "../../guest-types/limits.js";
import { isLight } from "../../platform/scheduler/large-value.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { piecesOf } from "../../platform/sqlite/pieces.js";
import { oneLine } from "../../platform/values/clip.js";
import type { RunStatus } from "../model/outcome.js";
import type { Run } from "../model/run.js";
import type { Journal } from "./journal.js";
import type { Chunked, Entries, StoredCall, StoredEnd } from "./records.js";
import type { LargeFields } from "./stored-call.js";

export const BRIEF_CHARS = 100;
/** One transaction writes at most this much, so that the host's thread is never blocked for long. */
export const SLICE_BYTES = 512 * KiB;

/** What a run's own row is made from. */
type Origin = Pick<Run, "id"> & Partial<Pick<Run, "startedAt" | "replay" | "input" | "calls">>;

/** The statements that write one run. */
export class RunRows {
  /** Whether the journal shows the run. */
  isOpen = false;
  /** The name of the next value in `pieces`. */
  spillCount = 0;

  constructor(
    readonly journal: Journal,
    readonly run: Origin,
  ) {}

  /** For adding entries without large fields to a run that the journal shows already. */
  static of(journal: Journal, id: string): RunRows {
    return Object.assign(new RunRows(journal, { id }), { isOpen: true });
  }

  /** Runs one transaction. The first adds the run's row, so that nothing is stored that pruning would not find. */
  write(work: () => void, committed?: () => void): Promise<void> | undefined {
    return this.journal.write(() => {
      if (!this.isOpen) this.#open();
      work();
      return () => {
        this.isOpen = true;
        committed?.();
      };
    });
  }

  /** Results stay out of the entry unless they are small, so that a run's calls can be listed without reading them. */
  appendCalls(calls: { stored: StoredCall; singlePiece?: LargeFields }[]): void {
    for (const { stored, singlePiece } of calls) {
      if (stored.unmade) this.journal.run("INSERT OR IGNORE INTO unmade VALUES (?, ?)", this.run.id, stored.index);
      if (!singlePiece) continue;
      stored.apart = { name: this.spillCount++, parts: 1 };
      this.#addPiece(stored.apart.name, 0, JSON.stringify([[], singlePiece]));
    }
    const records = calls.map(({ stored }) => stored);
    this.append("calls", records);
  }

  append<Kind extends keyof Entries>(kind: Kind, body: Entries[Kind]): void {
    this.journal.run("INSERT INTO entries (run, kind, body) VALUES (?, ?, ?)", this.run.id, kind, JSON.stringify(body));
  }

  addContent(name: string, offset: number, bytes: Uint8Array): void {
    const part = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    // Content that is named by its hash may be there already.
    this.journal.run("INSERT OR IGNORE INTO contents VALUES (?, ?, ?, ?)", this.run.id, name, offset, part);
  }

  close(status: RunStatus, at: number, entry: StoredEnd): void {
    const { journal, run } = this;
    this.append("end", entry);
    // A run without a row began in a journal that has since been removed. Listing it as pruned gets its other rows swept.
    if (journal.run("UPDATE runs SET status = ?, ended = ? WHERE id = ?", status, at, run.id) === 0)
      journal.run("INSERT OR IGNORE INTO pruned VALUES (?)", run.id);
  }

  /** Stores large fields in `pieces`, one transaction for each piece. */
  *spill(fields: object): Steps<Chunked["apart"]> {
    const apart = { name: this.spillCount++, parts: 0 };
    try {
      for (const piece of piecesOf(fields)) {
        const json = JSON.stringify(piece);
        yield this.write(() => this.#addPiece(apart.name, apart.parts, json));
        apart.parts++;
      }
    } catch (error) {
      // The next attempt overwrites these pieces, so that retries do not fill the disk.
      this.spillCount--;
      throw error;
    }
    return apart;
  }

  /** Spills those of these fields that are large, and returns the entry without them. */
  *spillLargeFields<Body extends Chunked>(body: Body, ...fields: (keyof Body)[]): Steps<Body> {
    const large = fields.filter((field) => !isLight(body[field]));
    if (large.length === 0) return body;
    const apart = yield* this.spill(Object.fromEntries(large.map((name) => [name, body[name]])));
    const rest = { ...body, apart };
    for (const field of large) delete rest[field];
    return rest;
  }

  isStopRequested(): boolean {
    return this.journal.all("SELECT 1 FROM runs WHERE id = ? AND stopping", this.run.id).length > 0;
  }

  #addPiece(name: number, part: number, json: string): void {
    this.journal.run("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?)", this.run.id, name, part, json);
  }

  /** Inserts the run's row. That also claims the run that it resumes, since `resumes` is unique. */
  #open(): void {
    const { id, startedAt = Date.now(), replay, input = {}, calls = [] } = this.run;
    const { home } = this.journal;
    const resumes = replay?.continues ?? null;
    const brief = oneLine(input.code ?? (calls[0] ? `${calls[0].ref} ${calls[0].summary}` : ""), BRIEF_CHARS);
    const sql = `INSERT OR IGNORE INTO runs (id, workspace, started, status, owner, brief, resumes)
      SELECT ?, ?, ?, 'running', ?, ?, ?6 WHERE ?6 IS NULL OR EXISTS (SELECT 1 FROM runs WHERE id = ?6 AND NOT undone)`;
    if (this.journal.run(sql, id, home.workspace, startedAt, home.owners.self(), JSON.stringify(brief), resumes) === 0)
      throw new FabricError("resume_failed", `Run ${resumes} has just been resumed, undone or pruned by someone else.`);
  }
}
