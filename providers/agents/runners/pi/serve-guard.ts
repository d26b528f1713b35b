// The parent's side of the guard's requests.
import { MiB } from "../../../../guest-types/limits.js";
import type { HostShell, Launch } from "../../model/runner.js";
import type { CommandReply, GuardRequest } from "./guard-protocol.js";

/** Pi's own `bash` has about the same limit. */
const SCRIPT_OUTPUT_CHARS = MiB;

async function runCommand(shell: HostShell, input: unknown, signal: AbortSignal): Promise<CommandReply> {
  const start = performance.now();
  const { text, output, exitCode } = await shell.run(input, signal);
  const structuredContent = {
    output: output.slice(-SCRIPT_OUTPUT_CHARS),
    truncated: output.length > SCRIPT_OUTPUT_CHARS,
    exit_code: exitCode,
    wall_time_seconds: Math.round((performance.now() - start) / 100) / 10,
  };
  return { text, structuredContent };
}

export async function serveGuard(
  { judge, hostTools, shell, concludeTurn }: Launch,
  { kind, name, input, extended }: GuardRequest,
  signal: AbortSignal,
): Promise<unknown> {
  if (kind === "judge") return judge(name, input, signal, extended);
  if (kind === "conclude") return concludeTurn(signal);
  if (kind === "command") return runCommand(shell as HostShell, input, signal);
  return hostTools.find((tool) => tool.name === name)?.run(input, signal);
}
