import type { Command } from "commander";
import { FabricError } from "../../guest-types/errors.js";
import type { RunReport } from "../../guest-types/run-control.js";
import { columns, escapeControls } from "../../platform/terminal.js";
import { oneLine } from "../../platform/values/clip.js";
import type { ApprovalRequest, Approve } from "../model/approval.js";
import { answerAdvice, printableRequest } from "../render/approval.js";
import { beyondUndoLines, changedText, duration, summaryRow, undoText } from "../render/runs.js";
import type { RunDetails } from "../runs/control.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { stopText, stopWithChildren } from "../wiring/stop-run.js";
import {
  type FabricFlags,
  fabricOptions,
  listByDefault,
  wholeNumber,
  withFabric,
  withJson,
  withTemporal,
} from "./options.js";
import { askOnTerminal, canAsk } from "./prompt.js";
import { type RunFlags, runCommand, withRunFlags } from "./run.js";
import { EXIT, paint, paintDiff, printErr, printJson, printOut, printResult } from "./terminal.js";

const NO_RUNS = "This workspace has no runs yet.";

function query<Answer>(
  flags: FabricFlags,
  read: (fabric: Fabric, signal: AbortSignal) => Promise<Answer>,
  present: (answer: Answer, cwd: string) => void,
): Promise<void> {
  // Only a run on Temporal can bring a question to these commands.
  const approve: Approve | undefined = canAsk() ? (request, { signal }) => askOnTerminal(request, signal) : undefined;
  return withFabric({ ...fabricOptions(flags), mcpServers: false, approve }, async (fabric, signal) => {
    const answer = await read(fabric, signal);
    if (flags.json) printJson(answer);
    else present(answer, fabric.cwd);
  });
}

function listCommand(flags: FabricFlags & { limit: number }): Promise<void> {
  return query(
    flags,
    (fabric) => fabric.runs.list(flags.limit),
    (runs, cwd) => {
      const rows = runs.map((run) => summaryRow(run).toSpliced(-1, 0, changedText(run, cwd)));
      if (runs.length === 0) printErr(NO_RUNS);
      else printOut(columns([["ID", "STATUS", "STARTED", "TOOK", "CHANGED", "PROGRAM"], ...rows]));
    },
  );
}

function questionText(request: ApprovalRequest): string {
  const { title, lines, diff } = printableRequest(request);
  return [title, ...lines, ...(diff ? [paintDiff(diff.trimEnd(), process.stdout)] : [])].join("\n");
}

function detailsText(run: RunDetails): string {
  const timeline = run.calls.map(({ startMs, durationMs, ref, summary, outcome, approval, replayed, error }) => [
    `+${duration(startMs)}`,
    duration(durationMs),
    [replayed ? "replayed" : outcome, approval && `approval: ${approval}`].filter(Boolean).join(", "),
    escapeControls(`${ref} ${summary}${error ? ` -> ${oneLine(error.message, 120)}` : ""}`),
  ]);
  const conflicts = run.conflicts.map(({ calls, resource }) => {
    const names = calls.map(
      ({ ref, index, runId }) => `${ref} (call ${index + 1}${runId === run.id ? "" : ` of ${runId}`})`,
    );
    return `${names.join(" and ")}: ${resource === "*" ? "a footprint is unknown" : resource}`;
  });
  const plain = (text = ""): string => escapeControls(text.replaceAll("\r\n", "\n"));
  const sections = {
    [run.kernel === "python" ? "Code (Python)" : "Code"]: plain(run.code),
    Calls: columns(timeline),
    "Output so far": plain(run.calls.flatMap(({ output }) => output ?? []).join("\n\n")),
    "Waits for approval": run.question
      ? `${questionText(run.question)}\n${plain(answerAdvice(run.id, run.question.id))}`
      : "",
    Conflicts: plain(conflicts.join("\n")),
    Logs: plain(run.logs.join("\n")),
    Result: plain(run.text),
    Diff: paintDiff(run.diff.replaceAll("\r\n", "\n"), process.stdout),
    "Beyond undo": plain(beyondUndoLines(run).join("\n")),
  };
  const head = [...summaryRow(run).slice(0, -1), ...(run.resumes ? [`resumes ${run.resumes}`] : [])].join("  ");
  const parts = Object.entries(sections).filter(([, text]) => text !== "");
  return [head, ...parts.map(([title, text]) => `${paint("bold", title, process.stdout)}\n${text.trimEnd()}`)].join(
    "\n\n",
  );
}

function showCommand(id: string | undefined, flags: FabricFlags): Promise<void> {
  const details = async ({ runs }: Fabric): Promise<RunDetails> => {
    const wanted = id ?? (await runs.list(1))[0]?.id;
    if (wanted === undefined) throw new FabricError("unknown_run", NO_RUNS);
    return runs.show(wanted);
  };
  return query(flags, details, (run) => printOut(detailsText(run)));
}

function waitCommand(id: string, flags: FabricFlags & { timeoutMs?: number }): Promise<void> {
  const ended = async ({ runs }: Fabric, signal: AbortSignal): Promise<RunReport> => {
    const report = await runs.wait(id, { signal, timeoutMs: flags.timeoutMs }).catch((error) => {
      throw signal.aborted ? new FabricError("cancelled", `Stopped waiting. Run ${id} was not stopped.`) : error;
    });
    process.exitCode = report.status === "completed" ? EXIT.completed : EXIT.other;
    return report;
  };
  return query(flags, ended, ({ status, text = "" }) => {
    if (status === "completed") printResult(text);
    else if (status === "interrupted")
      printErr(`Run ${id} was interrupted. \`fabric-exec runs resume ${id}\` goes on with it.`);
    else printErr(status === "running" ? `Run ${id} is still running.` : escapeControls(text));
  });
}

function stopCommand(id: string, flags: FabricFlags): Promise<void> {
  return query(
    flags,
    (fabric) => stopWithChildren(fabric, id),
    (report) => printOut(stopText(report)),
  );
}

export function undoCommand(id: string | undefined, flags: FabricFlags): Promise<void> {
  return query(
    flags,
    (fabric) => fabric.undo(id),
    (report, cwd) => printOut(undoText(report, cwd)),
  );
}

function patchCommand(id: string, flags: FabricFlags): Promise<void> {
  const patchOf = async ({ runs }: Fabric): Promise<string> => {
    const { patch, status } = await runs.get(id);
    if (patch !== undefined) return patch;
    const reason = status === "running" ? "it is still running" : "it had no checkout, or no worker saw it end";
    throw new FabricError("unknown_run", `Run ${id} has no patch: ${reason}.`);
  };
  return query(flags, patchOf, printResult);
}

function answerCommand(id: string, questionId: string, answer: "once" | "deny", flags: FabricFlags): Promise<void> {
  return query(
    flags,
    (fabric) => fabric.remote.answer(id, questionId, answer),
    (request) => printOut(`${questionText(request)}\n${answer === "deny" ? "Denied." : "Approved."}`),
  );
}

export function addRunCommands(runs: Command): void {
  const withRunOptions = (command: Command): Command => withTemporal(withJson(command));
  withRunOptions(listByDefault(runs))
    .description("list this workspace's runs, newest first (the default)")
    .option("--limit <n>", "the most runs", wholeNumber, 20)
    .action(listCommand);
  withRunOptions(runs.command("show [id]"))
    .description("show a run's code, calls, approvals, conflicts and diff (default: the last run)")
    .action(showCommand);
  withRunOptions(runs.command("wait <id>"))
    .description("wait for a run to end, and print its result")
    .option("--timeout-ms <n>", "give up after this long", wholeNumber)
    .action(waitCommand);
  withRunOptions(runs.command("stop <id>"))
    .description("cancel a run, and stop the child agents that it has left at work")
    .action(stopCommand);
  withRunOptions(runs.command("patch <id>"))
    .description("print what a run changed in its checkout, for `git apply`")
    .action(patchCommand);
  withRunOptions(runs.command("approve <id> <question>"))
    .description("approve the call that a run on Temporal waits with; `runs show` gives the question and its id")
    .action((id: string, questionId: string, flags: FabricFlags) => answerCommand(id, questionId, "once", flags));
  withRunOptions(runs.command("deny <id> <question>"))
    .description("deny it")
    .action((id: string, questionId: string, flags: FabricFlags) => answerCommand(id, questionId, "deny", flags));
  withRunFlags(runs.command("resume").argument("<id>", "the run"))
    .description("go on from a run, with its own code or with corrected code")
    .action((resume: string, file: string | undefined, flags: RunFlags) => runCommand(file, { ...flags, resume }));
}
