import { type ErrorData, errorMessage, FabricError, ResultTooLarge, toErrorData } from "../../guest-types/errors.js";
import { PlainCopier, settledCopy } from "../../guest-types/plain-value.js";
import { onAbort } from "../../platform/async.js";
import { copied } from "../../platform/scheduler/large-value.js";
import { startInSlices } from "../../platform/scheduler/time-slices.js";
import { Call, cancellation, LostResult } from "../model/call.js";
import type { CallOutcome } from "../model/outcome.js";
import type { Run } from "../model/run.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { Registry } from "../registry/registry.js";
import type { Authorizer } from "./approval/authorizer.js";
import { Denial } from "./approval/denial.js";
import { canonicalArguments } from "./arguments.js";
import { contextOf } from "./call-context.js";
import { InFlight } from "./conflicts.js";

const MAX_NESTING = 16;

export interface Answer {
  value?: unknown;
  error?: ErrorData;
}

/** The one way by which any call reaches any action. */
export class Gate {
  readonly #inFlight = new InFlight();

  constructor(
    private readonly registry: Registry,
    private readonly authority: Authorizer,
  ) {}

  /** A call by ref from the host's side. It rejects on failure. */
  async call(run: Run, ref: string, args: unknown, parent?: Call): Promise<unknown> {
    if (run.ending || parent?.aborted) throw cancellation();
    let depth = 0;
    for (let above = parent; above; above = above.parent) depth++;
    if (depth > MAX_NESTING)
      throw new FabricError("limit_exceeded", `Calls may be nested at most ${MAX_NESTING} deep.`);
    const copier = new PlainCopier();
    const given = [copier.copy(args)];
    const call = new Call(run, String(ref), copier.bytes, parent);
    call.isOnlyReturned = !parent && run.isTextOnly;
    const stopListening = onAbort(parent?.signal, () => call.abort());
    const { value, error } = await this.pass(call, given, false);
    stopListening();
    if (error) throw new FabricError(error.code, error.message, { details: error.details });
    // What the calls above make of another project's text is that project's too.
    const { outside } = call.footprint;
    if (outside?.length) for (let above = parent; above; above = above.parent) above.widen(outside);
    // The journal may have yet to write the result, and the caller is free to change what it gets.
    return startInSlices(copied(value));
  }

  /** Nothing is awaited before the handler starts unless it must be, so that handlers start in the order of their calls. */
  async pass(call: Call, given: readonly unknown[], asProperty: boolean): Promise<Answer> {
    const { run } = call;
    let result: Answer | undefined;
    let failure: string | undefined;
    try {
      let args: unknown;
      for (let next = { ref: call.ref, given, asProperty }; ; ) {
        const found = this.registry.resolve(next.ref, next.asProperty);
        const entry = found instanceof Promise ? await found : found;
        call.setAction(entry);
        args = startInSlices(canonicalArguments(entry, next.given));
        if (args instanceof Promise) {
          run.repairs.push(args.catch(() => {}));
          args = await args;
        }
        const forwarded = entry.definition.forward?.(args);
        if (!forwarded) break;
        next = { ref: forwarded.ref, given: [forwarded.args], asProperty: false };
      }
      call.setArguments(args);
      if (run.listener) run.emit({ type: "call_started", runId: run.id, call: call.record });

      const needs = this.authority.requiredApprovals(call);
      const replaying = run.replay?.answer(call, (past, calls) => this.authority.approveReplay(call, past, calls));
      result = replaying instanceof Promise ? await replaying : replaying;
      if (!result) {
        const approval = this.authority.approve(call, needs);
        if (approval) await approval;
        const recorded = run.recorder.starting(call);
        if (recorded) await recorded;
        const compared = run.reads.effects.starting(call);
        if (compared) await compared;
        // An earlier call may have moved a symlink onto its path during those waits.
        const renewal = (recorded || compared) && this.#reauthorize(call);
        if (renewal) await renewal;
        if (call.aborted) throw cancellation();
        this.#inFlight.enter(call);
        call.started = true;
        const context = contextOf(
          call,
          this.authority,
          (ref, nestedArgs) => this.call(run, ref, nestedArgs, call),
          (otherArgs) => this.#amend(call, otherArgs),
          () => run.reads.effects.restarting(call)?.then(() => this.#reauthorize(call)) ?? this.#reauthorize(call),
        );
        const returned = call.action?.definition.run?.(args, context);
        // With no wait in between, in which the next handler could change what this one returned.
        result = await resultOf(call, isThenable(returned) ? await returned : returned);
        if (call.action?.definition.failure) failure = await failureOf(call, result.value);
      }
    } catch (thrown) {
      const error = errorDataOf(thrown);
      if (call.outcome === "running") call.error = error;
      const outcome = outcomeOf(thrown, call);
      const comparing = run.reads.effects.ended(call);
      if (comparing) await comparing;
      await (outcome === "cancelled" ? this.finishAborted(call) : this.finish(call, outcome));
      return { error };
    }
    const comparing = run.reads.effects.ended(call);
    if (comparing) await comparing;
    call.result = result;
    run.viewable.add(call, result.value);
    if (failure !== undefined) call.error = { code: "unsuccessful", message: failure };
    const recorded = this.finish(call, failure === undefined ? "succeeded" : "failed");
    if (recorded) await recorded;
    return result;
  }

  async #amend(call: Call, args: unknown): Promise<unknown> {
    call.amendedArgs = await startInSlices(canonicalArguments(call.action as RegisteredAction, [args]));
    call.updateFootprint();
    await this.authority.approve(call, this.authority.requiredApprovals(call));
    return call.amendedArgs;
  }

  #reauthorize(call: Call): Promise<void> | undefined {
    const approved = JSON.stringify(call.footprint);
    call.updateFootprint();
    if (JSON.stringify(call.footprint) === approved) return undefined;
    return this.authority.approve(call, this.authority.requiredApprovals(call));
  }

  /** Ends an aborted call: as succeeded if the change that it announced was made all the same, and else as cancelled. */
  finishAborted(call: Call): Promise<void> | undefined {
    const finish = (isMade: boolean | undefined): Promise<void> | undefined => {
      if (!isMade || call.outcome !== "running") return this.finish(call, "cancelled");
      [call.result, call.error] = [{ value: call.change?.result }, undefined];
      return this.finish(call, "succeeded");
    };
    const isMade = call.change?.isMade?.();
    return isMade instanceof Promise ? isMade.then(finish) : finish(isMade);
  }

  /** Gives a promise only while the journal has yet to hold the end of an effect. */
  finish(call: Call, outcome: CallOutcome): Promise<void> | undefined {
    const { run } = call;
    if (!call.end(outcome)) return undefined;
    run.replay?.noteEnd(call);
    if (run.listener) run.emit({ type: "call_ended", runId: run.id, call: call.record });
    return run.recorder.ended(call);
  }
}

function isThenable(value: unknown): boolean {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

/** A handler may throw anything, and only plain data can go on to the program. */
function errorDataOf(thrown: unknown): ErrorData {
  try {
    return new PlainCopier().copy(toErrorData(thrown)) as ErrorData;
  } catch {
    return { code: "action_failed", message: "The action threw a value that cannot be put into words." };
  }
}

async function resultOf(call: Call, value: unknown): Promise<{ value?: unknown }> {
  let isRejected = false;
  // The promises in it are awaited in turn, and a later one that rejects first would count as unhandled.
  const copier = new PlainCopier((promise) => void promise.catch(() => (isRejected = true)));
  try {
    const result = await settledCopy(value, copier);
    call.bytes += copier.bytes;
    return result;
  } catch (error) {
    throw call.isEffect && !isRejected ? new LostResult(call) : error;
  }
}

/** Code without types says "none" with any falsy value, and may give a promise, or an error for its message. */
async function failureOf({ action: entry, ref, run }: Call, value: unknown): Promise<string | undefined> {
  try {
    const failure: unknown = await entry?.definition.failure?.(value as never);
    return failure ? errorMessage(failure) : undefined;
  } catch (error) {
    // To count it as failed would have a resumed run repeat it.
    run.notes.add(`${ref} was carried out, but could not tell whether it had worked: ${errorDataOf(error).message}`);
    return undefined;
  }
}

function outcomeOf(error: unknown, call: Call): CallOutcome {
  if (error instanceof ResultTooLarge || (error instanceof LostResult && error.call === call)) return "succeeded";
  if (call.aborted) return "cancelled";
  if (call.started) return "failed";
  return error instanceof Denial ? "denied" : call.error?.code === "indeterminate" ? "indeterminate" : "failed";
}
