import { FabricError } from "../../guest-types/errors.js";
import type { RunHandle } from "../../guest-types/host-services.js";
import type { Principal } from "../../guest-types/principal.js";
import type { Authorizer } from "../gate/approval/authorizer.js";
import type { History } from "../journal/history.js";
import { Call } from "../model/call.js";
import { Run } from "../model/run.js";
import { RegisteredAction } from "../registry/registered-action.js";
import type { Registry } from "../registry/registry.js";

export interface AuthorizeDependencies {
  registry: Registry;
  authorizer: Authorizer;
  history: History;
  inPiSession: boolean;
}

/**
 * A tool that only the child has may do anything, so it counts as a command, or for MCP as the network.
 * A Pi session has all the tools that it wants, so there a missing one was switched off.
 */
async function entryFor(ref: string, { registry, inPiSession }: AuthorizeDependencies): Promise<RegisteredAction> {
  try {
    return await registry.resolve(ref);
  } catch {
    const cut = ref.lastIndexOf(".");
    if (inPiSession || ref.startsWith("pi."))
      throw new FabricError("denied", `${ref} was denied: the parent has no such tool.`);
    const risk = ref.startsWith("mcp.") ? "network" : "execute";
    const provider = { name: ref.slice(0, cut), description: "", actions: {} };
    return new RegisteredAction(provider, ref.slice(cut + 1), { description: "", risk, input: true, run() {} });
  }
}

/** Puts a call that is made elsewhere, as a child's own tool call is, through the gate's policy and approver. Nothing is run or recorded. */
export async function authorizeChildCall(
  services: AuthorizeDependencies,
  maker: Principal | RunHandle,
  ref: string,
  args: unknown,
  signal: AbortSignal,
): Promise<void> {
  const { journal } = services.history;
  const authority = services.authorizer;
  const run = new Run(journal.home, journal, undefined, "principal" in maker ? undefined : maker);
  const call = new Call("principal" in maker ? Object.assign(run, { id: maker.id }) : run, ref, 0);
  call.setAction(await entryFor(ref, services));
  call.setArguments(args);
  if (ref === "pi.grep" || ref === "pi.find") {
    const { disclosedByOwnSearch } = await import("./child-search.js");
    // A call that is denied outright costs no walk.
    authority.requiredApprovals(call);
    call.undisclosed = { content: await disclosedByOwnSearch(authority, call, signal), isAlone: false };
  }
  signal.throwIfAborted();
  const abort = (): void => call.abort();
  signal.addEventListener("abort", abort);
  try {
    await authority.approve(call, authority.requiredApprovals(call));
  } finally {
    signal.removeEventListener("abort", abort);
  }
}
