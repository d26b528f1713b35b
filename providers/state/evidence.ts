// Runs stored commands. Each is a `pi.bash` call, so whoever approves sees it, and rules and the sandbox hold.
import { createHash } from "node:crypto";
import type { CallContext } from "../../guest-types/action.js";
import { errorCode } from "../../guest-types/errors.js";
import { KiB } from "../../guest-types/limits.js";
import type { GoalResult, Transition, Verification } from "./schemas.js";

const OUTPUT_CHARS = 32 * KiB;

/** A failure is usually reported last, so the end is what is kept. */
function tailOf(output: string): string {
  return output.length > OUTPUT_CHARS ? `…${output.slice(1 - OUTPUT_CHARS).toWellFormed()}` : output;
}

/** A command that was denied or cancelled says nothing of the claim, so that rejects. */
export async function runCheck(command: string, timeoutMs = 30_000, context: CallContext): Promise<GoalResult> {
  try {
    const result = await context.call("pi.bash", { command, timeout: timeoutMs / 1000, settle: true });
    const { ok, output, exitCode = ok ? 0 : null } = result as { ok: boolean; output: string; exitCode?: number };
    return { passed: ok, output: tailOf(output), exitCode };
  } catch (error) {
    if (errorCode(error) !== "command_timeout") throw error;
    const output = tailOf(Object(Object(error).details).output ?? "");
    return { passed: false, output, exitCode: null, error: `It did not end in ${timeoutMs} ms.` };
  }
}

function digestOf(value: unknown): string {
  return `sha256:${createHash("sha256").update(JSON.stringify(value)).digest("hex")}`;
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
