import type { ExternalCall } from "../gate/external-call.js";

/** Describes a call of a child's own tool for the gate. */
export function childCall(ref: string, args: unknown, inPiSession: boolean, signal: AbortSignal): ExternalCall {
  const call: ExternalCall = { ref, args };
  // A tool that only the child has may do anything. In a Pi session, a missing tool was switched off.
  if (!inPiSession && !ref.startsWith("pi.")) call.riskIfUnknown = ref.startsWith("mcp.") ? "network" : "execute";
  if (ref === "pi.grep" || ref === "pi.find") {
    call.findDisclosures = async (view, checks) =>
      (await import("./child-search.js")).disclosedByOwnSearch(view, checks, signal);
  }
  return call;
}
