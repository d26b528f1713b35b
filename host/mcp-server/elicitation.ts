// Converts an approval request to an elicitation, and the client's reply to an answer.
import type { ClientCapabilities, ElicitRequestFormParams } from "@modelcontextprotocol/server";
import { isRecord } from "../../guest-types/json-schema.js";
import { escapeControls } from "../../platform/terminal.js";
import type { ApprovalAnswer, ApprovalRequest } from "../model/approval.js";
import { describeRequest } from "../render/approval.js";

/** An empty `elicitation` means forms, which were the only mode in earlier revisions of the protocol. */
export function supportsForms(capabilities: ClientCapabilities | undefined): boolean {
  const modes = capabilities?.elicitation;
  return modes !== undefined && (modes.form !== undefined || modes.url === undefined);
}

export function formFor(request: ApprovalRequest): ElicitRequestFormParams {
  const { title, lines, session } = describeRequest(request);
  const always = {
    type: "boolean",
    title: escapeControls(`Also allow ${session} in this session`),
    default: false,
  } as const;
  return {
    message: escapeControls([title, ...lines, ...(request.diff ? [request.diff] : [])].join("\n")),
    requestedSchema: { type: "object", properties: { always } },
  };
}

export type Answer = ApprovalAnswer | "nobody";

/** `cancel` is not a user's refusal: an unattended client, such as `claude -p`, gives it for every question. */
export function answerOf(reply: unknown): Answer {
  if (!isRecord(reply) || reply.action === "cancel") return "nobody";
  if (reply.action !== "accept") return "deny";
  return isRecord(reply.content) && reply.content.always === true ? "session" : "once";
}
