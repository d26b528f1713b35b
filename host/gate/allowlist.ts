// The gate's modes `audit` and `enforce`, in which only listed actions may be called, whatever the approvals say.
import type { Wording } from "../../guest-types/kernels.js";
import type { Call } from "../model/call.js";
import { Denial } from "./approval/denial.js";

export interface Allowlist {
  /** `enforce` denies a call that is not allowed, and `audit` only reports it. */
  mode: "audit" | "enforce";
  allows(call: Call): boolean;
  /** The reason for a denial, and what to do instead. */
  explain(ref: string): { reason: string; hint: Wording };
  report(ref: string, run: Call["run"]): void;
}

export function requireListed(allowlist: Allowlist | undefined, call: Call): void {
  if (!allowlist || allowlist.allows(call)) return;
  if (allowlist.mode === "enforce") {
    const { reason, hint } = allowlist.explain(call.ref);
    throw new Denial(call, reason, hint);
  }
  allowlist.report(call.ref, call.run);
}
