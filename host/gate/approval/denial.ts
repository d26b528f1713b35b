import type { Risk } from "../../../guest-types/action.js";
import { FabricError } from "../../../guest-types/errors.js";
import { propertiesOf } from "../../../guest-types/json-schema.js";
import type { Wording } from "../../../guest-types/kernels.js";
import { pathOfResource } from "../../../guest-types/resources.js";
import type { Call } from "../../model/call.js";
import { isConfinable } from "./confinement.js";
import type { OutsideAccess } from "./workspace-boundary.js";

/** The approvals that a call still needs. `key` is the setting that asks about the action itself. */
export interface RequiredApprovals {
  key: string | undefined;
  outside: OutsideAccess[];
  /** The earlier calls whose results would be shown, each with the setting that asks about it. */
  results: { ref: string; risk: Risk; key: string }[];
  /** The principal requires a person's approval, whatever the modes allow. */
  confirmation: boolean;
  /** Why a command that the mode would confine needs approval instead. */
  unconfined?: string;
  /** `key` is a denial that may apply. */
  mayBeDenied?: boolean;
}

export class Denial extends FabricError {
  constructor({ ref, summary }: Call, reason: string, hint?: string | Wording) {
    super("denied", `${ref}${summary && ` (${summary})`} was denied: ${reason}.`, { hint });
  }
}

/** A principal's ceiling keeps a denial that the settings have since dropped. */
export function deniedBy({ run }: Call, key: string): string {
  return `${key} is "deny"${run.principal?.ceiling ? ", or was when this agent was started" : ""}`;
}

export function describe({ resource, why }: OutsideAccess): string {
  return `${pathOfResource(resource) ?? resource} ${why}`;
}

export const VIEW_CLOSED =
  "The live view has closed. The user can open it again with `fabric-exec ui`, and answer there.";

export function nobodyToAsk(call: Call, required: RequiredApprovals, hasViewClosed: boolean): Denial {
  const { reason, hint } = explainMissingApproval(call, required);
  return new Denial(call, reason, hasViewClosed ? `${VIEW_CLOSED} ${hint ?? ""}`.trimEnd() : hint);
}

/** A submitter's answer never lifts a worker's limits. */
export function beyondWorker(call: Call, required: RequiredApprovals): Denial {
  const { reason, hint } = explainMissingApproval(call, { ...required, confirmation: false }, true);
  return new Denial(call, reason, hint);
}

function explainMissingApproval(
  call: Call,
  required: RequiredApprovals,
  isWorker = false,
): { reason: string; hint?: string } {
  const {
    key,
    outside: [access],
    results,
    confirmation,
    unconfined,
  } = required;
  if (confirmation) {
    const who = call.needsApproval ? "the action" : "this agent's definition";
    return { reason: `${who} wants it confirmed, and there is nobody to ask` };
  }
  if (required.mayBeDenied) {
    const reason = `its text does not show whether ${key} denies it, and there is nobody to ask`;
    return { reason, hint: "Write each command out, with no variable, `eval` or `sh -c` in its place." };
  }
  const asking = [...(key ? [{ key, ref: call.ref, risk: call.risk }] : []), ...results];
  const words = new Set(asking.map(({ key, ref, risk }) => (key === `approvals.${risk}` ? risk : ref)));
  const keys = new Set(asking.map(({ key }) => key));
  if (access) {
    words.add("outside");
    keys.add("approvals.outside");
  }
  const cause = access ? describe(access) : results[0] ? `it would show a result of ${results[0].ref}` : unconfined;
  // A child's own search needs approval for files below its root, which a narrower search may avoid.
  const takesGlob =
    call.risk === "read" && propertiesOf(call.action?.definition.input).some(([name]) => name === "glob");
  const isForSearch = call.run.principal && takesGlob && access && !call.footprint.reads?.includes(access.resource);
  const narrower = isForSearch ? " Or search with a `path` or `glob` that leaves it out." : "";
  const isForMode = key !== undefined && !key.includes("(") && !cause && !call.confinement;
  const sandbox = isForMode && isConfinable(call) ? " With --allow sandbox it runs confined." : "";
  if (isWorker) {
    const reason = `${cause ? `${cause}, and ` : ""}the worker does not allow it`;
    return { reason, hint: `Start the worker with --allow ${[...words].join(",")}.${narrower}${sandbox}` };
  }
  const who = call.run.principal?.ceiling
    ? "This agent never gets more than was allowed when it was started. For a new agent, the user"
    : "The user";
  return {
    reason: `${cause ? `${cause}, so ` : ""}it needs approval, and there is nobody to ask`,
    hint: `${who} can allow it with --allow ${[...words].join(",")}, or by setting ${[...keys].join(" and ")} to "allow".${narrower}${sandbox}`,
  };
}
