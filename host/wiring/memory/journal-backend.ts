import { dirname } from "node:path";
import { errorMessage } from "../../../guest-types/errors.js";
import { inodeOf } from "../../../platform/sqlite/driver.js";
import {
  type Backend,
  type Entry,
  type ReadResult,
  type SourceReader,
  usesMemory,
} from "../../../providers/memory/backend.js";
import type { Gaps } from "../../../providers/memory/gaps.js";
import { SECRET } from "../../../providers/memory/guards.js";
import type { RequestContext } from "../../../providers/memory/protocol.js";
import { JournalReader } from "../../journal/reader.js";
import type { StoredRun } from "../../journal/records.js";
import { Disclosures, type RunRecords } from "../../runs/disclosures.js";
import { recordedReads } from "../recorded-reads.js";
import { entriesOf } from "./run-entries.js";
import { RunGuards } from "./run-guards.js";

/** Presents the journal's runs as sources of the memory index. */
export class JournalBackend implements Backend {
  readonly kind = "run";
  #reader: JournalReader | undefined;
  #inode: number | undefined;
  /** Each run's last `seq`, which serves as its stamp. */
  readonly #stamps = new Map<string, number>();
  #lastSeq = 0;
  #isUnreadable = false;
  readonly #disclosures: Disclosures;

  constructor(private readonly file: string) {
    const records: RunRecords = {
      find: (id) => this.#recordOf(id),
      whole: (id, call) => this.#journal.withLargeFields(id, call),
    };
    this.#disclosures = new Disclosures(dirname(file), records, recordedReads);
  }

  /** Runs are asked for only after `list` has found them, so the reader is open. */
  get #journal(): JournalReader {
    return this.#reader as JournalReader;
  }

  guardsOfRun(id: string): string[] {
    const run = this.#stamps.has(id) && this.#journal.find(id);
    if (!run) return [];
    const guards = new RunGuards(this.#disclosures, run);
    this.#addCalls(guards, id, 0);
    return [...guards.all];
  }

  list(_: RequestContext, gaps: Gaps): ReadonlyMap<string, number> {
    try {
      this.#isUnreadable = false;
      if (this.#connect()) this.#refreshStamps();
    } catch (error) {
      this.#isUnreadable = true;
      this.#disconnect();
      gaps.add("unreadable", `${this.file}: ${errorMessage(error)}`);
    }
    return this.#stamps;
  }

  /** A run that is not listed has been pruned, unless the journal could not be read. */
  isUnchanged(): boolean {
    return this.#isUnreadable;
  }

  open(id: string): SourceReader {
    const journal = this.#journal;
    const run = journal.find(id);
    if (!run) throw Object.assign(new Error("The run has been pruned."), { code: "ENOENT" });
    let cached: { seq: number; entries: Entry[] | undefined } | undefined;
    const entriesAt = (seq: number): Entry[] | undefined => {
      if (cached?.seq !== seq) cached = { seq, entries: this.#entriesAt(run, seq) };
      return cached.entries;
    };
    const guards = new RunGuards(this.#disclosures, run);
    let guardedUpTo = 0;
    const guardedEntriesAt = (seq: number): Entry[] | undefined => {
      this.#addCalls(guards, id, guardedUpTo, seq);
      guardedUpTo = Math.max(guardedUpTo, seq);
      return this.#entriesAt(run, seq, guards);
    };
    // An entry's `offset` is the `seq` of its row, and its `length` is its index within that row.
    return {
      header: { session: id, cwd: run.workspace, created: run.started, file: this.file },
      mtime: run.ended ?? run.started,
      size: run.last,
      fingerprint: () => id,
      *from(after): Generator<ReadResult> {
        for (const { seq } of journal.transcript(id, after, run.last)) {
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

  #addCalls(guards: RunGuards, id: string, after: number, last?: number): void {
    try {
      for (const call of this.#journal.endedCalls(id, after, last))
        guards.add(call.ref === "pi.bash" ? this.#journal.withLargeFields(id, call) : call);
    } catch {
      // A run with a damaged row may have read anything.
      guards.all.add(SECRET);
    }
  }

  *#recordOf(id: string): ReturnType<RunRecords["find"]> {
    const run = this.#journal.find(id);
    yield;
    return run && { ...run, calls: [...this.#journal.endedCalls(id)] };
  }

  /** Returns undefined for a damaged row. */
  #entriesAt(run: StoredRun, seq: number, guards?: RunGuards): Entry[] | undefined {
    const journal = this.#journal;
    try {
      const row = journal.entry(run.id, seq);
      // The result of a direct call only repeats the call.
      if (!row || (row.kind === "end" && journal.code(run.id) === null)) return [];
      return entriesOf(run, row.kind, row.body, {
        whole: (body) => journal.withLargeFields(run.id, body),
        guards,
        usedMemory: () => usesMemory(journal.code(run.id)) || journal.callsContain(run.id, '"ref":"memory.'),
        isForeign: () => journal.callsContain(run.id, '"outside":["'),
      });
    } catch {
      return undefined;
    }
  }

  /** Reads only the appended entries, unless runs were pruned. */
  #refreshStamps(): void {
    if (this.#lastSeq > 0) this.#setStamps(this.#journal.entriesAfter(this.#lastSeq));
    if (this.#journal.runCount() === this.#stamps.size) return;
    this.#stamps.clear();
    this.#setStamps(this.#journal.lastEntryOfEachRun());
  }

  #setStamps(entries: { run: string; seq: number }[]): void {
    for (const { run, seq } of entries) {
      this.#stamps.set(run, seq);
      this.#lastSeq = Math.max(this.#lastSeq, seq);
    }
  }

  /** Returns false while there is no journal. A replaced file is opened anew. */
  #connect(): boolean {
    const inode = inodeOf(this.file);
    if (this.#reader && inode === this.#inode) return true;
    this.#disconnect();
    this.#inode = inode;
    if (inode !== undefined) this.#reader = new JournalReader(this.file);
    if (!this.#reader?.isReady()) this.#disconnect();
    return this.#reader !== undefined;
  }

  #disconnect(): void {
    this.#stamps.clear();
    this.#reader?.close();
    this.#reader = undefined;
    this.#lastSeq = 0;
  }
}
