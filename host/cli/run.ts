import type { Command } from "commander";
import { escapeControls } from "../../platform/terminal.js";
import type { ExecInput, InputAdvice } from "../model/input.js";
import type { Outcome } from "../model/outcome.js";
import { bodyOf } from "../render/text.js";
import { codeFrame } from "./code-frame.js";
import { startDetached } from "./detach.js";
import { inForeground } from "./foreground.js";
import { type FabricFlags, wholeNumber, withExecFlags, withJson, withTemporal } from "./options.js";
import { readSource, type SourceFlags, withKernelOf, withSource } from "./program-source.js";
import { EXIT, paint, printErr, printJson, printOut, printResult, usageError } from "./terminal.js";

export interface RunFlags extends FabricFlags, SourceFlags {
  timeoutMs?: number;
  agentBudget?: number;
  tokenBudget?: number;
  background?: boolean;
  resume?: string;
  quiet?: boolean;
  git?: string;
  commit?: string;
}

export function withRunFlags(command: Command): Command {
  return withTemporal(withExecFlags(withJson(withSource(command))))
    .option("--timeout-ms <n>", "the program's deadline", wholeNumber)
    .option("--agent-budget <n>", "the most child agents", (text) => (text === "0" ? 0 : wholeNumber(text)))
    .option("--token-budget <n>", "start no agent once agents have spent this many tokens", wholeNumber)
    .option("--background", "check the program, start it detached, and print its id")
    .option("--git <url>", "run it in the background, in a worker's checkout of this repository")
    .option("--commit <ref>", "the commit, branch or tag to check out (default: HEAD)")
    .option("-q, --quiet", "show neither calls nor logs");
}

const CLI_ADVICE: InputAdvice = { background: "pass --background", resume: (runId) => `run it with --resume ${runId}` };

function report(outcome: Outcome, source: { code?: string; name: string }, json: boolean | undefined): void {
  const { status, runId, error, problems = error ? [error] : [] } = outcome;
  process.exitCode = status === "completed" || status === "running" ? EXIT.completed : EXIT.other;
  if (json) printJson(outcome);
  else if (status === "running") {
    printOut(runId);
    printErr(`Running in the background. \`fabric-exec runs wait ${runId}\` gives its result.`);
  } else {
    const { code, name } = source;
    const body = bodyOf(outcome);
    if (status === "completed") printResult(body);
    else if (!process.stderr.isTTY || code === undefined) printErr(escapeControls(body));
    else printErr([...problems.map((problem) => codeFrame(problem, code, name)), body.split("\n", 1)[0]].join("\n\n"));
    for (const note of outcome.notes) printErr(paint("yellow", escapeControls(note)));
  }
}

export async function runCommand(file: string | undefined, given: RunFlags): Promise<void> {
  const flags = withKernelOf(file, given);
  const { timeoutMs, agentBudget, tokenBudget, background, resume, json, git, commit } = flags;
  const source = await readSource(file, flags, resume !== undefined);
  const input: ExecInput = {
    code: source.code,
    payloads: source.payloads,
    timeoutMs,
    agentBudget,
    tokenBudget,
    background,
    resume,
  };
  if (git === undefined && commit !== undefined) throw usageError("--commit needs --git.");
  const workspace = git === undefined ? undefined : { git, commit: commit ?? "HEAD" };
  if (background || workspace) return report(await startDetached(input, flags, workspace), source, json);
  await inForeground(
    flags,
    (fabric, options) => fabric.exec(input, { ...options, textOnly: !json, advice: CLI_ADVICE }),
    (outcome) => report(outcome, source, json),
  );
}
