// An approval request as an elicitation, and the client's reply as an answer.
import type { ClientCapabilities, ElicitRequestFormParams } from "@modelcontextprotocol/server";
import { isRecord } from "../../guest-types/json-schema.js";
import { escapeControls } from "../../platform/terminal.js";
import type { ApprovalAnswer, ApprovalRequest } from "../model/approval.js";
import { describeRequest } from "../render/approval.js";

/** An empty `elicitation` means forms, from the time when there was nothing else. */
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

/** `cancel` is no one's refusal: a client that runs unattended, as `claude -p` does, gives it for every question. */
export function answerOf(reply: unknown): Answer {
  if (!isRecord(reply) || reply.action === "cancel") return "nobody";
  if (reply.action !== "accept") return "deny";
  return isRecord(reply.content) && reply.content.always === true ? "session" : "once";
}
