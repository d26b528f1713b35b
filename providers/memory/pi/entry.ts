// Turns a line of Pi's session format into an entry. Any field may be missing or of another type.
import { isRecord } from "../../../guest-types/json-schema.js";
import { type Entry, type Operation, operationOf, plainText, usesMemory } from "../backend.js";
import { SECRET } from "../guards.js";
import { commandNamesSecret, showsSecret } from "../secret-text.js";
import { guardsOfTracedCall, readsSecret, writesSecret } from "./guards.js";

type Fields = Record<string, unknown>;
type Content = Omit<Entry, "id" | "parentId" | "type" | "time" | "operations"> & { operations?: Operation[] };

const NESTED_OUTCOMES: Record<string, string> = { ok: "succeeded", error: "failed", unfinished: "cancelled" };

const textOf = (value: unknown): string => (typeof value === "string" ? value : "");
const fieldsOf = (value: unknown): Fields => (isRecord(value) ? value : {});
const recordsOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isRecord) : []);

function blockText(block: Fields): string {
  if (block.type === "toolCall") return `[call ${textOf(block.name)}]\n${plainText(block.arguments)}`;
  if (block.type === "thinking") return textOf(block.thinking) && `[thinking]\n${block.thinking}\n[/thinking]`;
  return block.type === "image" ? `[image ${textOf(block.mimeType)}]` : textOf(block.text);
}

function contentText(content: unknown): string {
  return typeof content === "string" ? content : recordsOf(content).map(blockText).filter(Boolean).join("\n");
}

function assistant({ content, errorMessage }: Fields): Content {
  const blocks = recordsOf(content);
  const calls = blocks.filter(({ type }) => type === "toolCall");
  const operations = calls.map(({ name }) => ({ tool: textOf(name) }));
  const withError = (shown: unknown): string => [contentText(shown), textOf(errorMessage)].filter(Boolean).join("\n");
  const searched = blocks.filter((block) => !usesMemory(fieldsOf(block.arguments).code));
  const searchText = searched.length < blocks.length ? withError(searched) : undefined;
  return {
    role: "assistant",
    tool: operations[0]?.tool,
    text: withError(content),
    searchText,
    operations,
    guards: calls.some(writesSecret) ? [SECRET] : undefined,
    secretCalls: calls.filter(readsSecret).map(({ id }) => textOf(id)),
  };
}

/** Adds the call trace that `fabric_exec` puts in a tool's result, or in the message that delivers a late result. */
function withTrace(content: Content, details: unknown): Content {
  const { runId, id, calls, callCount } = fieldsOf(details);
  const nested = recordsOf(calls).flatMap(({ ref, ...call }) =>
    typeof ref === "string" ? [operationOf({ ref, ...call })] : [],
  );
  if (typeof runId === "string") content.runId = runId;
  // The message that brings a late result has the run's id as `id`.
  content.guardsFromRun = textOf(runId ?? id) || undefined;
  content.guards = [...recordsOf(calls).flatMap(guardsOfTracedCall), ...(showsSecret(content.text) ? [SECRET] : [])];
  if (nested.length > 0) content.isTraceCut = Number(callCount) > nested.length;
  if (nested.some(({ ref }) => usesMemory(ref))) content.searchText = "";
  content.operations = [...nested, ...(content.operations ?? [])];
  return content;
}

function toolResult({ toolName, toolCallId, content, details, nestedCalls, isError }: Fields): Content {
  const tool = textOf(toolName);
  const { calls, status } = fieldsOf(details);
  // Pi's own list repeats the calls that Fabric recorded.
  const nested = recordsOf(calls).some(({ ref }) => ref) ? [] : recordsOf(fieldsOf(nestedCalls).calls);
  const failure = /^(?:rejected|timed_out|cancelled)$/.test(textOf(status)) ? textOf(status) : "failed";
  const operations = [
    ...nested.map((call) => ({ tool: textOf(call.name), outcome: NESTED_OUTCOMES[textOf(call.status)] })),
    { tool, outcome: isError ? failure : "succeeded" },
  ];
  const isTraceCut = fieldsOf(nestedCalls).complete === false;
  return withTrace(
    { role: "toolResult", tool, text: contentText(content), operations, isTraceCut, toolCallId: textOf(toolCallId) },
    details,
  );
}

function bashExecution({ command, output, exitCode, cancelled, excludeFromContext }: Fields): Content {
  // The user ran it with `!!` to keep it from the model.
  if (excludeFromContext) return { role: "bashExecution", text: "" };
  const exit = exitCode === 0 ? "succeeded" : "failed";
  const outcome = cancelled ? "cancelled" : exit;
  const text = `$ ${textOf(command)}\n${textOf(output)}`;
  const guards = commandNamesSecret(command, text) || showsSecret(text) ? [SECRET] : undefined;
  return { role: "bashExecution", tool: "bash", text, operations: [{ tool: "bash", outcome }], guards };
}

function contentOf(kind: unknown, fields: Fields): Content {
  switch (kind) {
    case "system":
      return { role: "system", text: "" };
    case "user":
      return { role: "user", text: contentText(fields.content) };
    case "assistant":
      return assistant(fields);
    case "toolResult":
      return toolResult(fields);
    case "bashExecution":
      return bashExecution(fields);
    case "compaction":
    case "compactionSummary":
      return { role: "compactionSummary", text: textOf(fields.summary) };
    case "branch_summary":
    case "branchSummary":
      return { role: "branchSummary", text: textOf(fields.summary) };
    default:
      return fields.content === undefined
        ? { role: "event", text: textOf(fields.name ?? fields.label) }
        : withTrace({ role: "custom", text: contentText(fields.content) }, fields.details);
  }
}

export function parseLine(text: string | undefined): Fields | undefined {
  try {
    // `trimStart` also removes a byte order mark.
    const line: unknown = JSON.parse(text?.trimStart() ?? "");
    return isRecord(line) && typeof line.type === "string" ? line : undefined;
  } catch {
    return undefined;
  }
}

export function timeOf({ timestamp }: Fields): number {
  return new Date(timestamp as string).getTime() || 0;
}

export function entryOf(line: Fields | undefined): Entry | undefined {
  if (!line || (line.type === "message" && !isRecord(line.message))) return undefined;
  const fields = line.type === "message" ? fieldsOf(line.message) : line;
  try {
    const { operations = [], ...content } = contentOf(fields.role ?? line.type, fields);
    const id = textOf(line.id) || undefined;
    const parentId = line.parentId === null ? null : textOf(line.parentId) || undefined;
    const time = timeOf(line) || timeOf(fields);
    return Object.assign(content, { id, parentId, type: textOf(line.type), time, operations });
  } catch {
    // Arguments may be nested deeper than the stack allows.
    return undefined;
  }
}
