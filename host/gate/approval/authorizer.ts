// Every approval is decided here. `requiredApprovals` applies the policy, and `approve` gets the answers that it requires.

import type { Footprint, Risk } from "../../../guest-types/action.js";
import type { CommandSandbox } from "../../../guest-types/commands.js";
import { cancellation } from "../../../guest-types/errors.js";
import type { Disclosure } from "../../../guest-types/files/disclosure.js";
import { mayOverlap } from "../../../guest-types/resources.js";
import type { Scope } from "../../../guest-types/scope.js";
import type { Approve } from "../../model/approval.js";
import type { Call } from "../../model/call.js";
import type { RecordedCall, RecordedRun, Wait } from "../../model/ports.js";
import type { RegisteredAction } from "../../registry/registered-action.js";
import { updateFootprint } from "../real-footprint.js";
import { ask } from "./ask.js";
import { Confiner, isConfinable, type SandboxPlan } from "./confinement.js";
import { Denial, describe, nobodyToAsk, type RequiredApprovals } from "./denial.js";
import { Grants } from "./grants.js";
import type { ModeSetting, Modes } from "./modes.js";
import { PathAliases } from "./path-aliases.js";
import { Preparations } from "./preparations.js";
import { missingGrant } from "./scope.js";
import { type OutsideAccess, outsideAccess, type WorkspaceBoundary } from "./workspace-boundary.js";

/** Tells what the results in the journal disclose. */
export interface RecordedDisclosures {
  ofRunSync(id: string): Disclosure[];
  ofCall(run: RecordedRun, call: RecordedCall): Disclosure[];
}

interface AuthorizerOptions {
  scope: Scope | undefined;
  approver: Approve | undefined;
  /** Questions are asked one at a time, in the order of the calls: in each run with this option, else in the whole Fabric. */
  hasQueuePerRun: boolean | undefined;
  /** Starts a queued decision. One answer may release a thousand, which must not block the event loop. */
  schedule(decide: () => Promise<void>): Promise<void>;
  /** Without it, no command can be confined. */
  sandbox?: CommandSandbox;
  onNotice(message: string): void;
}

export class Authorizer {
  readonly pathAliases = new PathAliases();
  readonly confiner: Confiner;
  readonly #preparations = new Preparations();
  readonly #grants = new Grants();
  readonly #waiting = new Set<Call>();
  readonly #queues = new WeakMap<object, Promise<unknown>>();

  constructor(
    private readonly modes: Modes,
    readonly boundary: WorkspaceBoundary,
    private readonly disclosures: RecordedDisclosures,
    private readonly options: AuthorizerOptions,
  ) {
    this.confiner = new Confiner(options.sandbox, options.onNotice);
  }

  /** Finds out what `requiredApprovals` needs to know and cannot wait for. */
  prepare(call: Call): Wait {
    return this.#preparations.after(call.run, this.#probeFor(call));
  }

  /** Whether the mode puts an action's commands in the sandbox. */
  confines(action: RegisteredAction): boolean {
    return this.modes.of(action).confines === true;
  }

  /** Throws if no answer could allow the call. Gives undefined if it needs none. */
  requiredApprovals(call: Call): RequiredApprovals | undefined {
    const { ref, risk, run } = call;
    const { content = [], isCallApproved = false } = call.pendingDisclosure ?? {};

    // The principal, the scopes and the action's mode can each deny the call.
    const restriction = run.principal?.restrict(call.view);
    if (restriction?.deny) throw new Denial(call, restriction.deny);
    const footprint = this.pathAliases.unaliased(call.footprint);
    const missing = this.#missingGrant(call, footprint);
    if (missing) throw new Denial(call, `the scope does not grant ${missing}`);
    const { mode, key, confines } = this.modes.of(call.action as RegisteredAction);
    if (mode === "deny") throw new Denial(call, `${key} is "deny"`);

    // A handler learns at its start whether to confine, so amended arguments cannot change that.
    const wantsSandbox = !call.started && ((confines && risk === "execute") || restriction?.confine);
    const plan = wantsSandbox ? this.#sandboxPlan(call, restriction?.confine?.writableRoots) : {};
    if (!call.started) call.confinement = plan.confinement;
    if (restriction?.confine && !call.confinement)
      throw new Denial(call, `this agent's commands must be confined, and ${plan.obstacle}`);
    this.confiner.warnIfUnavailable(plan);
    const isPreapproved = run.principal?.isPreapproved === true && !plan.isUnavailable;

    // Access outside the workspace has a mode of its own.
    const shown = isCallApproved ? content : [...content, ...this.#savedOutputsIn(footprint, call)];
    const unapproved = isCallApproved ? { outside: call.started ? [] : footprint.outside } : footprint;
    const accesses = this.#outsideAccesses(unapproved, shown);
    if (accesses[0] && this.modes.outside === "deny")
      throw new Denial(call, `${describe(accesses[0])}, and approvals.outside is "deny"`);
    const outside = accesses.filter((access) => !isPreapproved && !this.#grants.coversArea(access, risk));

    // The action itself is asked about unless a session grant covers it, or its nested calls are asked about instead.
    const isGrantedInArea = accesses.length > 0 && accesses.every((one) => this.#grants.coversArea(one, risk, ref));
    // A transient call has no effect but through the calls that it makes.
    const isLeftToNestedCalls = call.transient && key === `approvals.${risk}`;
    const isGranted = isCallApproved || isPreapproved || isGrantedInArea || this.#grants.refs.has(ref);
    const isAllowed = mode === "allow" || (mode === "sandbox" && call.confinement !== undefined);
    const asks = !isAllowed && !isGranted && !isLeftToNestedCalls;

    // Earlier results follow the mode of the action that gave them. If that mode comes from the setting
    // that the user is asked about for this call, the one answer covers both.
    const answeredKey = asks || (isCallApproved && call.approval === "once") ? key : undefined;
    const results = shown.flatMap((one) => this.#guardOf(one) ?? []).filter((guard) => guard.key !== answeredKey);
    const denied = results.find((guard) => guard.mode === "deny");
    if (denied) throw new Denial(call, `it would show a result of ${denied.ref}, and ${denied.key} is "deny"`);

    const confirmation = !isCallApproved && restriction?.confirm === true;
    if (!asks && !confirmation && outside.length + results.length === 0) return undefined;
    return { key: asks ? key : undefined, outside, results, confirmation, unconfined: plan.obstacle };
  }

  /** Gives a promise only if the call must wait: for an answer, or behind an earlier call that it could overtake. */
  approve(call: Call, required: RequiredApprovals | undefined): Wait {
    const { approver, hasQueuePerRun, schedule } = this.options;
    if (required && !approver) throw nobodyToAsk(call, required);
    if (!required && !this.#couldOvertake(call)) return undefined;
    this.#waiting.add(call);
    const resumeDeadline = call.run.deadline?.hold(true);
    const queueKey = hasQueuePerRun ? call.run : this;
    const decided = (this.#queues.get(queueKey) ?? Promise.resolve())
      .then(() => schedule(() => this.#decide(call)))
      .finally(() => {
        this.#waiting.delete(call);
        resumeDeadline?.();
      });
    const settled = decided.catch(() => {});
    this.#queues.set(queueKey, settled);
    return decided;
  }

  async #decide(call: Call): Promise<void> {
    // Symlinks may change while a person decides, so an answer holds only for the footprint that was shown.
    let approvedFootprint: string | undefined;
    for (;;) {
      await this.#probeFor(call);
      if (call.aborted) throw cancellation();
      updateFootprint(call);
      const required = this.requiredApprovals(call);
      if (!required || approvedFootprint === JSON.stringify(call.footprint)) return;
      // No call is queued unless there is an approver.
      call.approval = await ask(this.options.approver as Approve, call, required);
      if (call.approval === "deny") throw new Denial(call, "the user did not approve it", "Do not try it another way.");
      approvedFootprint = JSON.stringify(call.footprint);
      if (call.approval === "session") this.#grants.add(call, required);
      else if (call.isEffect) this.#grants.runs.add(call.run.id);
    }
  }

  /** Whether content may be shown with no question. */
  mayDisclose(content: Disclosure): boolean {
    if (content.kind === "result") return this.#guardOf(content) === undefined;
    return this.#outsideAccesses({}, [content]).every((access) => this.#grants.coversArea(access, "read"));
  }

  /** What a call would disclose by reading a file. */
  disclosedByReading(file: string, call: Call): Disclosure[] {
    const footprint = this.pathAliases.unaliased({ reads: [file] });
    const outside = this.boundary.outsideAccessesOf(footprint).map(({ kind, resource }) => ({ kind, resource }));
    return [...outside, ...this.#savedOutputsIn(footprint, call)];
  }

  /** Gets the approval for content that a call is about to show, and for the call too unless `isCallApproved`. */
  approveDisclosure(call: Call, content: readonly Disclosure[], isCallApproved = true): Wait {
    call.pendingDisclosure = { content, isCallApproved };
    const record = (): undefined => {
      call.pendingDisclosure = undefined;
      call.disclose(content);
    };
    const required = this.requiredApprovals(call);
    return required ? this.approve(call, required)?.then(record) : record();
  }

  /** A replayed read needs what a live one would. A replayed effect is not made again, so only the files that it shows count. */
  approveReplay(call: Call, run: RecordedRun, recorded: readonly RecordedCall[]): Wait {
    const content = recorded.flatMap((one) => this.disclosures.ofCall(run, one));
    if (call.isEffect)
      for (const one of content) if (one.kind === "result" && one.runId) this.#grants.runs.add(one.runId);
    const isOwnResult = (one: Disclosure): boolean => one.kind === "result" && one.ref === call.ref && !one.runId;
    const otherContent = content.filter((one) => !isOwnResult(one));
    return this.approveDisclosure(call, otherContent, call.isEffect);
  }

  /** Drops the session grants that a changed config has ended, so that they do not return when it changes back. */
  revokeGrants(isRevoked: (ref: string) => boolean): void {
    this.#grants.revoke(isRevoked, this.modes.outside === "deny");
  }

  #probeFor(call: Call): Wait {
    if (!isConfinable(call)) return undefined;
    const isWanted = this.confines(call.action as RegisteredAction) || call.run.principal?.restrict(call.view).confine;
    return isWanted ? this.confiner.probe() : undefined;
  }

  #sandboxPlan(call: Call, roots: readonly string[] | undefined): SandboxPlan {
    const workspace = this.pathAliases.worktreeOf(call.run.workspace.cwd) ?? this.boundary.home.workspace;
    return this.confiner.plan(call, workspace, roots, {
      allows: (access) => this.modes.ofRecorded(`${call.view.provider}.${access}`, access).mode === "allow",
      isInScope: (access, tree) => !this.#missingGrant(call, this.pathAliases.unaliased({ [`${access}s`]: [tree] })),
    });
  }

  #missingGrant(call: Call, footprint: Footprint): string | undefined {
    const missingIn = (scope: Scope | undefined) =>
      scope && missingGrant(scope, { ...call.view, footprint }, (one) => this.boundary.isOwnOutput(one));
    return missingIn(this.options.scope) ?? missingIn(call.run.principal?.scope);
  }

  #couldOvertake(call: Call): boolean {
    for (const earlier of this.#waiting) if (earlier.run === call.run && mayOverlap(earlier, call)) return true;
    return false;
  }

  #outsideAccesses(footprint: Footprint, shown: readonly Disclosure[]): OutsideAccess[] {
    if (this.modes.outside === "allow")
      return this.modes.guardsProtectedFiles ? this.boundary.protectedWritesOf(footprint) : [];
    const disclosed = shown.flatMap((one) => (one.kind === "result" ? [] : outsideAccess(one.resource, "read", one)));
    return [...this.boundary.outsideAccessesOf(footprint), ...disclosed];
  }

  /** The setting that keeps an earlier call's result from being shown unasked, if one does. */
  #guardOf(content: Disclosure): (ModeSetting & { ref: string; risk: Risk }) | undefined {
    if (content.kind !== "result") return undefined;
    const { ref, risk, runId } = content;
    const setting = this.modes.ofRecorded(ref, risk);
    const isOpen = setting.mode === "allow" || (setting.mode !== "deny" && this.#grants.coversResult(ref, runId));
    return isOpen ? undefined : { ...setting, ref, risk };
  }

  /** A run's saved output is part of its result. */
  #savedOutputsIn({ reads = [], metadataOnly }: Footprint, { run }: Call): Disclosure[] {
    return reads.flatMap((resource) => {
      const id = metadataOnly ? undefined : this.boundary.runOfOutput(resource);
      return id === undefined || id === run.id ? [] : this.disclosures.ofRunSync(id);
    });
  }
}
