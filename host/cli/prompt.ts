import { openSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { ReadStream } from "node:tty";
import { escapeControls } from "../../platform/terminal.js";
import type { ApprovalAnswer, ApprovalRequest } from "../model/approval.js";
import { describeRequest } from "../render/approval.js";
import { paint, paintDiff, printErr } from "./terminal.js";

/** Opens the terminal itself, since stdin may have carried the program, or been ended by Ctrl-D at an earlier prompt. */
function openTerminal(): ReadStream | undefined {
  try {
    return new ReadStream(openSync("/dev/tty", "r"));
  } catch {
    return undefined;
  }
}

export function canAsk(): boolean {
  return process.stderr.isTTY && (process.stdin.isTTY || openTerminal()?.destroy() !== undefined);
}

export async function askOnTerminal(request: ApprovalRequest, signal: AbortSignal): Promise<ApprovalAnswer> {
  const { title, lines, session } = describeRequest(request);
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
    const question = `[y] once, [a] ${escapeControls(session)} for this run, [n] no: `;
    answer = (await Promise.race([reader.question(question, { signal }), closed]))?.trim();
  } finally {
    reader.close();
    tty?.destroy();
    if (answer === undefined) printErr("\n");
  }
  if (/^y(?:es)?$/i.test(answer ?? "")) return "once";
  return /^a(?:lways)?$/i.test(answer ?? "") ? "session" : "deny";
}
