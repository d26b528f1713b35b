import type { Footprint, Risk } from "../../../guest-types/action.js";
import { errorMessage } from "../../../guest-types/errors.js";
import type { Disclosure } from "../../../guest-types/files/disclosure.js";
import { mayOverlap } from "../../../guest-types/resources.js";
import { atOnce } from "../../../platform/scheduler/steps.js";
import { yieldThen } from "../../../platform/scheduler/time-slices.js";
import type { ApprovalAnswer, Approve } from "../../model/approval.js";
import { type Call, cancellation } from "../../model/call.js";
import type { RegisteredAction } from "../../registry/registered-action.js";
import type { Disclosures, RecordedCall, RecordedRun } from "../../runs/disclosures.js";
import { Denial, describe, nobodyToAsk, type RequiredApprovals } from "./denial.js";
import { Grants } from "./grants.js";
import type { ModeSetting, Modes } from "./modes.js";
import { PathAliases } from "./path-aliases.js";
import { beyondScope, type Scope } from "./scope.js";
import { type OutsideAccess, outsideAccess, type WorkspaceBoundary } from "./workspace-boundary.js";

/** Decides whether a call may run, and asks where the config says so: one question at a time, in the order of the calls. */
export class Authorizer {
  readonly pathAliases = new PathAliases();
  readonly #grants = new Grants();
  readonly #waiting = new Set<Call>();
  readonly #queues = new WeakMap<object, Promise<unknown>>();

  constructor(
    private readonly modes: Modes,
    readonly boundary: WorkspaceBoundary,
    readonly disclosures: Disclosures,
    private readonly scope: Scope | undefined,
    private readonly approver: Approve | undefined,
    private readonly runsAskApart = false,
  ) {}

  /** Throws if no answer could allow the call. Gives undefined if it needs none. */
  requiredApprovals(call: Call): RequiredApprovals | undefined {
    const { action: entry, risk, run } = call;
    const refusal = run.principal?.refusal(call);
    if (refusal) throw new Denial(call, refusal);
    const footprint = this.pathAliases.asJudged(call.footprint);
    const beyond = (scope: Scope | undefined): string | undefined =>
      scope &&
      beyondScope(scope, { action: entry, risk, footprint }, (resource) => this.boundary.isOwnOutput(resource));
    const missing = beyond(this.scope) ?? beyond(run.principal?.scope);
    if (missing) throw new Denial(call, `the scope does not grant ${missing}`);
    const { mode, key } = this.modes.of(call.action as RegisteredAction);
    if (mode === "deny") throw new Denial(call, `${key} is "deny"`);
    const { content = [], isAlone = false } = call.undisclosed ?? {};
    const shown = isAlone ? content : [...content, ...this.#savedOutputsIn(footprint, call)];
    const all = this.#excursionsOf(isAlone ? { outside: call.started ? [] : footprint.outside } : footprint, shown);
    if (all[0] && this.modes.outside === "deny")
      throw new Denial(call, `${describe(all[0])}, and approvals.outside is "deny"`);
    const isAgreedThere = all.length > 0 && all.every((one) => this.#grants.coversArea(one, risk, call.ref));
    const leavesAsking = isAlone || (call.transient && key === `approvals.${risk}`);
    const asks = mode === "ask" && !leavesAsking && !this.#grants.refs.has(call.ref) && !isAgreedThere;
    const excursions = all.filter((one) => !this.#grants.coversArea(one, risk));
    // One answer under a setting serves for the call and for the results that the same setting guards.
    const answered = asks || (isAlone && call.approval === "once") ? key : undefined;
    const results = shown.flatMap((one) => this.#guardOf(one) ?? []).filter((guard) => guard.key !== answered);
    const denied = results.find((guard) => guard.mode === "deny");
    if (denied) throw new Denial(call, `it would show a result of ${denied.ref}, and ${denied.key} is "deny"`);
    const confirmation = !isAlone && (run.principal?.needsConfirmation(call) ?? false);
    if (!asks && !confirmation && excursions.length + results.length === 0) return undefined;
    return { key: asks ? key : undefined, excursions, results, confirmation };
  }

  /** Whether content may be shown with no question. */
  mayDisclose(content: Disclosure): boolean {
    if (content.kind === "result") return this.#guardOf(content) === undefined;
    return this.#excursionsOf({}, [content]).every((one) => this.#grants.coversArea(one, "read"));
  }

  /** What a call would disclose by reading a file. */
  disclosedByReading(file: string, call: Call): Disclosure[] {
    const footprint = this.pathAliases.asJudged({ reads: [file] });
    const excursions = this.boundary.outsideAccessesOf(footprint).map(({ kind, resource }) => ({ kind, resource }));
    return [...excursions, ...this.#savedOutputsIn(footprint, call)];
  }

  /** Gets the approval for content that a call is about to show. Without `isAlone`, also that for the call itself. */
  approveDisclosure(call: Call, content: readonly Disclosure[], isAlone = true): Promise<void> | undefined {
    call.undisclosed = { content, isAlone };
    const record = (): undefined => {
      call.undisclosed = undefined;
      call.disclose(content);
    };
    const needs = this.requiredApprovals(call);
    return needs ? this.approve(call, needs)?.then(record) : record();
  }

  /** A replayed read needs what a live one would. A replayed effect is not made again, so only the files that it shows count. */
  approveReplay(call: Call, run: RecordedRun, recorded: readonly RecordedCall[]): Promise<void> | undefined {
    const content = recorded.flatMap((one) => this.disclosures.ofCall(run, one));
    if (call.isEffect)
      for (const one of content) if (one.kind === "result" && one.runId) this.#grants.runs.add(one.runId);
    const isOwn = (one: Disclosure): boolean => one.kind === "result" && one.ref === call.ref && !one.runId;
    return this.approveDisclosure(
      call,
      content.filter((one) => !isOwn(one)),
      call.isEffect,
    );
  }

  #excursionsOf(footprint: Footprint, shown: readonly Disclosure[]): OutsideAccess[] {
    if (this.modes.outside === "allow")
      return this.modes.guardsProtectedFiles ? this.boundary.authorityWritesOf(footprint) : [];
    const disclosed = shown.flatMap((one) => (one.kind === "result" ? [] : outsideAccess(one.resource, "read", one)));
    return [...this.boundary.outsideAccessesOf(footprint), ...disclosed];
  }

  /** The setting that keeps an earlier call's result from being shown unasked, if one does. */
  #guardOf(content: Disclosure): (ModeSetting & { ref: string; risk: Risk }) | undefined {
    if (content.kind !== "result") return undefined;
    const { ref, risk, runId } = content;
    const ruling = this.modes.ofRecorded(ref, risk);
    const isOpen = ruling.mode === "allow" || (ruling.mode === "ask" && this.#grants.coversResult(ref, runId));
    return isOpen ? undefined : { ...ruling, ref, risk };
  }

  /** A run's saved output is part of its result. */
  #savedOutputsIn({ reads = [], metadataOnly }: Footprint, { run }: Call): Disclosure[] {
    return reads.flatMap((resource) => {
      const id = metadataOnly ? undefined : this.boundary.runOfOutput(resource);
      return id === undefined || id === run.id ? [] : atOnce(this.disclosures.ofRun(id));
    });
  }

  /** Drops the session grants that a changed config has ended, so that they do not return when it changes back. */
  revokeGrants(isRevoked: (ref: string) => boolean): void {
    this.#grants.revoke(isRevoked, this.modes.outside === "deny");
  }

  /** Gives a promise only if the call must wait: for an answer, or behind an earlier call that it could overtake. */
  approve(call: Call, needs: RequiredApprovals | undefined): Promise<void> | undefined {
    if (needs && !this.approver) throw nobodyToAsk(call, needs);
    if (
      !needs &&
      (this.#waiting.size === 0 ||
        ![...this.#waiting].some((earlier) => earlier.run === call.run && mayOverlap(earlier, call)))
    ) {
      return undefined;
    }
    this.#waiting.add(call);
    const release = call.run.deadline?.hold(true);
    const asker = this.runsAskApart ? call.run : this;
    const decided = (this.#queues.get(asker) ?? Promise.resolve())
      .then(() => yieldThen(() => this.#decide(call)))
      .finally(() => {
        this.#waiting.delete(call);
        release?.();
      });
    this.#queues.set(
      asker,
      decided.catch(() => {}),
    );
    return decided;
  }

  async #decide(call: Call): Promise<void> {
    // Links may change while a person decides, so an answer holds only for the footprint that was shown.
    for (let agreed: string | undefined; ; ) {
      if (call.aborted) throw cancellation();
      call.updateFootprint();
      const needs = this.requiredApprovals(call);
      if (!needs || agreed === JSON.stringify(call.footprint)) return;
      call.approval = await this.#ask(call, needs);
      if (call.approval === "deny") throw new Denial(call, "the user did not approve it", "Do not try it another way.");
      agreed = JSON.stringify(call.footprint);
      if (call.approval === "session") this.#grants.add(call, needs);
      else if (call.isEffect) this.#grants.runs.add(call.run.id);
    }
  }

  async #ask(call: Call, needs: RequiredApprovals): Promise<ApprovalAnswer> {
    const { ref, risk, footprint, run, signal } = call;
    const args = call.amendedArgs ?? call.args;
    // A change that cannot be worked out now is still put to the approver: an earlier call may yet make it possible.
    const diff = await run.reads.preview(call, args).catch(() => undefined);
    const resources = [
      ...new Set([...(footprint.reads ?? []), ...(footprint.writes ?? []), ...(footprint.unknown ? ["*"] : [])]),
    ];
    const outside = [...new Set(needs.excursions.map(({ resource }) => resource))];
    const results = [...new Set(needs.results.map(({ ref }) => ref))];
    const request = structuredClone({
      ref,
      args,
      risk,
      resources,
      footprint,
      outside,
      ...(results.length > 0 && { results }),
      ...(diff !== undefined && { diff }),
      runId: run.principal?.runId ?? run.id,
      ...(run.principal && { agent: { id: run.principal.id, name: run.principal.name } }),
    });
    signal.throwIfAborted();
    const answer = await new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(cancellation()));
      (async () => this.approver?.(request, { signal }))().then(resolve, (error) =>
        reject(new Denial(call, `asking failed: ${errorMessage(error)}`)),
      );
    });
    if (answer === "nobody") throw nobodyToAsk(call, needs);
    return answer === "once" || answer === "session" ? answer : "deny";
  }
}
