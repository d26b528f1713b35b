// Runs a stored command as a `pi.bash` call, so that whoever approves sees it, and rules and the sandbox hold.
import type { CallContext } from "../../guest-types/action.js";
import { errorCode } from "../../guest-types/errors.js";
import { KiB } from "../../guest-types/limits.js";

export interface CheckResult {
  passed: boolean;
  output: string;
  exitCode: number | null;
  error?: string;
}

const OUTPUT_CHARS = 32 * KiB;

/** A failure is usually reported last, so the end is what is kept. */
function tailOf(output: string): string {
  return output.length > OUTPUT_CHARS ? `…${output.slice(1 - OUTPUT_CHARS).toWellFormed()}` : output;
}

/** A command that was denied or cancelled says nothing of what it checks, so that rejects. */
export async function runCheck(command: string, timeoutMs = 30_000, context: CallContext): Promise<CheckResult> {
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
