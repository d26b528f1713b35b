import { FabricError } from "../../guest-types/errors.js";
import type { Principal } from "../../guest-types/principal.js";
import { Call } from "../model/call.js";
import { Run } from "../model/run.js";
import { RegisteredAction } from "../registry/registered-action.js";
import type { AgentServices } from "./agents.js";

/**
 * A tool that only the child has may do anything, so it counts as a command, or for MCP as the network.
 * A Pi session has all the tools that it wants, so there a missing one was switched off.
 */
async function entryFor(ref: string, { registry, session }: AgentServices): Promise<RegisteredAction> {
  try {
    return await registry.resolve(ref);
  } catch {
    const cut = ref.lastIndexOf(".");
    if (session || ref.startsWith("pi."))
      throw new FabricError("denied", `${ref} was denied: the parent has no such tool.`);
    const risk = ref.startsWith("mcp.") ? "network" : "execute";
    const provider = { name: ref.slice(0, cut), description: "", actions: {} };
    return new RegisteredAction(provider, ref.slice(cut + 1), { description: "", risk, input: true, run() {} });
  }
}

/** Puts a call that is made elsewhere, as a child's own tool call is, through the gate's policy and approver. Nothing is run or recorded. */
export async function judge(
  services: AgentServices,
  maker: Principal | Run,
  ref: string,
  args: unknown,
  signal: AbortSignal,
): Promise<void> {
  const { home, journal, authority } = services;
  const run = new Run(home, journal, undefined, maker instanceof Run ? undefined : maker);
  const call = new Call(maker instanceof Run ? Object.assign(run, { id: maker.id }) : run, ref, 0);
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
