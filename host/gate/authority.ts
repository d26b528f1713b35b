import type { Footprint, Risk } from "../../guest-types/action.js";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import { whenFree } from "../../guest-types/pace.js";
import { covers, mayOverlap, pathOfResource } from "../../guest-types/resources.js";
import { StandIns } from "../agents/stand-ins.js";
import type { Entry } from "../registry/entry.js";
import { type Call, cancellation } from "../runs/call.js";
import type { Modes } from "./modes.js";
import type { Boundary, Excursion } from "./outside.js";
import { beyondScope, type Scope } from "./scope.js";

export interface ApprovalRequest {
  ref: string;
  /** Canonical, and a copy. */
  args: unknown;
  risk: Risk;
  /** All that the call reads or writes. `*` stands for anything. */
  resources: string[];
  footprint: Footprint;
  /** Those of the resources that count as outside. */
  outside: string[];
  /** For a change to a file. */
  diff?: string;
  runId: string;
  /** The child agent that wants to make the call. */
  agent?: { id: string; name: string };
}

export type ApprovalAnswer = "once" | "session" | "deny";
/** `nobody` is for an approver that finds it has no one to ask. */
export type Approve = (
  request: ApprovalRequest,
  options: { signal: AbortSignal },
) => ApprovalAnswer | "nobody" | Promise<ApprovalAnswer | "nobody">;

/** What somebody must still agree to. `key` is the setting that asks about the action itself. */
interface Needs {
  key: string | undefined;
  excursions: Excursion[];
  /** The calling agent's definition wants each such call confirmed, whatever is allowed. */
  confirmation: boolean;
}

export class Denial extends FabricError {
  constructor({ ref, summary }: Call, reason: string, hint?: string) {
    super("denied", `${ref}${summary && ` (${summary})`} was denied: ${reason}.`, { hint });
  }
}

function describe({ resource, why }: Excursion): string {
  return `${pathOfResource(resource) ?? resource} ${why}`;
}

/** Decides whether a call may run, and asks where the config says so: one question at a time, in the order of the calls. */
export class Authority {
  readonly standIns = new StandIns();
  readonly #grantedRefs = new Set<string>();
  /** With `ref`, the action itself was agreed to as well, but only there. */
  readonly #grantedAreas: { risk: Risk; area: string; ref: string | undefined }[] = [];
  readonly #waiting = new Set<Call>();
  readonly #queues = new WeakMap<object, Promise<unknown>>();

  constructor(
    private readonly modes: Modes,
    private readonly boundary: Boundary,
    private readonly scope: Scope | undefined,
    private readonly approver: Approve | undefined,
    private readonly runsAskApart = false,
  ) {}

  /** Throws if no answer could allow the call. Gives undefined if it needs none. */
  needsOf(call: Call): Needs | undefined {
    const { entry, risk, run } = call;
    const refusal = run.caller?.refusal(call);
    if (refusal) throw new Denial(call, refusal);
    const footprint = this.standIns.asJudged(call.footprint);
    const beyond = (scope: Scope | undefined): string | undefined =>
      scope && beyondScope(scope, { entry, risk, footprint }, (resource) => this.boundary.isOwnOutput(resource));
    const missing = beyond(this.scope) ?? beyond(run.caller?.scope);
    if (missing) throw new Denial(call, `the scope does not grant ${missing}`);
    const { mode, key } = this.modes.of(call.entry as Entry);
    if (mode === "deny") throw new Denial(call, `${key} is "deny"`);
    const all = this.#excursionsOf(footprint);
    if (all[0] && this.modes.outside === "deny")
      throw new Denial(call, `${describe(all[0])}, and approvals.outside is "deny"`);
    const grantsFor = ({ resource }: Excursion) =>
      this.#grantedAreas.filter(({ risk, area }) => risk === call.risk && covers(area, resource));
    const isAgreedThere = all.length > 0 && all.every((trip) => grantsFor(trip).some(({ ref }) => ref === call.ref));
    const leavesAsking = call.transient && key === `approvals.${risk}`;
    const asks = mode === "ask" && !leavesAsking && !this.#grantedRefs.has(call.ref) && !isAgreedThere;
    const excursions = all.filter((trip) => grantsFor(trip).length === 0);
    const confirmation = run.caller?.needsConfirmation(call) ?? false;
    if (!asks && !confirmation && excursions.length === 0) return undefined;
    return { key: asks ? key : undefined, excursions, confirmation };
  }

  #excursionsOf(footprint: Footprint): Excursion[] {
    if (this.modes.outside !== "allow") return this.boundary.excursionsOf(footprint);
    return this.modes.guardsAuthority ? this.boundary.authorityWritesOf(footprint) : [];
  }

  /** Drops the session grants that a changed config has ended, so that they do not return when it changes back. */
  revokeGrants(isRevoked: (ref: string) => boolean): void {
    for (const ref of this.#grantedRefs) if (isRevoked(ref)) this.#grantedRefs.delete(ref);
    const kept = this.#grantedAreas.filter(({ ref }) => this.modes.outside !== "deny" && !(ref && isRevoked(ref)));
    this.#grantedAreas.splice(0, Number.POSITIVE_INFINITY, ...kept);
  }

  /** Gives a promise only if the call must wait: for an answer, or behind an earlier call that it could overtake. */
  approve(call: Call, needs: Needs | undefined): Promise<void> | undefined {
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
      .then(() => whenFree(() => this.#decide(call)))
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
      call.locate();
      const needs = this.needsOf(call);
      if (!needs || agreed === JSON.stringify(call.footprint)) return;
      call.approval = await this.#ask(call, needs);
      if (call.approval === "deny") throw new Denial(call, "the user did not approve it", "Do not try it another way.");
      agreed = JSON.stringify(call.footprint);
      if (call.approval === "once") continue;
      if (needs.excursions.length === 0) this.#grantedRefs.add(call.ref);
      const ref = needs.key && call.ref;
      for (const { area } of needs.excursions) this.#grantedAreas.push({ risk: call.risk, area, ref });
    }
  }

  async #ask(call: Call, needs: Needs): Promise<ApprovalAnswer> {
    const { ref, risk, footprint, run, signal } = call;
    const args = call.amendedArgs ?? call.args;
    // A change that cannot be worked out now is still put to the approver: an earlier call may yet make it possible.
    const diff = await run.reads.preview(call, args).catch(() => undefined);
    const resources = [...(footprint.reads ?? []), ...(footprint.writes ?? []), ...(footprint.unknown ? ["*"] : [])];
    const outside = needs.excursions.map(({ resource }) => resource);
    const request = structuredClone({
      ref,
      args,
      risk,
      resources,
      footprint,
      outside,
      ...(diff !== undefined && { diff }),
      runId: run.caller?.runId ?? run.id,
      ...(run.caller && { agent: { id: run.caller.id, name: run.caller.name } }),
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

function nobodyToAsk(call: Call, { key, excursions: [excursion], confirmation }: Needs): Denial {
  if (confirmation) return new Denial(call, "this agent's definition wants it confirmed, and there is nobody to ask");
  const words = [key && (key === `approvals.${call.risk}` ? call.risk : call.ref), excursion && "outside"].filter(
    Boolean,
  );
  const keys = [key, excursion && "approvals.outside"].filter(Boolean);
  const reason = `${excursion ? `${describe(excursion)}, so ` : ""}it needs approval, and there is nobody to ask`;
  return new Denial(
    call,
    reason,
    `The user can allow it with --allow ${words.join(",")}, or by setting ${keys.join(" and ")} to "allow".`,
  );
}
