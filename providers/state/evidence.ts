// Runs the evidence of claims.

import type { CallContext } from "../../guest-types/action.js";
import { runCheck } from "../../platform/process/run-check.js";
import { jsonDigest } from "../../platform/values/json-digest.js";
import type { Transition, Verification } from "./schemas.js";

function digestOf(value: unknown): string {
  return `sha256:${jsonDigest(value)}`;
}

export async function checkClaims(
  claims: Transition[],
  timeoutMs: number | undefined,
  context: CallContext,
): Promise<Verification> {
  const results: Verification["results"] = [];
  const failures: Verification["failures"] = [];
  for (const { label: claim, evidence } of claims) {
    if (evidence.length === 0) failures.push({ claim, status: "no_evidence", exitCode: null });
    for (const command of evidence) {
      const { passed, ...result } = await runCheck(command, timeoutMs, context);
      const status = passed ? "confirmed" : result.error ? "error" : "violated";
      results.push({ claim, command, status, ...result });
      if (status !== "confirmed") failures.push({ claim, command, status, exitCode: result.exitCode });
    }
  }
  const certified = claims.length > 0 && failures.length === 0;
  return {
    ...{ certified, violated: !certified, certificationStatus: certified ? "certified" : "failed", results, failures },
    evidenceDigest: digestOf(claims.map(({ sequence, evidence }) => [sequence, evidence])),
    resultDigest: digestOf(results),
  };
}
