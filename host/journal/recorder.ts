import type { AnnouncedTree, FileChange } from "../../guest-types/built-in.js";
import { cancellation } from "../../guest-types/errors.js";
import { KiB } from "../../guest-types/limits.js";
import { copied, copyOf } from "../../platform/scheduler/large-value.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { startInSlices } from "../../platform/scheduler/time-slices.js";
import type { Call } from "../model/call.js";
import { payloadChars } from "../model/input.js";
import type { Outcome } from "../model/outcome.js";
import type { Run } from "../model/run.js";
import type { EarlierRows } from "../model/takeover.js";
import { type Announcement, announce, storeAllButLast } from "./announcement.js";
import { register, unregister, type Writer } from "./backlog.js";
import { GroupCommit } from "./group-commit.js";
import type { Journal } from "./journal.js";
import { PendingCalls, READ_CACHE_BYTES } from "./pending-calls.js";
import { Progress } from "./progress.js";
import type { StoredEnd, StoredStart } from "./records.js";
import { RunRows, SLICE_BYTES } from "./run-rows.js";

/** How long the end of an effect waits for the program's next step, whose commit it can share. */
const END_DELAY_MS = 1;
/** Arguments below this estimated size are copied at once, whatever their shape. */
const LIGHT_BYTES = 32 * KiB;

interface Start {
  call: Call;
  copying: Promise<unknown> | undefined;
}

function needsRecordFirst(call: Call): boolean {
  // An undoable call does nothing before `beforeChange`, which writes it.
  return call.isEffect && !call.action?.definition.undoable;
}

/** A handler may change its arguments, so a call that is written after it starts keeps a copy. */
function copyArguments(call: Call): Promise<unknown> | undefined {
  const copy = call.bytes < LIGHT_BYTES ? copyOf(call.args) : startInSlices(copied(call.args));
  if (copy instanceof Promise) return copy.then((args) => (call.args = args));
  call.args = copy;
  return undefined;
}

/** Writes one run to the journal. Effects are written before they start and as they end; the rest is written later. */
export class Recorder implements Writer {
  /** The error that keeps this run's end from being written, while it lasts. */
  failure: unknown;
  readonly #rows: RunRows;
  readonly #pending: PendingCalls;
  #starts: GroupCommit<Start> | undefined;
  #changes: GroupCommit<Announcement> | undefined;
  #stored: "nothing" | "start" | "end" = "nothing";
  #end: { status: Outcome["status"]; at: number; entry: StoredEnd } | undefined;
  #clockWritten = 0;
  #turnsWritten = 0;
  #isAbandoned = false;
  #changeCount = 0;
  #hasEffects = false;
  /** Set while the end of an effect is unwritten. */
  #endTimer: NodeJS.Timeout | undefined;
  #writing: Promise<void> | undefined;
  #progress: Progress | undefined;

  constructor(
    readonly journal: Journal,
    readonly run: Run,
  ) {
    this.#rows = new RunRows(journal, run);
    this.#pending = new PendingCalls(run.isTakeover);
    if (run.isTakeover) this.#stored = "end";
  }

  takeOver({ changeCount, pieceCount, logCount }: EarlierRows): void {
    this.#stored = "start";
    this.#hasEffects = true;
    this.#changeCount = changeCount;
    this.#progress = new Progress(this.run, this.#pending, logCount);
    Object.assign(this.#rows, { isOpen: true, spillCount: pieceCount });
  }

  skipClock(): void {
    this.#clockWritten = this.run.clock.length;
  }

  opened(call: Call): void {
    // `index` is assigned when it is first read. Reading it here numbers the calls in the order of arrival.
    void call.index;
    this.#pending.add(call);
  }

  async abandon(): Promise<void> {
    this.#isAbandoned = true;
    try {
      await this.flush();
      await this.run.snapshots.finish();
      await this.flush();
    } finally {
      this.#stored = "end";
      unregister(this);
    }
  }

  /** Starts the periodic flush, through which other processes see the run. */
  begin(): void {
    register(this);
  }

  /** Writes every pending call in full, and runs `more` in the last of those transactions. */
  flush(more?: () => void): Promise<void> | undefined {
    this.#pending.isNeededByEffect = true;
    return this.#write(more);
  }

  /** Returns a promise for an effect, for large arguments, and for any call behind those, so that calls keep their order. */
  starting(call: Call): Promise<void> | undefined {
    const { snapshots } = this.run;
    return this.#recordStart(call)?.then(() => snapshots.starting(call)) ?? snapshots.starting(call);
  }

  #recordStart(call: Call): Promise<void> | undefined {
    const isRecordedFirst = needsRecordFirst(call);
    const copying = isRecordedFirst ? undefined : copyArguments(call);
    if (isRecordedFirst || copying || this.#starts?.isEmpty === false) {
      this.#starts ??= new GroupCommit((starts) => startInSlices(this.#writeStarts(starts)));
      return this.#starts.join({ call, copying }, !isRecordedFirst);
    }
    if (!call.isEffect) this.settle();
    return undefined;
  }

  async beforeChange(call: Call, change: FileChange | AnnouncedTree, result: unknown): Promise<void> {
    if (this.#isAbandoned) await this.run.ended;
    this.#changes ??= new GroupCommit((changes) => startInSlices(this.#writeChanges(changes)));
    const announcing = startInSlices(announce(this.#rows, { call, key: this.#changeCount++, result }, change));
    await this.#changes.join(announcing instanceof Promise ? await announcing : announcing);
  }

  /** Returns a promise only for a nested effect, since the recorder cannot see what its calling handler does next. */
  ended(call: Call): Promise<void> | undefined {
    if (this.#stored === "end" || call.isRecorded) return undefined;
    this.#pending.add(call);
    if (!call.isEffect || !call.started) return undefined;
    this.#hasEffects = true;
    this.#pending.isNeededByEffect = true;
    if (call.parent) return this.#reportingErrors(() => this.#write());
    this.#endTimer ??= setTimeout(() => this.settle(), END_DELAY_MS);
    return undefined;
  }

  /** Writes the pending ends of effects, since the program's next step is about to become visible. */
  settle(): void {
    if (this.#endTimer) void this.#reportingErrors(() => this.#write());
  }

  /** Only a background run, a resumed run or a run with effects is written at once. */
  finish({ status, text, value, error, logs, conflicts }: Outcome, valueChars: number): Promise<void> | undefined {
    if (this.#stored === "end") return undefined;
    const { input, replay } = this.run;
    // The caller may change the outcome before it is written, so it is copied. In the background it gets it afterwards.
    let kept = input.background ? value : undefined;
    if (valueChars <= READ_CACHE_BYTES) kept = copyOf(value);
    this.#end = { status, at: Date.now(), entry: { text, value: kept, ...copyOf({ error, logs, conflicts }) } };
    this.#pending.close();
    register(this);
    return input.background || replay || this.#hasEffects ? this.catchUp() : undefined;
  }

  catchUp(): Promise<void> | undefined {
    return this.#reportingErrors(() => {
      if (this.#end) return this.#write();
      if (this.#stored === "start") {
        this.journal.listenForStops();
        if (this.#rows.isStopRequested()) this.run.cancel("It was stopped from another process.");
      }
      const isDue = this.#stored === "nothing" || this.#pending.isDue || this.run.isTakeover;
      const writing = isDue ? this.#write() : undefined;
      return writing ?? (this.journal.isWatched() ? this.#writeProgress() : undefined);
    });
  }

  #writeProgress(): Promise<void> | undefined {
    this.#progress ??= new Progress(this.run, this.#pending);
    const entry = this.#progress.take();
    // While the journal was locked, the run's end may have overtaken this entry.
    return entry && this.#rows.write(() => this.#end || this.#rows.append("progress", entry));
  }

  #reportingErrors(work: () => Promise<void> | undefined): Promise<void> | undefined {
    const onError = (error: unknown): undefined => {
      this.journal.onTrouble(error);
      if (!this.#end) return;
      // A run that the journal shows as running is retried, since it can be neither undone nor resumed until it ends.
      if (this.#rows.isOpen) this.failure = error;
      else unregister(this);
    };
    try {
      return work()?.catch(onError);
    } catch (error) {
      return onError(error);
    }
  }

  /** Runs one write at a time. Returns a promise only if the write could not finish at once. */
  #write(more?: () => void): Promise<void> | undefined {
    clearTimeout(this.#endTimer);
    this.#endTimer = undefined;
    // At exit, a write in progress never continues, so this one does not wait for it.
    if (this.#writing && !this.journal.isExiting) return this.#writing.then(() => this.#write(more));
    const waiting = startInSlices(this.#writeAll(more));
    if (!waiting) return undefined;
    this.#writing = waiting.finally(() => (this.#writing = undefined));
    return this.#writing;
  }

  *#writeAll(more?: () => void): Steps {
    if (this.#stored === "end") return more && (yield this.journal.write(() => void more()));
    const rows = this.#rows;
    for (;;) {
      const start =
        this.#stored === "nothing" ? yield* rows.spillLargeFields(this.#startEntry(), "payloads") : undefined;
      const { calls, isLast, written } = this.#pending.slice(SLICE_BYTES);
      // The order may name only replies that the journal has.
      const turns = isLast ? this.run.attempt?.turns.since(this.#turnsWritten) : undefined;
      const end = isLast ? this.#end : undefined;
      const endEntry = end && (yield* rows.spillLargeFields(end.entry, "value", "error", "text"));
      for (const { stored, manyPieces, digesting } of calls) {
        if (digesting) yield digesting.then((args) => Object.assign(stored, args));
        if (manyPieces) stored.apart = yield* rows.spill(manyPieces);
      }
      const clock = this.run.clock.slice(this.#clockWritten);
      if (!(start || calls.length > 0 || clock.length > 0 || turns || end || more)) return;
      const work = (): void => {
        if (start) rows.append("start", start);
        if (clock.length > 0) rows.append("clock", clock);
        if (turns) rows.append("turns", turns);
        if (calls.length > 0) rows.appendCalls(calls);
        if (isLast || calls.length === 0) more?.();
        if (end && endEntry) rows.close(end.status, end.at, endEntry);
      };
      const waiting = rows.write(work, () => {
        written();
        this.#clockWritten += clock.length;
        if (turns) this.#turnsWritten = turns.from + turns.events.length;
        this.#stored = end ? "end" : "start";
        if (!end) return;
        this.failure = undefined;
        unregister(this);
      });
      if (waiting) yield waiting;
      if (isLast || calls.length === 0) return;
      yield;
    }
  }

  *#writeStarts(starts: Start[]): Steps {
    for (const { copying } of starts) if (copying) yield copying;
    // The end of an abandoned run aborts these calls, which the next attempt then makes.
    if (this.#isAbandoned) yield this.run.ended;
    const effects = starts.filter(({ call }) => needsRecordFirst(call) && !call.aborted);
    if (effects.length === 0) return this.settle();
    for (const { call } of effects) this.#pending.add(call, { started: true });
    this.#hasEffects = true;
    const waiting = this.flush();
    if (waiting) yield waiting;
    const confirming = this.journal.confirm();
    if (confirming) yield confirming;
  }

  *#writeChanges(changes: Announcement[]): Steps {
    if (this.#isAbandoned) yield this.run.ended;
    // Each group would wait for a locked journal in turn, long after its run has ended.
    if (changes.every(({ call }) => call.aborted)) throw cancellation();
    const rows = this.#rows;
    for (const { call } of changes) if (call.outcome === "running") this.#pending.add(call);
    const allContents = changes.flatMap((change) => change.contents);
    const contents = yield* storeAllButLast(rows, allContents);
    const waiting = this.flush(() => {
      for (const content of contents) rows.addContent(...content);
      for (const { entry } of changes) rows.append("change", entry);
    });
    if (waiting) yield waiting;
    const confirming = this.journal.confirm();
    if (confirming) yield confirming;
    for (const { onRecorded } of changes) onRecorded?.();
    if (changes.some(({ needsSync }) => needsSync)) yield this.journal.sync();
  }

  #startEntry(): StoredStart {
    const { code, payloads = {}, background } = this.run.input;
    const keepsPayloads = this.#pending.isNeededByEffect || !this.#end || payloadChars(payloads) <= READ_CACHE_BYTES;
    const { scope } = this.journal;
    const kernel = this.run.kernel === "typescript" ? undefined : this.run.kernel;
    const { seed, principal } = this.run;
    const agent = principal && { id: principal.id, name: principal.name };
    return { code, kernel, payloads: keepsPayloads ? payloads : undefined, background, seed, scope, agent };
  }
}
