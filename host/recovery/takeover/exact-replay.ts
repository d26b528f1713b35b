// The program is the same as in the earlier attempts and gets the same answers in the same order, so no record is stale.
import { cancellation, toErrorData } from "../../../guest-types/errors.js";
import type { TurnLog } from "../../../kernel/turn-log.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import { StepQueue } from "../../../platform/scheduler/time-slices.js";
import { storedArguments } from "../../journal/stored-call.js";
import { type Call, LostResult } from "../../model/call.js";
import type { Run } from "../../model/run.js";
import type { Attempt, Recalled, Takeover } from "../../model/takeover.js";
import { type ChainCall, type RecordedChain, ReplayKeys } from "../recorded-chain.js";
import { indeterminate, restoreState } from "../replay.js";

type Recorded = RecordedChain["unkeyed"][number] & Partial<ChainCall>;

export class ExactReplay implements Attempt {
  readonly #keys = new ReplayKeys();
  readonly #queue = new StepQueue();
  /** A transient or invalid call is stored without arguments, and is known by its place among those with its ref. */
  readonly #unkeyed = new Map<string, Recorded[]>();
  readonly #seen = new WeakSet<Call>();
  #callCount = 0;

  constructor(
    readonly takeover: Takeover,
    readonly turns: TurnLog,
    private readonly chain: RecordedChain,
    private readonly run: Run,
    private readonly renewed: ReadonlySet<unknown>,
  ) {
    for (const { index } of [...chain.calls.values(), ...chain.unkeyed])
      this.#callCount = Math.max(this.#callCount, index + 1);
    for (const call of chain.unkeyed.toReversed()) {
      const kind = `${call.parent} ${call.ref}`;
      if (!this.#unkeyed.get(kind)?.push(call)) this.#unkeyed.set(kind, [call]);
    }
  }

  nextIndex(): number {
    return this.#callCount++;
  }

  async recall(call: Call): Promise<Recalled | undefined> {
    this.#seen.add(call);
    const isKeyed = !call.transient && call.args !== undefined;
    const recorded = await (isKeyed ? this.#queue.add(this.#findKeyed(call)) : this.#findUnkeyed(call));
    if (recorded && !recorded.isCutOff) return this.#finished(call, recorded);
    // The parent's handler runs again only to renew its effect, so a nested call with no record is not made.
    if (call.parent?.replayed) return { outcome: "cancelled", answer: { error: toErrorData(cancellation()) } };
    let root = call;
    while (root.parent) root = root.parent;
    // An open transient call is made anew like any other, and the program may yet cancel a call during the replay.
    root.onUnanswered?.();
    await this.turns.caughtUp;
    if (call.aborted) throw cancellation();
    call.isRecorded = false;
    if (recorded?.outcome !== "succeeded" && recorded?.outcome !== "indeterminate") return undefined;
    this.#restore(call, recorded);
    if (recorded.outcome === "succeeded") return { outcome: "succeeded", answer: recorded.result ?? {} };
    return { outcome: "indeterminate", answer: { error: toErrorData(indeterminate(call, this.run)) } };
  }

  /** A call that fails before it can be recalled fails in each attempt, and is written once. */
  noteEnd(call: Call): void {
    if (!this.#seen.has(call)) this.#findUnkeyed(call);
  }

  *#findKeyed(call: Call): Steps<Recorded | undefined> {
    const args = yield* storedArguments(call.args);
    const key = this.#keys.next({ index: call.position, ref: call.ref, parent: call.parent?.position, ...args });
    return this.#match(call, this.chain.calls.get(key));
  }

  #findUnkeyed(call: Call): Recorded | undefined {
    return this.#match(call, this.#unkeyed.get(`${call.parent?.index} ${call.ref}`)?.pop());
  }

  /** Each new call is written, even while it is open: a gap would give a later, identical call its key. */
  #match(call: Call, recorded: Recorded | undefined): Recorded | undefined {
    if (recorded) call.continueRecord(recorded, !recorded.isCutOff);
    else this.run.recorder.opened(call);
    return recorded;
  }

  #finished(call: Call, recorded: Recorded): Recalled {
    const { outcome, result, thrown, error, started } = recorded;
    const isRenewed = started && (call.transient || (!error && this.renewed.has(recorded)));
    call.replayed = true;
    this.#restore(call, isRenewed ? { ...recorded, facts: [], images: [] } : recorded);
    if (outcome === "indeterminate" && thrown) this.run.notes.add(thrown.message);
    const answer = thrown ? { error: thrown } : result;
    return { outcome, isRenewed, answer: answer ?? { error: toErrorData(new LostResult(call)) } };
  }

  #restore(call: Call, recorded: Recorded): void {
    const { started, footprint, approval, discloses, error, partial = false } = recorded;
    Object.assign(call, { started, footprint, approval, discloses, isPartial: partial });
    if (!recorded.isCutOff) call.error = error;
    restoreState(this.run, call, recorded);
  }
}
