// The sandbox can confine only what the host starts, so a child's `bash` becomes a call of the root's `pi.bash`.

import type { Principal } from "../../../guest-types/principal.js";
import { spell } from "../../../platform/declarations/wording.js";
import { WAY_OUT } from "../../../platform/sandbox/advice.js";
import type { AgentDependencies } from "../dependencies.js";
import type { RunningChild } from "../lifecycle/interfaces.js";
import type { CommandResult, HostShell } from "../model/runner.js";
import { confinementOf } from "../policy/policy.js";

const GUIDANCE = "It runs in a sandbox: no network, and no writes to .git or outside the workspace and $TMPDIR.";

const UNCONFINED = { type: "boolean", description: "Ask the user to run it outside the sandbox." };

interface BashResult {
  output: string;
  exitCode: number;
  error?: string;
}

/** Runs a command through the gate, and words its result as Pi's `bash` does. */
export async function runBash(
  args: object,
  as: Principal,
  services: AgentDependencies,
  signal: AbortSignal,
): Promise<CommandResult> {
  const answer = await services.call("pi.bash", { ...args, settle: true }, as, { signal, textOnly: true });
  const { output, exitCode } = answer.value as BashResult;
  const shown = answer.shown as BashResult;
  const advice = answer.notes.filter((note) => note.endsWith(WAY_OUT));
  return {
    text: [shown.output || "(no output)", shown.error, ...advice].filter(Boolean).join("\n\n"),
    output,
    exitCode,
  };
}

/** The sandbox's advice ends with a way out, which is closed to a child with `shell: "sandbox"`. */
export function withOwnAdvice({ record, kernel = "typescript" }: RunningChild, text: string): string {
  if (!confinementOf(record.terms)) return text;
  return [WAY_OUT, spell(kernel, WAY_OUT)].reduce(
    (rest, way) => rest.replaceAll(way, "This agent cannot leave it."),
    text,
  );
}

export function hostShellOf(child: RunningChild, services: AgentDependencies): HostShell | undefined {
  const mustConfine = confinementOf(child.record.terms) !== undefined;
  if (!child.runner.capabilities.includes("sandbox") || !(mustConfine || services.sandbox.isOn())) return undefined;
  return {
    guidance: GUIDANCE,
    fields: mustConfine ? {} : { unconfined: UNCONFINED },
    async run(input, callSignal) {
      const { command, timeout, unconfined } = Object(input);
      const signal = AbortSignal.any([callSignal, child.signal]);
      const result = await child.notingDenial(runBash({ command, timeout, unconfined }, child, services, signal));
      return { ...result, text: withOwnAdvice(child, result.text) };
    },
  };
}
