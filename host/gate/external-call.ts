import { randomUUID } from "node:crypto";
import type { Risk } from "../../guest-types/action.js";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import type { Disclosure } from "../../guest-types/files/disclosure.js";
import type { CallView, Principal } from "../../guest-types/principal.js";
import { Call } from "../model/call.js";
import { RegisteredAction } from "../registry/registered-action.js";
import type { Registry } from "../registry/registry.js";
import { updateFootprint } from "./real-footprint.js";

/** A call that runs outside Fabric, such as a child agent's own tool call. The gate only authorizes it. */
export interface ExternalCall extends Pick<CallView, "ref" | "args"> {
  /** The risk to assume if no action has this ref. Without it, such a call is denied. */
  riskIfUnknown?: Risk;
  /** Finds what the call would show beyond its footprint. It is skipped for a call that is denied outright. */
  findDisclosures?(call: CallView, checks: DisclosureChecks): Promise<Disclosure[]>;
}

export interface DisclosureChecks extends Pick<BuiltInContext, "searchFilter" | "mayDisclose"> {
  disclosedByReading(resource: string): Disclosure[];
}

async function actionFor({ ref, riskIfUnknown: risk }: ExternalCall, registry: Registry): Promise<RegisteredAction> {
  try {
    return await registry.resolve(ref);
  } catch {
    if (!risk) throw new FabricError("denied", `${ref} was denied: the parent has no such tool.`);
    const lastDot = ref.lastIndexOf(".");
    const provider = { name: ref.slice(0, lastDot), description: "", actions: {} };
    return new RegisteredAction(provider, ref.slice(lastDot + 1), { description: "", risk, input: true, run() {} });
  }
}

/** Resolves an external call. It is listed in no run, and never reaches the journal. */
export async function resolveExternal(external: ExternalCall, principal: Principal, registry: Registry): Promise<Call> {
  // An approval also covers the results of the call's run, so a principal's call must not borrow the id of one.
  const id = randomUUID();
  const workspace = { cwd: principal.cwd, runId: id };
  const call = new Call({ id, workspace, principal, calls: [], elapsedMs: 0 }, external.ref, 0);
  call.isExternal = true;
  call.setAction(await actionFor(external, registry));
  call.setArguments(external.args);
  updateFootprint(call);
  return call;
}
