import { createInterface } from "node:readline/promises";
import type { ApprovalAnswer, ApprovalRequest } from "../gate/authority.js";
import { describeRequest } from "../render/approval.js";
import { inert, paint, paintDiff, tell } from "./terminal.js";

export async function askOnTerminal(request: ApprovalRequest, signal: AbortSignal): Promise<ApprovalAnswer> {
  const { title, lines, session } = describeRequest(request);
  tell(
    [paint("bold", inert(title)), ...lines.map((line) => `  ${inert(line)}`), paintDiff(request.diff ?? "")].join("\n"),
  );
  // Without `terminal`, the terminal edits the line itself and Ctrl-C stays a signal.
  const reader = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const closed = new Promise<string>((resolve) => reader.once("close", () => resolve("")));
  try {
    const answer = await Promise.race([
      reader.question(`[y] once, [a] ${inert(session)} for this run, [n] no: `, { signal }),
      closed,
    ]);
    return /^y(?:es)?$/i.test(answer.trim()) ? "once" : /^a(?:lways)?$/i.test(answer.trim()) ? "session" : "deny";
  } finally {
    reader.close();
  }
}
