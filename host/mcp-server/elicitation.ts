// Converts an approval request to an elicitation, and the client's reply to an answer.
import type { ClientCapabilities, ElicitRequestFormParams } from "@modelcontextprotocol/server";
import { isRecord } from "../../guest-types/json-schema.js";
import { escapeControls } from "../../platform/terminal.js";
import type { ApprovalAnswer, ApprovalRequest } from "../model/approval.js";
import { describeChoice, describeRequest } from "../render/approval.js";

/** An empty `elicitation` means forms, which were the only mode in earlier revisions of the protocol. */
export function supportsForms(capabilities: ClientCapabilities | undefined): boolean {
  const modes = capabilities?.elicitation;
  return modes !== undefined && (modes.form !== undefined || modes.url === undefined);
}

export function formFor(request: ApprovalRequest): ElicitRequestFormParams {
  const { title, lines } = describeRequest(request);
  const fields = request.choices.map(
    (choice) =>
      [choice.name, { type: "boolean", title: `Also allow ${describeChoice(choice)}`, default: false }] as const,
  );
  return {
    message: escapeControls([title, ...lines, ...(request.diff ? [request.diff] : [])].join("\n")),
    requestedSchema: { type: "object", properties: Object.fromEntries(fields) },
  };
}

export type Answer = ApprovalAnswer | "nobody";

/** `cancel` is not a user's refusal: an unattended client, such as `claude -p`, gives it for every question. */
export function answerOf(reply: unknown, { choices }: ApprovalRequest): Answer {
  if (!isRecord(reply) || reply.action === "cancel") return "nobody";
  if (reply.action !== "accept") return "deny";
  const ticked = choices.filter(({ name }) => Object(reply.content)[name] === true);
  // Whoever ticks the sandbox expects this command to be confined, whatever else is ticked.
  return (
    (ticked.find(({ name }) => name === "sandbox") ?? ticked.find(({ isSaved }) => isSaved) ?? ticked[0])?.answer ??
    "once"
  );
}
