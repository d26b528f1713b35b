// Every approval is decided here. `requiredApprovals` applies the policy, and `approve` gets the answers that it requires.

import type { Footprint, Risk } from "../../../guest-types/action.js";
import type { CommandSandbox } from "../../../guest-types/commands.js";
import { cancellation, errorMessage } from "../../../guest-types/errors.js";
import type { Disclosure } from "../../../guest-types/files/disclosure.js";
import type { CallView } from "../../../guest-types/principal.js";
import { mayOverlap } from "../../../guest-types/resources.js";
import type { Scope } from "../../../guest-types/scope.js";
import type { Call } from "../../model/call.js";
import type { RecordedCall, RecordedRun, Wait } from "../../model/ports.js";
import type { RegisteredAction } from "../../registry/registered-action.js";
import { updateFootprint } from "../real-footprint.js";
import { ask } from "./ask.js";
import { CallModes } from "./call-modes.js";
import { type Offer, offersFor } from "./choices.js";
import { Confiner, isConfinable } from "./confinement.js";
import { beyondWorker, Denial, deniedBy, describe, nobodyToAsk, type RequiredApprovals } from "./denial.js";
import { FilePolicy } from "./file-policy.js";
import { Grants } from "./grants.js";
import type { ModeSetting } from "./layered-rules.js";
import type { SharedApprover } from "./live-view/shared-approver.js";
import type { GrantedRule, Modes } from "./modes.js";
import type { PathAliases } from "./path-aliases.js";
import { Preparations } from "./preparations.js";
import type { WorkspaceBoundary } from "./workspace-boundary.js";

/** Tells what the results in the journal disclose. */
export interface RecordedDisclosures {
  ofRunSync(id: string): Disclosure[];
  ofCall(run: RecordedRun, call: RecordedCall): Disclosure[];
}

interface AuthorizerOptions {
  scope: Scope | undefined;
  approver: SharedApprover;
  submitterLacks(call: CallView): boolean;
  /** Questions are asked one at a time, in the order of the calls: in each run with this option, else in the whole Fabric. */
  hasQueuePerRun: boolean | undefined;
  /** Starts a queued decision. One answer may release a thousand, which must not block the event loop. */
  schedule(decide: () => Promise<void>): Promise<void>;
  /** Without it, no command can be confined. */
  sandbox?: CommandSandbox;
  saveRules(rules: readonly GrantedRule[]): Promise<void>;
  onNotice(message: string): void;
}

export class Authorizer {
  readonly pathAliases: PathAliases;
  readonly confiner: Confiner;
  readonly #files: FilePolicy;
  readonly #callModes: CallModes;
  readonly #preparations = new Preparations();
  readonly #grants = new Grants();
  /** For a submitted run: judges each call by the worker's settings alone. It asks nobody, so it has no grants. */
  readonly #worker: Authorizer | undefined;
  readonly #waiting = new Set<Call>();
  readonly #queues = new WeakMap<object, Promise<unknown>>();

  constructor(
    private readonly modes: Modes,
    readonly boundary: WorkspaceBoundary,
    private readonly disclosures: RecordedDisclosures,
    private readonly options: AuthorizerOptions,
    /** Set if this is the `#worker` of another authorizer, which it names. */
    private readonly main?: Authorizer,
  ) {
    this.#files = new FilePolicy(modes, boundary, options.scope, main?.pathAliases);
    this.#callModes = new CallModes(modes, this.#files);
    this.pathAliases = this.#files.aliases;
    this.confiner = new Confiner(options.sandbox, this.#files, options.onNotice);
    this.#worker =
      modes.worker && new Authorizer(modes.worker, boundary, disclosures, { ...options, onNotice() {} }, this);
  }

  /** Finds out what `requiredApprovals` needs to know and cannot wait for. */
  prepare(call: Call): Wait {
    this.#callModes.forget(call);
    const probing = this.#callModes.load(call)?.then(() => this.#probeFor(call)) ?? this.#probeFor(call);
    const both = this.#worker?.prepare(call)?.then(() => probing);
    return this.#preparations.after(call.run, both ?? probing);
  }

  /** Whether the mode puts an action's commands in the sandbox. */
  confines(action: RegisteredAction): boolean {
    return this.modes.for(undefined).of(action).confines === true;
  }

  /** Throws if no answer could allow the call. Gives undefined if it needs none. */
  requiredApprovals(call: Call): RequiredApprovals | undefined {
    if (!this.#worker) return this.#required(call);
    if (this.options.submitterLacks(call.view)) throw new Denial(call, "its submitter has no such action");
    const unmet = this.#worker.#required(call);
    if (unmet && (unmet.key || unmet.outside.length + unmet.results.length > 0)) throw beyondWorker(call, unmet);
    const mustBeConfined = call.confinement !== undefined;
    const required = this.#required(call);
    if (mustBeConfined && !call.confinement)
      throw new Denial(
        call,
        `the worker confines it, and ${required?.unconfined ?? "the submitter's settings prevent that"}`,
      );
    return required;
  }

  #required(call: Call): RequiredApprovals | undefined {
    const { ref, risk, run } = call;
    const { content = [], isCallApproved = false } = call.pendingDisclosure ?? {};

    // The principal, the scopes and the action's mode can each deny the call.
    const restriction = run.principal?.restrict(call.view);
    if (restriction?.deny) throw new Denial(call, restriction.deny);
    const footprint = this.pathAliases.unaliased(call.footprint);
    if (this.boundary.reachesCredentials(footprint))
      throw new Denial(call, "it would reach the folder of tokens and open questions, which no approval allows");
    if (this.boundary.reachesCredentialFile(footprint))
      throw new Denial(call, "it would reach a file that the setting `temporal` names, which no approval allows");
    const missing = this.#files.missingGrant(call, footprint);
    if (missing) throw new Denial(call, `the scope does not grant ${missing}`);
    const { mode, key, confines, mayBeDenied } = this.#callModes.of(call);
    const hint = this.main && "That is the worker's setting, which its --allow does not lift.";
    if (mode === "deny") throw new Denial(call, deniedBy(call, key), hint);

    // A handler learns at its start whether to confine, so amended arguments cannot change that.
    const wantsSandbox = !call.started && ((confines && risk === "execute") || restriction?.confine);
    const plan = wantsSandbox ? this.confiner.plan(call, restriction?.confine?.writableRoots) : {};
    if (!call.started) call.confinement = plan.confinement;
    if (restriction?.confine && !call.confinement)
      throw new Denial(call, `this agent's commands must be confined, and ${plan.obstacle}`);
    this.confiner.warnIfUnavailable(plan);
    // A preapproval comes from the worker's config, so it cannot replace the submitter's approval.
    const isPreapproved = run.principal?.isPreapproved === true && !plan.isUnavailable && !this.#worker;

    // Access outside the workspace has a mode of its own.
    const shown = isCallApproved ? content : [...content, ...this.#savedOutputsIn(footprint, call)];
    const unapproved = isCallApproved ? { outside: call.started ? [] : footprint.outside } : footprint;
    const accesses = this.#files.outsideAccesses(call, unapproved, shown);
    if (accesses[0] && this.modes.for(run.principal).outside === "deny")
      throw new Denial(call, `${describe(accesses[0])}, and ${deniedBy(call, "approvals.outside")}`, hint);
    const outside = accesses.filter((access) => !isPreapproved && !this.#grants.coversArea(access, risk));

    // The action itself is asked about unless a session grant covers it, or its nested calls are asked about instead.
    const isGrantedInArea = accesses.length > 0 && accesses.every((one) => this.#grants.coversArea(one, risk, ref));
    const isLeftToNestedCalls =
      (call.transient || call.action?.definition.isApprovedByNestedCalls) && key === `approvals.${risk}`;
    const hasSessionGrant = !mayBeDenied && (isGrantedInArea || this.#grants.refs.has(ref));
    const isGranted = isCallApproved || isPreapproved || hasSessionGrant;
    const isAllowed = mode === "allow" || (mode === "sandbox" && call.confinement !== undefined);
    const asks = !isAllowed && !isGranted && !isLeftToNestedCalls;

    // Earlier results follow the mode of the action that gave them. If that mode comes from the setting
    // that the user is asked about for this call, the one answer covers both.
    const answeredKey = asks || (isCallApproved && call.approval === "once" && !this.main) ? key : undefined;
    const results = shown.flatMap((one) => this.#guardOf(one, call) ?? []).filter((guard) => guard.key !== answeredKey);
    const denied = results.find((guard) => guard.mode === "deny");
    if (denied) throw new Denial(call, `it would show a result of ${denied.ref}, and ${deniedBy(call, denied.key)}`);

    const confirmation = !isCallApproved && (restriction?.confirm === true || call.needsApproval);
    if (!asks && !confirmation && outside.length + results.length === 0) return undefined;
    return { key: asks ? key : undefined, outside, results, confirmation, unconfined: plan.obstacle, mayBeDenied };
  }

  /** Gives a promise only if the call must wait: for an answer, or behind an earlier call that it could overtake. */
  approve(call: Call, required: RequiredApprovals | undefined): Wait {
    const { approver, schedule } = this.options;
    if (required && !approver.canAsk()) throw nobodyToAsk(call, required, approver.hasReliedOnView);
    if (!required && !this.#couldOvertake(call)) return undefined;
    this.#waiting.add(call);
    const resumeDeadline = call.run.deadline?.hold(true);
    const decide = (): Promise<void> =>
      schedule(() => this.#decide(call)).finally(() => {
        this.#waiting.delete(call);
        resumeDeadline?.();
      });
    return this.inTurn(call.run, decide);
  }

  /** Runs `ask` once the questions before it have been answered. */
  inTurn<Answer>(run: object, ask: () => Answer | Promise<Answer>): Promise<Answer> {
    const queueKey = this.options.hasQueuePerRun ? run : this;
    const decided = (this.#queues.get(queueKey) ?? Promise.resolve()).then(ask);
    const settled = decided.catch(() => {});
    this.#queues.set(queueKey, settled);
    return decided;
  }

  async #decide(call: Call): Promise<void> {
    // Symlinks and the config may change while a person decides, so an answer holds only for what was shown.
    const shown = (): string => JSON.stringify([call.footprint, call.confinement]);
    let approved: string | undefined;
    for (;;) {
      await this.#callModes.load(call, true);
      await (isConfinable(call) && this.confiner.probe());
      if (call.aborted) throw cancellation();
      updateFootprint(call);
      const required = this.requiredApprovals(call);
      if (!required || approved === shown()) return;
      const canConfine = !call.started && !call.confinement && this.confiner.plan(call).confinement !== undefined;
      const offers = offersFor(call, required, this.#callModes, canConfine).filter(
        ({ isSaved }) => !(isSaved && this.#worker),
      );
      call.approval = await ask(this.options.approver, call, required, offers);
      if (call.approval === "deny") throw new Denial(call, "the user did not approve it", "Do not try it another way.");
      // This answer approves the call only once it is confined.
      if (call.approval !== "project-sandbox") approved = shown();
      await this.#grant(call, required, offers);
    }
  }

  async #grant(call: Call, required: RequiredApprovals, offers: Offer[]): Promise<void> {
    const { rules, isSaved } = offers.find(({ answer }) => answer === call.approval) ?? {};
    if (rules) this.modes.grant(rules, call.ref, isSaved === true && (await this.#save(rules)));
    else if (call.approval === "session" && !call.action?.definition.isApprovedByTarget)
      this.#grants.add(call, required);
    else if (call.isEffect) this.#grants.runs.add(call.run.id);
  }

  async #save(rules: GrantedRule[]): Promise<boolean> {
    try {
      await this.options.saveRules(rules);
      return true;
    } catch (error) {
      this.options.onNotice(`The rule holds only for this session, since it was not saved: ${errorMessage(error)}`);
      return false;
    }
  }

  /** Whether content may be shown with no question. */
  mayDisclose(call: Call, content: Disclosure): boolean {
    if (this.#worker?.mayDisclose(call, content) === false) return false;
    if (content.kind === "result") return this.#guardOf(content, call) === undefined;
    return this.#files.outsideAccesses(call, {}, [content]).every((access) => this.#grants.coversArea(access, "read"));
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
    this.modes.revoke(isRevoked);
    this.#grants.revoke(isRevoked, this.modes.outside === "deny");
  }

  #probeFor(call: Call): Wait {
    if (!isConfinable(call)) return undefined;
    const isWanted = this.#callModes.of(call).confines || call.run.principal?.restrict(call.view).confine;
    return isWanted ? this.confiner.probe() : undefined;
  }

  #couldOvertake(call: Call): boolean {
    for (const earlier of this.#waiting) if (earlier.run === call.run && mayOverlap(earlier, call)) return true;
    return false;
  }

  /** The setting that keeps an earlier call's result from being shown unasked, if one does. */
  #guardOf(content: Disclosure, { run }: Call): (ModeSetting & { ref: string; risk: Risk }) | undefined {
    if (content.kind !== "result") return undefined;
    const { ref, risk, runId } = content;
    const setting = this.modes.for(run.principal).ofRecorded(ref, risk);
    // A worker's authorizer has no grants, so it uses the runs that the main one has recorded.
    const isSeen = this.#grants.coversResult(ref, runId) || (this.main ?? this).#grants.runs.has(runId ?? "");
    const isOpen = setting.mode === "allow" || (setting.mode !== "deny" && isSeen);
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
