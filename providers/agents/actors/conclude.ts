// The ends of a message and of an actor. Call these inside a transaction.
import { coversScope } from "../../../guest-types/scope.js";
import type { Usage } from "../../../guest-types/usage.js";
import { clip } from "../../../platform/values/clip.js";
import { addUsage } from "../../../platform/values/usage.js";
import type { AgentReport } from "../model/report.js";
import type { ActorRecord } from "./actor-table.js";
import type { ActorContext } from "./interfaces.js";
import { dropped, type Pending, type Reply } from "./message-table.js";
import type { Actor, ActorMessage } from "./schemas.js";

export function markStopped({ messages }: Pick<ActorContext, "messages">, record: ActorRecord): void {
  record.isStopped = true;
  messages.finishAll(record, () => dropped("The actor was stopped."));
}

/** Ends the message that an earlier owner was running. Its effects are unknown, so it is not run again. */
export function endCutOff({ messages }: ActorContext, record: ActorRecord): void {
  const error = "The process that ran the actor ended before it had answered.";
  messages.finishAll(record, ({ state, message }) => {
    if (state === "running") record.info.lastError = error;
    return state === "running" && { error, outcome: "indeterminate", runId: message.id };
  });
}

/** A reply goes into Main's context unasked, so it is held to the size of a program's result. */
function fitted(text: string, data: unknown, maxChars: number): { text: string; data?: unknown } {
  if (text.length + (JSON.stringify(data)?.length ?? 0) <= maxChars) return { text, data };
  const notice = "\n[The reply is cut short. agents.messages gives more of it.]";
  return { text: clip(text, maxChars - notice.length) + notice };
}

interface Activation {
  reply: Reply | undefined;
  usage: Usage | undefined;
  /** It is there if the model got the message. */
  report: AgentReport | undefined;
  /** As it was when the run began. */
  policy: Pick<Actor, "delivery" | "triggerTurn">;
}

/** Stores what a run has spent and, if it has one, its reply. */
export function concludeActivation(
  context: ActorContext,
  pending: Pending,
  { reply, usage, report, policy }: Activation,
): ActorMessage | undefined {
  const { actors, messages, outbox, services, rootId } = context;
  const { message, work, asker } = pending;
  const record = actors.get(message.actorId);
  if (!record) return undefined;
  const { info } = record;
  const { id, name, runner } = info;
  const { delivery, triggerTurn } = policy;
  const runId = report && message.id;
  const out = reply && messages.finish(record, pending, { ...reply, runId, usage });
  if (report) {
    Object.assign(info, { usage: addUsage(info.usage, usage), lastRunId: runId });
    record.runnerSessionId = report.runnerSessionId;
  }
  if (out && !out.stale) info.lastError = out.error;
  // Main's own Fabric has counted the cost as it arose.
  if (usage && record.rootId !== rootId)
    outbox.add(record.rootId, { charge: { name, model: report?.model ?? runner, usage } });
  const isAwaited = asker !== null && services.home.owners.isAlive(asker);
  if (out && asker && !isAwaited) messages.markTaken(out);
  if (out?.text && delivery !== "mailbox" && !isAwaited) {
    const from = { id, name, kind: "actor", rootId: record.rootId, runner } as const;
    const { text, data } = fitted(out.text, out.data, services.config.executor.maxOutputChars);
    const isUntrusted =
      message.untrusted || actors.isRestricted(id) || !coversScope(record.creator.scope, services.scope);
    outbox.add(
      record.rootId,
      { mail: { kind: delivery, from, text, data, triggerTurn, hops: work.hops + 1, isUntrusted } },
      out.id,
    );
  }
  if (out?.action === "stop") markStopped(context, record);
  actors.save(record);
  return out;
}
