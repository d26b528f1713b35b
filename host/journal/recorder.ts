import { setImmediate as nextTick } from "node:timers/promises";
import type { FileChange } from "../../guest-types/action.js";
import { oneLine } from "../../guest-types/clip.js";
import { FabricError } from "../../guest-types/errors.js";
import { KiB, LIMITS, MiB } from "../../guest-types/limits.js";
import { payloadChars } from "../input.js";
import type { Outcome } from "../outcome.js";
import type { Call } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { discharge, enlist, type Writer } from "./backlog.js";
import type { Journal } from "./journal.js";
import { thisOwner } from "./owner.js";
import type { Entries, StoredCall } from "./records.js";
import { fileReadBy, stampOf, storedArguments, storedCall } from "./stored-call.js";

/** What is kept of reads that no effect follows. Those can be made again, so keeping them is only a courtesy. */
const COURTESY_BYTES = 256 * KiB;
/** The most that one transaction writes, so that the host's thread is never held for long. */
const SLICE_BYTES = MiB;
const BYTES_PER_CALL = 400;

/** Writes one run to the journal: effects before and after they happen, all else at leisure. */
export class Recorder implements Writer {
  /** Calls to write, with what was noted of each while it could still be known. */
  readonly #pending = new Map<Call, Partial<StoredCall>>();
  #heldBytes = 0;
  #courtesyLeft = COURTESY_BYTES;
  #hasRow = false;
  /** An effect or a wider audience depends on all that is pending, so it is written whole. */
  #urgent = false;
  #clockWritten = 0;
  #changeCount = 0;
  #flushing: Promise<void> | undefined;
  #end: { outcome: Outcome; at: number; valueChars: number } | undefined;
  #done = false;

  constructor(
    readonly journal: Journal,
    private readonly run: Run,
  ) {}

  /** From now on, other processes come to see the run. */
  begin(): void {
    enlist(this);
  }

  /** Writes all that is pending. Gives a promise only if that takes more than one step. */
  flush(): Promise<void> | undefined {
    this.#urgent = true;
    return this.#write();
  }

  /** An undoable call does nothing before `beforeChange`, which writes it. */
  starting(call: Call): Promise<void> | undefined {
    if (!call.isEffect || call.entry?.action.undoable) return undefined;
    this.#pending.set(call, { started: true });
    return this.flush();
  }

  async beforeChange(call: Call, { path, before, after, createsFolder }: FileChange, result: unknown): Promise<void> {
    const key = this.#changeCount++;
    this.#pending.set(call, {});
    await this.flush();
    for (const [side, bytes = new Uint8Array()] of [
      ["before", before],
      ["after", after],
    ] as const) {
      for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
        const part = Buffer.from(bytes.buffer, bytes.byteOffset + at, Math.min(SLICE_BYTES, bytes.length - at));
        await this.journal.write(
          () =>
            void this.journal.run("INSERT INTO contents VALUES (?, ?, ?, ?)", this.run.id, `${key}.${side}`, at, part),
        );
        this.journal.bytesWritten += part.length;
        if (part.length === SLICE_BYTES) await nextTick();
      }
    }
    await this.journal.write(
      () =>
        void this.#append("change", {
          key,
          call: call.index,
          path,
          existed: before !== undefined,
          createsFolder,
          result,
        }),
    );
    if (before) await this.journal.sync();
  }

  ended(call: Call): Promise<void> | undefined {
    if (this.#done) return undefined;
    const file = call.outcome === "succeeded" && !call.replayed ? fileReadBy(call.footprint) : undefined;
    const noted: Partial<StoredCall> = file === undefined ? {} : { stamp: stampOf(file) };
    this.#pending.set(call, noted);
    if (call.isEffect && call.started) return this.#quietly(() => this.flush());
    if (this.#heldBytes + call.bytes <= LIMITS.valueBytes) this.#heldBytes += call.bytes;
    else {
      Object.assign(noted, storedArguments(call.args));
      call.forget();
    }
    return undefined;
  }

  /** Gives a promise only for a run that others depend on, and then only if it cannot be written at once. */
  finish(outcome: Outcome, valueChars: number): Promise<void> | undefined {
    this.#end = { outcome, at: Date.now(), valueChars };
    enlist(this);
    const matters =
      this.run.input.background || this.run.replay || this.run.calls.some((call) => call.isEffect && call.started);
    // A large result need not be held until then.
    if (this.#heldBytes > this.#courtesyLeft && !this.#urgent)
      for (const call of this.#pending.keys()) if (call.bytes > KiB) call.forget();
    return matters ? this.catchUp() : undefined;
  }

  catchUp(): Promise<void> | undefined {
    return this.#quietly(() => {
      const stopping =
        this.#hasRow &&
        !this.#end &&
        this.journal.all("SELECT 1 FROM runs WHERE id = ? AND stopping", this.run.id).length > 0;
      if (stopping) this.run.cancel("It was stopped from another process.");
      return this.#hasRow && !this.#end && !this.#callsAreDue() ? undefined : this.#write();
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

  /** Large reads wait until it is known whether an effect follows them. */
  #callsAreDue(): boolean {
    return this.#pending.size > 0 && (this.#urgent || this.#end !== undefined || this.#heldBytes <= this.#courtesyLeft);
  }

  #write(): Promise<void> | undefined {
    if (this.#flushing) return this.#flushing.then(() => this.#write());
    if (this.#done) return undefined;
    const waiting = this.journal.write(() => this.#writeSlice());
    if (!waiting && !this.#callsAreDue()) return undefined;
    this.#flushing = (async () => {
      await waiting;
      while (this.#callsAreDue()) {
        await nextTick();
        await this.journal.write(() => this.#writeSlice());
      }
    })().finally(() => {
      this.#flushing = undefined;
    });
    return this.#flushing;
  }

  /** Returns the bookkeeping that holds once the transaction has committed. */
  #writeSlice(): () => void {
    const { run, journal } = this;
    if (!this.#hasRow) this.#writeRow();
    const clockEnd = run.clock.length;
    if (clockEnd > this.#clockWritten) this.#append("clock", run.clock.slice(this.#clockWritten));

    const slice = new Map<Call, StoredCall>();
    let [bytes, courtesyLeft] = [0, this.#courtesyLeft];
    for (const [call, noted] of this.#callsAreDue() ? this.#pending : []) {
      if (bytes > SLICE_BYTES) break;
      if (!this.#urgent) courtesyLeft -= call.bytes;
      const whole = this.#urgent || call.isEffect || courtesyLeft >= 0;
      slice.set(call, Object.assign(storedCall(call, whole), noted));
      bytes += BYTES_PER_CALL + (whole ? call.bytes : 0);
    }
    if (slice.size > 0) this.#append("calls", [...slice.values()]);

    const end = slice.size === this.#pending.size ? this.#end : undefined;
    if (end) {
      const { status, text, value, error, logs, conflicts } = end.outcome;
      this.#append("end", {
        text,
        value: run.input.background || end.valueChars <= COURTESY_BYTES ? value : undefined,
        error,
        logs,
        conflicts,
      });
      journal.run("UPDATE runs SET status = ?, ended = ? WHERE id = ?", status, end.at, run.id);
    }
    return () => {
      this.#hasRow = true;
      this.#clockWritten = clockEnd;
      this.#courtesyLeft = courtesyLeft;
      for (const call of slice.keys()) {
        this.#pending.delete(call);
        if (call.outcome !== "running") call.forget();
      }
      if (this.#pending.size === 0) [this.#heldBytes, this.#urgent] = [0, false];
      this.#done = end !== undefined;
      if (end) discharge(this);
    };
  }

  #writeRow(): void {
    const { id, home, startedAt, replay, input, seed, calls } = this.run;
    const { code, payloads = {}, background } = input;
    const brief = JSON.stringify(
      oneLine(
        code ??
          calls
            .slice(0, 1)
            .map(({ ref, summary }) => `${ref} ${summary}`)
            .join(),
        100,
      ),
    );
    const columns = "id, workspace, started, status, owner, resumes, brief";
    const values = [id, home.workspace, startedAt, thisOwner(), replay?.continues ?? null, brief];
    if (
      this.journal.run(`INSERT OR IGNORE INTO runs (${columns}) VALUES (?, ?, ?, 'running', ?, ?, ?)`, ...values) === 0
    ) {
      throw new FabricError("resume_failed", `Another run has just resumed ${replay?.continues}.`);
    }
    const keepsPayloads = this.#urgent || !this.#end || payloadChars(payloads) <= COURTESY_BYTES;
    this.#append("start", { code, payloads: keepsPayloads ? payloads : undefined, background, seed });
  }

  #append<Kind extends keyof Entries>(kind: Kind, body: Entries[Kind]): void {
    const json = JSON.stringify(body);
    this.journal.run("INSERT INTO entries (run, kind, body) VALUES (?, ?, ?)", this.run.id, kind, json);
    this.journal.bytesWritten += json.length;
  }
}
