import { setImmediate as nextTick } from "node:timers/promises";
import type { FileChange } from "../../guest-types/action.js";
import { MiB } from "../../guest-types/limits.js";
import { payloadChars } from "../input.js";
import type { Outcome } from "../outcome.js";
import type { Call } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { discharge, enlist, type Writer } from "./backlog.js";
import type { Journal } from "./journal.js";
import { COURTESY_BYTES, PendingCalls } from "./pending-calls.js";
import type { StoredEnd } from "./records.js";
import { RunRows } from "./run-rows.js";
import { fileReadBy, stampOf } from "./stored-call.js";

/** The most that one transaction writes, so that the host's thread is never held for long. */
const SLICE_BYTES = MiB;

/**
 * Writes one run to the journal: effects before and after they happen, all else at leisure.
 * Its methods give a promise only if they could not finish at once, so that calls keep their order.
 */
export class Recorder implements Writer {
  readonly #rows: RunRows;
  readonly #pending = new PendingCalls();
  #stored: "nothing" | "start" | "end" = "nothing";
  #end: { status: Outcome["status"]; at: number; entry: StoredEnd } | undefined;
  #clockWritten = 0;
  #changeCount = 0;
  #writing: Promise<void> | undefined;

  constructor(
    readonly journal: Journal,
    readonly run: Run,
  ) {
    this.#rows = new RunRows(journal, run);
  }

  /** From now on, other processes come to see the run. */
  begin(): void {
    enlist(this);
  }

  /** Writes all that is pending, whole. */
  flush(): Promise<void> | undefined {
    this.#pending.needed = true;
    return this.#write();
  }

  /** An undoable call does nothing before `beforeChange`, which writes it. */
  starting(call: Call): Promise<void> | undefined {
    if (!call.isEffect || call.entry?.action.undoable) return undefined;
    this.#pending.add(call, { started: true });
    return this.flush();
  }

  async beforeChange(call: Call, { path, before, after, createsFolder }: FileChange, result: unknown): Promise<void> {
    const key = this.#changeCount++;
    this.#pending.add(call);
    await this.flush();
    for (const [side, bytes] of Object.entries({ before, after })) {
      for (let at = 0; bytes && at < bytes.length; at += SLICE_BYTES) {
        if (at > 0) await nextTick();
        const part = bytes.subarray(at, at + SLICE_BYTES);
        await this.journal.write(() => void this.#rows.addContent(`${key}.${side}`, at, part));
      }
    }
    const change = { key, call: call.index, path, existed: before !== undefined, createsFolder, result };
    await this.journal.write(() => void this.#rows.append("change", change));
    if (before) await this.journal.sync();
  }

  ended(call: Call): Promise<void> | undefined {
    if (this.#stored === "end") return undefined;
    const file = call.outcome === "succeeded" && !call.replayed ? fileReadBy(call.footprint) : undefined;
    this.#pending.add(call, file === undefined ? {} : { stamp: stampOf(file) });
    return call.isEffect && call.started ? this.#quietly(() => this.flush()) : undefined;
  }

  /** Only a run that others depend on is written at once. */
  finish({ status, text, value, error, logs, conflicts }: Outcome, valueChars: number): Promise<void> | undefined {
    const { input, replay, calls } = this.run;
    const kept = input.background || valueChars <= COURTESY_BYTES ? value : undefined;
    this.#end = { status, at: Date.now(), entry: { text, value: kept, error, logs, conflicts } };
    this.#pending.close();
    enlist(this);
    const matters = input.background || replay || calls.some((call) => call.isEffect && call.started);
    return matters ? this.catchUp() : undefined;
  }

  catchUp(): Promise<void> | undefined {
    return this.#quietly(() => {
      if (this.#stored !== "start" || this.#end) return this.#write();
      if (this.#rows.isAskedToStop()) this.run.cancel("It was stopped from another process.");
      return this.#pending.due ? this.#write() : undefined;
    });
  }

  #quietly(work: () => Promise<void> | undefined): Promise<void> | undefined {
    const onError = (error: unknown): undefined => {
      this.journal.onTrouble(error);
      if (this.#end) discharge(this);
    };
    try {
      return work()?.catch(onError);
    } catch (error) {
      return onError(error);
    }
  }

  #write(): Promise<void> | undefined {
    if (this.#writing) return this.#writing.then(() => this.#write());
    if (this.#stored === "end") return undefined;
    const waiting = this.journal.write(() => this.#writeSlice());
    if (!waiting && !this.#pending.due) return undefined;
    this.#writing = (async () => {
      for (await waiting; this.#pending.due; await this.journal.write(() => this.#writeSlice())) await nextTick();
    })().finally(() => {
      this.#writing = undefined;
    });
    return this.#writing;
  }

  /** Returns the bookkeeping that holds once the transaction has committed. */
  #writeSlice(): () => void {
    if (this.#stored === "nothing") this.#writeStart();
    const clock = this.run.clock.slice(this.#clockWritten);
    if (clock.length > 0) this.#rows.append("clock", clock);
    const { calls, isLast, written } = this.#pending.slice(SLICE_BYTES);
    if (calls.length > 0) this.#rows.append("calls", calls);
    const end = isLast ? this.#end : undefined;
    if (end) {
      this.#rows.append("end", end.entry);
      this.#rows.close(end.status, end.at);
    }
    return () => {
      written();
      this.#clockWritten += clock.length;
      this.#stored = end ? "end" : "start";
      if (end) discharge(this);
    };
  }

  #writeStart(): void {
    const { code, payloads = {}, background } = this.run.input;
    const keepsPayloads = this.#pending.needed || !this.#end || payloadChars(payloads) <= COURTESY_BYTES;
    this.#rows.open();
    this.#rows.append("start", {
      code,
      payloads: keepsPayloads ? payloads : undefined,
      background,
      seed: this.run.seed,
      scope: this.journal.scope,
    });
  }
}
