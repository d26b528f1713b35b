// A resumed program runs from its start, and the gate offers each of its calls to `Replay.answer`:
// 1. The call's key finds its record in the chain of earlier runs (recorded-chain.ts).
// 2. If the record is indeterminate, the call fails, since its effect may have happened.
// 3. If the record succeeded and is not stale, the call gets the recorded result once that is approved.
// 4. Any other call runs live, and what it changes makes later records stale.
import { FabricError } from "../../guest-types/errors.js";
import { type Access, contestedResource, hasEffect } from "../../guest-types/resources.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import { StepQueue } from "../../platform/scheduler/time-slices.js";
import { counted, listNames } from "../../platform/values/nearest-name.js";
import { storedArguments } from "../journal/stored-call.js";
import { type Call, LostResult } from "../model/call.js";
import { FootprintIndex } from "../model/footprint-index.js";
import type { RecordedCall, RecordedRun, Replayer } from "../model/ports.js";
import type { Run } from "../model/run.js";
import { listCalls } from "../render/failure.js";
import { type ChainCall, ChangedProviders, type RecordedChain, ReplayKeys } from "./recorded-chain.js";
import type { Subjects } from "./subjects.js";

type Result = { value?: unknown } | undefined;
type Approve = (run: RecordedRun, calls: RecordedCall[]) => Promise<void> | undefined;

/** Answers a resumed run's calls from the journal, for as long as the recorded results are still valid. */
export class Replay implements Replayer {
  readonly #keys = new ReplayKeys();
  /** Live calls that have changed something, each with the index of the first call that arrived after it. */
  readonly #changes = new FootprintIndex<Access & { before: number }>();
  /** Live effects that have not ended. */
  readonly #inFlight = new FootprintIndex<Call>();
  readonly #providers: ChangedProviders;
  readonly #failedBefore = new WeakSet<Call>();
  /** The recorded effects that were replayed, and the highest `order` among them. */
  readonly #replayed = new FootprintIndex<ChainCall>();
  #lastReplayedOrder = -1;
  readonly #reached = new Set<ChainCall>();
  /** Effects that run live although they have, or may have, happened before. */
  readonly #repeats: Call[] = [];
  readonly #queue = new StepQueue();

  constructor(
    private readonly chain: RecordedChain,
    private readonly run: Run,
    private readonly subjects: Subjects,
  ) {
    this.#providers = new ChangedProviders(subjects);
  }

  get continues(): string {
    return this.chain.last.id;
  }

  /** Returns undefined for a call that must run live. Calls are answered in order, so a slow one delays the rest. */
  answer(call: Call, approve: Approve): Result | Promise<Result> {
    return this.#queue.add(this.#answer(call, approve));
  }

  *#answer(call: Call, approve: Approve): Steps<Result> {
    if (call.transient || call.action?.definition.isNeverReplayed) return undefined;
    const recorded = yield* this.#findRecord(call);
    if (recorded?.outcome === "indeterminate" && !recorded.retried) throw indeterminate(call, this.run);
    if (recorded?.outcome === "succeeded" && !recorded.isReadWrapper && !this.#isStale(call, recorded)) {
      // A result that was only returned is recorded truncated. The new program may need all of it.
      const isTruncated = recorded.partial && !this.run.allowsPartial(call, call.isEffect ? "size" : "speed");
      if (isTruncated && call.isEffect) return this.#replay(call, recorded, { isLost: true });
      if (!isTruncated && (recorded.result || recorded.error)) {
        // Whoever resumes a run need not be the one who was allowed to see this result.
        if (recorded.footprint.outside?.length) call.widen(recorded.footprint.outside);
        const approval = approve(recorded.madeIn, [recorded, ...recorded.nested]);
        if (approval) yield approval;
        return this.#replay(call, recorded, { isLost: !recorded.result });
      }
      this.#refuseIfChangedLater(call, recorded);
    }
    this.#noteLive(call, recorded);
    return undefined;
  }

  *#findRecord(call: Call): Steps<ChainCall | undefined> {
    const args = yield* storedArguments(call.args);
    const key = this.#keys.next({ index: call.index, ref: call.ref, parent: call.parent?.index, ...args });
    const recorded = this.chain.calls.get(key);
    if (!recorded) return undefined;
    this.#reached.add(recorded);
    this.subjects.match(call, recorded);
    return recorded;
  }

  #noteLive(call: Call, recorded: ChainCall | undefined): void {
    if (recorded?.outcome === "failed") this.#failedBefore.add(call);
    if (!call.isEffect) return;
    if (recorded?.outcome === "succeeded" || recorded?.retried) this.#repeats.push(call);
    call.onEnd(this.#inFlight.add(call));
    this.#providers.add(call);
  }

  noteEnd(call: Call): void {
    this.subjects.noteEnd(call);
    if (!call.isEffect || !call.started) return;
    const failedBefore = this.#failedBefore.has(call);
    // A call that failed before and fails again changes nothing that the recorded calls had not seen.
    const changed = call.action?.definition.undoable
      ? call.change !== undefined
      : call.outcome === "succeeded" || !failedBefore;
    if (!changed) return;
    this.subjects.whenObserved(call, call.result?.value, () => {
      this.#changes.add({ risk: call.risk, footprint: call.footprint, before: call.run.calls.length });
    });
  }

  *describe(calls: readonly Call[]): Steps<string> {
    const replayed = calls.filter((call) => call.replayed);
    const refs = [...new Set(replayed.map(({ ref }) => ref))];
    const what = `${counted(replayed.length, "call")} replayed from the journal${refs.length > 0 ? ` (${listNames(refs, 5)})` : ""}`;
    const repeats = this.#repeats.filter(({ started }) => started);
    const omitted: ChainCall[] = [];
    yield* each(this.chain.calls.values(), (call) => {
      if (call.outcome === "succeeded" && call.parent === undefined && hasEffect(call) && !this.#reached.has(call))
        omitted.push(call);
    });
    return [
      `Resumed run ${this.continues}: ${what}, ${calls.filter(({ started }) => started).length} run live.`,
      repeats.length > 0 && `Run again, since the earlier result was stale or unknown: ${yield* listCalls(repeats)}.`,
      omitted.length > 0 &&
        this.run.ending?.status === "completed" &&
        `Done earlier and not taken back, though this program did not ask for it: ${yield* listCalls(omitted)}.`,
    ]
      .filter(Boolean)
      .join(" ");
  }

  #isStale(call: Call, { stale, startedAlone, order }: ChainCall): boolean {
    if (this.subjects.isGone(call)) return false;
    if (stale || this.#providers.affect(call)) return true;
    // The program now makes this call after an effect that it used to precede, as with a test and its fix.
    if (startedAlone && order < this.#lastReplayedOrder && this.#replayed.some(call, (effect) => effect.order > order))
      return true;
    // A live call changed something that this call touches, and had ended before this call was made.
    if (this.#changes.some(call, ({ before }) => before <= call.index)) return true;
    // A read must see a live write of its file that was called before it and has not ended.
    return (
      !call.isEffect &&
      this.#inFlight.some(call, (live) => contestedResource(live.footprint, call.footprint) !== undefined)
    );
  }

  /** `isLost` means that the call succeeded but its result was not kept, which the program gets as an error. */
  #replay(call: Call, recorded: ChainCall, { isLost }: { isLost: boolean }): Result {
    const { result, order } = recorded;
    call.replayed = true;
    if (recorded.changed) {
      this.subjects.whenObserved(call, result?.value, () => {
        this.#replayed.add(recorded);
        this.#lastReplayedOrder = Math.max(this.#lastReplayedOrder, order);
      });
    }
    restoreState(this.run, call, recorded);
    if (isLost) throw new LostResult(call);
    return result;
  }

  /** Repeating a read after the effects that followed it would lead the program to repeat those effects. */
  #refuseIfChangedLater(call: Call, { order }: ChainCall): void {
    let later: ChainCall | undefined;
    this.chain.effects.some(call, (effect) => {
      if (effect.order > order) later = effect;
      return later !== undefined;
    });
    if (!later) return;
    const message = `The result of this ${call.ref} was too large to keep, and ${later.ref} may have changed it since.`;
    const hint = "Send a program that does only the remaining work, without `resume`.";
    throw new FabricError("resume_failed", message, { hint });
  }
}

/** Gives the run what a recorded call had left in its own: facts, images, and the version of a file that it read. */
export function restoreState(run: Run, call: Call, { facts = [], images = [], expected }: Partial<ChainCall>): void {
  for (const fact of facts) run.remember(call, fact);
  for (const image of images) run.attach(call, image);
  if (expected) run.reads.replay(expected.version);
}

export function indeterminate({ ref, summary }: Call, run: Run): FabricError {
  const message = `${ref}${summary && ` (${summary})`} is indeterminate: it was cut off, so it may or may not have had its effect. It was not run again.`;
  const error = new FabricError("indeterminate", message, {
    hint: `Check, then take it out of the program, or resume run ${run.id} to run it again.`,
  });
  // The program may catch the error, so the note makes sure that the outcome still reports it.
  run.notes.add(error.message);
  return error;
}
