import { openSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { ReadStream } from "node:tty";
import { escapeControls } from "../../platform/terminal.js";
import type { ApprovalAnswer, ApprovalRequest } from "../model/approval.js";
import { describeRequest } from "../render/approval.js";
import { paint, paintDiff, printErr } from "./terminal.js";

/** The terminal itself, since stdin may have carried the program, or been ended by Ctrl-D at an earlier prompt. */
function openKeyboard(): ReadStream | undefined {
  try {
    return new ReadStream(openSync("/dev/tty", "r"));
  } catch {
    return undefined;
  }
}

export function canAsk(): boolean {
  return process.stderr.isTTY && (process.stdin.isTTY || openKeyboard()?.destroy() !== undefined);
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
  const keyboard = openKeyboard();
  if (!keyboard && process.stdin.readableEnded) return "deny";
  // Without `terminal`, the terminal edits the line itself and Ctrl-C stays a signal.
  const reader = createInterface({ input: keyboard ?? process.stdin, output: process.stderr, terminal: false });
  const closed = new Promise<undefined>((resolve) => reader.once("close", () => resolve(undefined)));
  let answer: string | undefined;
  try {
    const question = `[y] once, [a] ${escapeControls(session)} for this run, [n] no: `;
    answer = (await Promise.race([reader.question(question, { signal }), closed]))?.trim();
  } finally {
    reader.close();
    keyboard?.destroy();
    if (answer === undefined) printErr("\n");
  }
  return /^y(?:es)?$/i.test(answer ?? "") ? "once" : /^a(?:lways)?$/i.test(answer ?? "") ? "session" : "deny";
}
