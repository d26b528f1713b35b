import { openSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { ReadStream } from "node:tty";
import { escapeControls } from "../../platform/terminal.js";
import { tryOr } from "../../platform/try-or.js";
import { AnsweredInView, type ApprovalAnswer, type ApprovalRequest } from "../model/approval.js";
import { describeChoice, describeRequest } from "../render/approval.js";
import { paint, paintDiff, printErr } from "./terminal.js";

/** Opens the terminal itself, since stdin may have carried the program, or been ended by Ctrl-D at an earlier prompt. */
function openTerminal(): ReadStream | undefined {
  return tryOr(() => new ReadStream(openSync("/dev/tty", "r")), undefined);
}

export function canAsk(): boolean {
  return process.stderr.isTTY && (process.stdin.isTTY || openTerminal()?.destroy() !== undefined);
}

export async function askOnTerminal(request: ApprovalRequest, signal: AbortSignal): Promise<ApprovalAnswer> {
  const { title, lines } = describeRequest(request);
  printErr(
    [
      paint("bold", escapeControls(title)),
      ...lines.map((line) => `  ${escapeControls(line)}`),
      paintDiff(request.diff ?? ""),
    ].join("\n"),
  );
  const tty = openTerminal();
  if (!tty && process.stdin.readableEnded) return "deny";
  // Without `terminal`, the terminal edits the line itself and Ctrl-C stays a signal.
  const reader = createInterface({ input: tty ?? process.stdin, output: process.stderr, terminal: false });
  const closed = new Promise<undefined>((resolve) => reader.once("close", () => resolve(undefined)));
  let answer: string | undefined;
  try {
    const choices = request.choices.map((choice) => `[${choice.name[0]}] ${describeChoice(choice, "for this run")}`);
    const question = `${["[y] once", ...choices, "[n] no"].join(choices.length > 1 ? "\n" : ", ")}: `;
    answer = (await Promise.race([reader.question(question, { signal }), closed]))?.trim().toLowerCase();
  } finally {
    reader.close();
    tty?.destroy();
    if (answer === undefined) printErr(signal.reason instanceof AnsweredInView ? signal.reason.message : "\n");
  }
  const answers = [{ name: "yes", answer: "once" } as const, ...request.choices];
  return answers.find(({ name }) => answer === name || answer === name[0])?.answer ?? "deny";
}
