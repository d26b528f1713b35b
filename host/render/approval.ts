import { isRecord } from "../../guest-types/json-schema.js";
import { pathOfResource } from "../../guest-types/resources.js";
import { escapeControls } from "../../platform/terminal.js";
import type { ApprovalAnswer, ApprovalChoice, ApprovalRequest } from "../model/approval.js";

/** Renders an approval request for a person. Nothing of the arguments is left out, since any part may be what matters. */
export function describeRequest(request: ApprovalRequest): {
  title: string;
  lines: string[];
} {
  const { ref, risk, args, footprint, outside, results = [], diff, agent, confined, unconfined } = request;
  // The diff of a file shows its texts better than the arguments do.
  const hasDiff = Boolean(diff) && risk === "write" && footprint.writes?.length === 1;
  const lines = Object.entries(isRecord(args) ? args : { args })
    .filter(([, value]) => !(hasDiff && (typeof value === "object" || `${value}`.includes("\n"))))
    .map(([name, value]) =>
      `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`.replaceAll("\n", "\n  | "),
    );
  if (confined) lines.push("runs in the sandbox");
  if (unconfined) lines.push(`runs with all your rights: ${unconfined}`);
  if (request.mayBeDeniedBy) lines.push(`may run what ${request.mayBeDeniedBy} denies`);
  const beyond = outside.map((resource) => `outside: ${JSON.stringify(pathOfResource(resource) ?? resource)}`);
  return {
    title: `Allow ${ref} (${risk})${agent ? ` for the agent ${JSON.stringify(agent.name)}` : ""}?`,
    lines: [...lines, ...beyond, ...results.map((earlier) => `shows an earlier result of: ${earlier}`)],
  };
}

/** What a choice allows and for how long, safe to print. */
export function describeChoice({ covers, isSaved }: ApprovalChoice, session = "in this session"): string {
  return `${escapeControls(covers)} ${isSaved ? "always in this project" : session}`;
}

/** A request's texts and its diff, safe to print. */
export function printableRequest(request: ApprovalRequest): { title: string; lines: string[]; diff?: string } {
  const { title, lines } = describeRequest(request);
  const diff = request.diff && escapeControls(request.diff.replaceAll("\r\n", "\n"));
  return { title: escapeControls(title), lines: lines.map(escapeControls), ...(diff && { diff }) };
}

/** Every answer to a request, with `once` first and `deny` last. */
export function labelledAnswers({ choices }: ApprovalRequest): { answer: ApprovalAnswer; label: string }[] {
  return [
    { answer: "once", label: "Allow once" },
    ...choices.map((choice) => ({ answer: choice.answer, label: `Allow ${describeChoice(choice)}` })),
    { answer: "deny", label: "Deny" },
  ];
}

export function answerAdvice(runId: string, questionId: string): string {
  return `Answer with \`fabric-exec runs approve ${runId} ${questionId}\` or \`deny\`, or in \`fabric-exec ui\`.`;
}
