// What an actor is told of the session along with each event, since it cannot see the conversation.
import { oneLine } from "../../../platform/values/clip.js";
import { textOf } from "../model/content.js";
import type { SessionEntry } from "../runners/pi/transcript.js";
import { redactText } from "./redact.js";

const TRANSCRIPT_MESSAGES = 14;
const LINE_CHARS = 200;
const REQUEST_CHARS = 2000;
const MAX_FILES = 50;

interface Message extends Pick<NonNullable<SessionEntry["message"]>, "role"> {
  content?: string | { type: string; text?: string; name?: string; arguments?: { path?: unknown } }[];
  toolName?: string;
  isError?: boolean;
  /** The trace of a `fabric_exec` call. */
  details?: { diff?: unknown };
}

const callsOf = ({ content }: Message) =>
  Array.isArray(content) ? content.filter(({ type }) => type === "toolCall") : [];
const brief = (text: string, chars: number): string => oneLine(redactText(text, chars * 4), chars);

function lineOf(message: Message): string {
  const { role, toolName = role, isError, content } = message;
  const calls = callsOf(message).map((call) => `${call.name}(${JSON.stringify(call.arguments)})`);
  return `${toolName}${isError ? " (error)" : ""}: ${brief([textOf(content), ...calls].join(" "), LINE_CHARS)}`;
}

function filesOf(message: Message): string[] {
  const written = callsOf(message).filter(({ name }) => name === "write" || name === "edit");
  const inDiff = [...`${message.details?.diff ?? ""}`.matchAll(/^--- (.+)\n\+\+\+ (.+)$/gm)];
  return [
    ...written.map((call) => `${call.arguments?.path}`),
    ...inDiff.map(([, before = "", after = ""]) => (after === "/dev/null" ? before : after)),
  ];
}

/** Pi tells of a tool's end before the conversation holds its result. */
function resultIn({ type, toolName, isError, result }: Record<string, unknown>): Message[] {
  return type === "tool_execution_end"
    ? [{ ...(result as object), role: "toolResult", toolName, isError } as Message]
    : [];
}

/** The digest covers the work since the user's last request. An error is open until that tool has succeeded again. */
export function describeSession(
  branch: SessionEntry[],
  event: Record<string, unknown>,
): { digest: object; transcript: string[] } {
  const messages = branch
    .flatMap(({ message }) => (message && message.role !== "system" ? (message as Message) : []))
    .concat(resultIn(event));
  const requestAt = messages.findLastIndex(({ role }) => role === "user");
  const work = messages.slice(requestAt + 1);
  const results = work.filter(({ role }) => role === "toolResult");
  const lastError = results.findLast(({ isError }) => isError);
  const latestByTool = new Map(results.map((result) => [result.toolName, result]));
  return {
    digest: {
      filesTouched: [...new Set(work.flatMap(filesOf))].slice(-MAX_FILES),
      openErrors: [...latestByTool.values()].filter(({ isError }) => isError).length,
      lastError: lastError && lineOf(lastError),
      lastUserRequest: brief(textOf(messages[requestAt]?.content), REQUEST_CHARS),
    },
    transcript: messages.slice(-TRANSCRIPT_MESSAGES).map(lineOf),
  };
}
