import { cancellation, type ErrorData, FabricError } from "../../guest-types/errors.js";
import type { Coordination } from "../../guest-types/mesh/directory.js";
import type { Principal } from "../../guest-types/principal.js";
import { pathOfResource } from "../../guest-types/resources.js";
import { onAbort } from "../../platform/async.js";
import { copied } from "../../platform/scheduler/large-value.js";
import { startInSlices } from "../../platform/scheduler/time-slices.js";
import { PlainCopier } from "../../platform/values/plain-value.js";
import { Call, type CallResult } from "../model/call.js";
import type { CallOutcome } from "../model/outcome.js";
import type { Wait } from "../model/ports.js";
import type { Run } from "../model/run.js";
import type { Recalled } from "../model/takeover.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { Registry } from "../registry/registry.js";
import { type Allowlist, requireListed } from "./allowlist.js";
import type { Authorizer } from "./approval/authorizer.js";
import type { RequiredApprovals } from "./approval/denial.js";
import { searchFilter } from "./approval/search-filter.js";
import { canonicalArguments } from "./arguments.js";
import { contextOf } from "./call-context.js";
import { InFlight } from "./conflicts.js";
import { type ExternalCall, resolveExternal } from "./external-call.js";
import { errorDataOf, failureOf, isThenable, outcomeOf, resultOf } from "./handler-result.js";
import { parseArguments, parseResult } from "./parse.js";
import { updateFootprint } from "./real-footprint.js";
import { type Eager, ready, runEagerly } from "./run-eagerly.js";

const MAX_NESTING = 16;

type RunCall = Call<Run>;
type Answer = CallResult & { error?: ErrorData };
/** `failure` is set if the action says that its result means a failure. */
type Completion = { result: CallResult; failure?: string };

interface GateOptions {
  allowlist: Allowlist | undefined;
  /** Rolls back what a crash has left half made. `pending` is set while it does. */
  transactions: { recover(): Wait; readonly pending: Wait };
}

/** The one way by which any call reaches any action. */
export class Gate {
  readonly #inFlight = new InFlight();

  constructor(
    private readonly registry: Registry,
    private readonly authorizer: Authorizer,
    private readonly coordination: Coordination,
    private readonly options: GateOptions,
  ) {}

  /**
   * Takes a call through its stages. A failure is part of the answer. With `asProperty`, the ref is a property path
   * as a program writes it, such as `mcp.a.get_sum` for `mcp.a.get-sum`.
   */
  pass(call: RunCall, given: readonly unknown[], asProperty: boolean): Promise<Answer> {
    return runEagerly(this.#stages(call, given, asProperty));
  }

  *#stages(call: RunCall, given: readonly unknown[], asProperty: boolean): Eager<Answer> {
    let completion: Completion | undefined;
    try {
      const { transactions } = this.options;
      const recovering = call.position === 0 ? transactions.recover() : transactions.pending;
      if (recovering) yield recovering;
      const action = yield* this.#resolve(call, call.ref, asProperty);
      const args = yield* this.#validate(call, action, given);
      yield* parseArguments(call, args);
      call.setArguments(args);
      const recalled = call.run.attempt && (yield* ready(call.run.attempt.recall(call)));
      if (recalled) return yield* this.#recall(call, args, recalled);
      const required = yield* this.#assess(call);
      completion = yield* this.#replay(call);
      if (!completion) {
        yield* this.#admit(call, required);
        completion = yield* this.#run(call, args);
      }
    } catch (thrown) {
      return yield* this.#recordError(call, thrown);
    }
    return yield* this.#record(call, completion);
  }

  *#resolve(call: RunCall, ref: string, asProperty: boolean): Eager<RegisteredAction> {
    const action = yield* ready(this.registry.resolve(ref, asProperty));
    call.setAction(action);
    return action;
  }

  /** Repairs and validates the arguments. If the action forwards, the call becomes a call of the target. */
  *#validate(call: RunCall, action: RegisteredAction, given: readonly unknown[]): Eager<unknown> {
    const args = canonicalArguments(action, given);
    const forwarded = action.definition.forward?.(args);
    if (!forwarded) return args;
    return yield* this.#validate(call, yield* this.#resolve(call, forwarded.ref, false), [forwarded.args]);
  }

  /** Computes the footprint and the approvals that it requires. A denied call throws here, before it can be replayed. */
  *#assess(call: RunCall): Eager<RequiredApprovals | undefined> {
    const { run } = call;
    updateFootprint(call);
    if (run.listener) run.emit({ type: "call_started", runId: run.id, call: call.record });
    requireListed(this.options.allowlist, call);
    const preparing = this.authorizer.prepare(call);
    if (preparing) {
      yield preparing;
      if (call.aborted) throw cancellation();
      updateFootprint(call);
    }
    return this.authorizer.requiredApprovals(call);
  }

  *#replay(call: RunCall): Eager<Completion | undefined> {
    const result = yield* ready(
      call.run.replay?.answer(call, (run, recorded) => this.authorizer.approveReplay(call, run, recorded)),
    );
    return result && { result };
  }

  /** Ends a call as an earlier attempt of its run did. That attempt had the approvals. */
  *#recall(call: RunCall, args: unknown, { outcome, answer, isRenewed }: Recalled): Eager<Answer> {
    const { run } = call;
    if (run.listener) run.emit({ type: "call_started", runId: run.id, call: call.record });
    if (isRenewed) yield runEagerly(this.#run(call, args)).catch(() => {});
    if (answer.error) call.error = answer.error;
    else {
      call.result = answer;
      run.viewable.add(call, answer.value);
    }
    yield* ready(this.#finish(call, outcome));
    return answer;
  }

  /** Gets the approvals, and then writes an effect to the journal before it starts. */
  *#admit(call: RunCall, required: RequiredApprovals | undefined): Eager {
    yield* ready(this.#approve(call, required));
    const recording = call.run.recorder.starting(call);
    yield* ready(recording);
    // Files that the run has read are compared before and after an effect, so that its own changes are not stale.
    const watching = call.run.reads.effects.starting(call);
    yield* ready(watching);
    // An earlier call may have moved a symlink onto this call's path during those waits.
    if (recording || watching) yield* ready(this.#reauthorize(call));
    call.run.attempt?.takeover.requireHeld?.();
    if (call.aborted) throw cancellation();
  }

  *#run(call: RunCall, args: unknown): Eager<Completion> {
    const { definition } = call.action as RegisteredAction;
    this.#inFlight.enter(call);
    call.started = true;
    const context = contextOf(call, this.authorizer, this.coordination, {
      call: (ref, nestedArgs) => this.call(call.run, ref, nestedArgs, call),
      amend: (otherArgs) => this.#amend(call, otherArgs),
      reauthorize: () =>
        call.run.reads.effects.restarting(call)?.then(() => this.#reauthorize(call)) ?? this.#reauthorize(call),
    });
    const returned = definition.run?.(call.parsed ? call.parsed.args : args, context);
    // A plain value is copied with no wait, in which the next handler could change it.
    const value = yield* parseResult(call, isThenable(returned) ? yield Promise.resolve(returned) : returned);
    const result = yield* ready(resultOf(call, value));
    return { result, failure: definition.failure ? yield* ready(failureOf(call, result.value)) : undefined };
  }

  *#record(call: RunCall, { result, failure }: Completion): Eager<Answer> {
    yield* ready(call.run.reads.effects.ended(call));
    call.result = result;
    call.run.viewable.add(call, result.value);
    if (failure !== undefined) call.error = { code: "unsuccessful", message: failure };
    yield* ready(this.#finish(call, failure === undefined ? "succeeded" : "failed"));
    return result;
  }

  *#recordError(call: RunCall, thrown: unknown): Eager<Answer> {
    const error = errorDataOf(thrown, call.run.kernel);
    if (call.outcome === "running") call.error = error;
    const outcome = outcomeOf(thrown, call);
    yield* ready(call.run.reads.effects.ended(call));
    yield Promise.resolve(outcome === "cancelled" ? this.finishAborted(call) : this.#finish(call, outcome));
    return { error };
  }

  /** Makes a call by ref from the host's side. It rejects on failure. */
  async call(run: Run, ref: string, args: unknown, parent?: RunCall): Promise<unknown> {
    if (run.ending || parent?.aborted) throw cancellation();
    const ancestors: RunCall[] = [];
    for (let ancestor = parent; ancestor; ancestor = ancestor.parent) ancestors.push(ancestor);
    if (ancestors.length > MAX_NESTING)
      throw new FabricError("limit_exceeded", `Calls may be nested at most ${MAX_NESTING} deep.`);
    const copier = new PlainCopier();
    const given = [copier.copy(args)];
    const call = new Call(run, String(ref), copier.bytes, parent);
    call.isOnlyReturned = !parent && run.isTextOnly;
    const stopListening = onAbort(parent?.signal, () => call.abort());
    const { value, error } = await this.pass(call, given, false);
    stopListening();
    if (error) throw new FabricError(error.code, error.message, { details: error.details });
    // The results of the ancestors may be made from another project's text, so they count as outside too.
    const { outside } = call.footprint;
    if (outside?.length) for (const ancestor of ancestors) ancestor.widen(outside);
    // The journal may have yet to write the result, and the caller is free to change what it gets.
    return startInSlices(copied(value));
  }

  /** Applies the policy and the approver to a call that runs elsewhere. It rejects on denial, and records nothing. */
  async authorize(external: ExternalCall, by: Principal, signal: AbortSignal): Promise<void> {
    const { authorizer } = this;
    const call = await resolveExternal(external, by, this.registry);
    requireListed(this.options.allowlist, call);
    await authorizer.prepare(call);
    if (external.findDisclosures) {
      // This throws for a call that is denied outright, which saves the search.
      authorizer.requiredApprovals(call);
      const content = await external.findDisclosures(call.view, {
        searchFilter: (root) => searchFilter(authorizer, call, root),
        mayDisclose: (disclosure) => authorizer.mayDisclose(call, disclosure),
        disclosedByReading: (resource) => authorizer.disclosedByReading(resource, call),
      });
      call.pendingDisclosure = { content, isCallApproved: false };
    }
    signal.throwIfAborted();
    const stopListening = onAbort(signal, () => call.abort());
    try {
      await this.#approve(call, authorizer.requiredApprovals(call));
    } finally {
      stopListening();
    }
  }

  /** Ends an aborted call: as succeeded if the change that it announced was made all the same, and else as cancelled. */
  finishAborted(call: RunCall): Wait {
    const finish = (isMade: boolean | undefined): Wait => {
      if (!isMade || call.outcome !== "running") return this.#finish(call, "cancelled");
      call.result = { value: call.change?.result };
      call.error = undefined;
      return this.#finish(call, "succeeded");
    };
    const isMade = call.change?.isMade?.();
    return isMade instanceof Promise ? isMade.then(finish) : finish(isMade);
  }

  #finish(call: RunCall, outcome: CallOutcome): Wait {
    const { run } = call;
    if (!call.end(outcome)) return undefined;
    (run.attempt ?? run.replay)?.noteEnd(call);
    if (run.listener) run.emit({ type: "call_ended", runId: run.id, call: call.record });
    return run.recorder.ended(call);
  }

  /** Nobody is asked about a write to a claimed path, and a claim that was made while a person decided still counts. */
  #approve(call: Call, required: RequiredApprovals | undefined): Wait {
    const requireUnclaimed = (): void => {
      const paths = call.footprint.writes?.flatMap((resource) => pathOfResource(resource) ?? []);
      if (paths?.length) this.coordination.requireUnclaimed(paths, { agent: call.run.principal });
    };
    requireUnclaimed();
    const approving = this.authorizer.approve(call, required);
    call.isAwaitingApproval = approving !== undefined;
    return approving?.then(() => {
      call.isAwaitingApproval = false;
      requireUnclaimed();
    });
  }

  async #amend(call: Call, args: unknown): Promise<unknown> {
    call.amendedArgs = canonicalArguments(call.action as RegisteredAction, [args]);
    if (call.parsed || call.action?.definition.needsApproval) await runEagerly(parseArguments(call, call.amendedArgs));
    await this.authorizer.prepare(call);
    updateFootprint(call);
    await this.#approve(call, this.authorizer.requiredApprovals(call));
    return call.actionArgs;
  }

  #reauthorize(call: Call): Wait {
    const approved = JSON.stringify(call.footprint);
    updateFootprint(call);
    if (JSON.stringify(call.footprint) === approved) return undefined;
    return this.#approve(call, this.authorizer.requiredApprovals(call));
  }
}
