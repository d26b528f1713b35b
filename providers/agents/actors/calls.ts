// The handlers that write to an actor and read its state.
import { join } from "node:path";
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { cancellation, FabricError } from "../../../guest-types/errors.js";
import type { RunHandle } from "../../../guest-types/host-services.js";
import { coversScope } from "../../../guest-types/scope.js";
import type { TokenReading } from "../../../guest-types/usage.js";
import { logTail, readLog } from "../lifecycle/log.js";
import { readingOf, requireTokens } from "../lifecycle/usage-account.js";
import type { LogInput } from "../model/inputs.js";
import { AGENT_LIMITS, requireWithin } from "../model/limits.js";
import type { LogPage } from "../model/report.js";
import { invalidRequest } from "../policy/validate-request.js";
import { resolveChoice } from "../runners/models.js";
import { type ActorRecord, choiceFor } from "./actor-table.js";
import { actorStopped, queueDirect } from "./intake.js";
import type { ActorContext } from "./interfaces.js";
import { dropped, type Pending } from "./message-table.js";
import type { Actor, ActorMessage, TellInput, Told } from "./schemas.js";

export function describeActor(
  { actors, messages, rootId }: Pick<ActorContext, "actors" | "messages" | "rootId">,
  record: ActorRecord,
): Actor {
  const { queued, running, done } = messages.counts(record.info.id);
  const hasOwner = actors.hasOwner(record);
  const activity = running > 0 && hasOwner ? "running" : queued > 0 ? "queued" : "idle";
  return {
    ...record.info,
    ...choiceFor(record, rootId),
    binding: record.bindings[rootId],
    status: record.isStopped ? "stopped" : activity,
    suspended: (!record.isStopped && !hasOwner) || undefined,
    queued,
    messages: queued + running + done,
  };
}

/** An actor's history may hold whatever it could read, so only a caller with all its rights may see or change it. */
export function requireCovers({ mesh }: ActorContext, { info, creator }: ActorRecord, context: BuiltInContext): void {
  const { id, kind, scope } = mesh.originOf(context);
  // A session that is resumed keeps its id, also with a narrower scope.
  if ((kind === "root" || id === creator.id) && coversScope(scope, creator.scope)) return;
  throw new FabricError("denied", `The caller has fewer rights than the actor "${info.name}".`, {
    hint: "It may still use agents.ask and agents.tell.",
  });
}

/** An actor's usage is no part of its sender's, so the runs of the sender's ancestors are told of it too. */
function noteTokens(reading: TokenReading, [, ...ancestors]: RunHandle[], context: BuiltInContext): void {
  context.remember(reading);
  for (const { tokens } of ancestors) tokens.note(reading);
}

export class ActorCalls {
  /** `obstacleTo` says why no process can be given an actor that has none. */
  constructor(
    private readonly context: ActorContext,
    private readonly obstacleTo: (record: ActorRecord) => string | undefined,
  ) {}

  list(): Actor[] {
    return this.context.actors.visible().map((record) => describeActor(this.context, record));
  }

  status(id: string): Actor {
    return describeActor(this.context, this.context.actors.find(id));
  }

  messages(id: string, limit: number, context: BuiltInContext): ActorMessage[] {
    const record = this.context.actors.find(id);
    requireCovers(this.context, record, context);
    return this.context.messages.latest(record.info.id, limit);
  }

  async tell(input: TellInput, context: BuiltInContext): Promise<Told> {
    const { actorId, id } = (await this.#queue(input, context)).message;
    await Promise.all([this.context.check(actorId), this.context.database.sync()]);
    const record = this.context.actors.get(actorId);
    return { queued: true, messageId: id, note: record && this.#whyWaiting(record) };
  }

  async ask(input: TellInput, context: BuiltInContext): Promise<ActorMessage> {
    const { actors, messages, database, supervisor, services } = this.context;
    const { run, runs, child } = supervisor.requesterOf(context.runId);
    const pending = await this.#queue(input, context, services.home.owners.self());
    // The actor may need the slot of the one that asks it.
    child?.slot.release();
    const reply = await this.#replyTo(pending, context.signal).catch(async (error) => {
      await database.change(() => {
        const record = actors.get(pending.message.actorId);
        if (record) messages.finish(record, { ...pending, asker: null }, dropped("Its sender no longer waits for it."));
      });
      throw error;
    });
    await database.change(() => messages.markTaken(reply));
    if (reply.usage) run.addUsage(reply.usage);
    noteTokens(readingOf({ id: pending.message.id, usage: reply.usage }, "ended"), runs, context);
    const record = actors.get(reply.actorId);
    if (reply.stale)
      throw record?.isStopped
        ? actorStopped(record)
        : new FabricError("stale_message", `The message was dropped: ${reply.reason}`);
    if (reply.outcome || (reply.error !== undefined && record?.info.responseMode !== "directive"))
      throw new FabricError(reply.outcome ?? "actor_failed", `The actor "${reply.actorName}" failed: ${reply.error}`);
    return reply;
  }

  async log({ id, type, runId, ...query }: LogInput, context: BuiltInContext): Promise<LogPage> {
    const { actors, messages } = this.context;
    const record = actors.find(id);
    requireCovers(this.context, record, context);
    const { info } = record;
    const isOneRun = type === "run" || runId !== undefined;
    const range = isOneRun ? messages.logRange(info.id, runId ?? info.lastRunId ?? "") : undefined;
    if (isOneRun && !range)
      throw invalidRequest(`No such run of "${info.name}" is kept.`, "Take `runId` from agents.messages.");
    const isForward = !isOneRun && (query.cursor ?? query.match ?? query.timeoutMs) !== undefined;
    const page = isForward ? query : { lines: query.lines ?? 200, before: query.before, ...range };
    return readLog(join(actors.folder, info.id), page, async () => this.status(info.id), context.signal);
  }

  logTail(id: string): Promise<string> | undefined {
    const { actors } = this.context;
    const record = actors.tryFind(id);
    return record && logTail(join(actors.folder, record.info.id));
  }

  async #queue({ id, message, data, ...wanted }: TellInput, context: BuiltInContext, asker?: string): Promise<Pending> {
    const { actors, messages, database, mesh, supervisor } = this.context;
    const { info } = actors.find(id);
    const chars = message.length + (JSON.stringify(data)?.length ?? 0);
    requireWithin(
      "The message",
      chars,
      "characters",
      AGENT_LIMITS.actorTextChars,
      "Put the data in a file, and give its path.",
    );
    const choice = await resolveChoice(wanted, info.runner, supervisor.runners);
    const sent = { text: message, data, origin: mesh.originOf(context), choice, asker };
    const requester = supervisor.requesterOf(context.runId);
    supervisor.usageOfMessage ??= (messageId) => messages.replyTo(messageId)?.usage;
    await supervisor.countTokens(requester);
    requireTokens(requester.runs);
    const pending = await database.change(() => queueDirect(this.context, info.id, sent), context.signal);
    noteTokens(readingOf(pending.message, "started"), requester.runs, context);
    return pending;
  }

  #whyWaiting(record: ActorRecord): string | undefined {
    const { actors } = this.context;
    if (actors.isQuiet(record)) return "The user has pressed Escape, so it waits for their next input.";
    const obstacle = actors.hasOwner(record) ? undefined : this.obstacleTo(record);
    return obstacle && `No process runs it, and none can be started from here: ${obstacle}.`;
  }

  async #replyTo({ message: { id, actorId, actorName } }: Pending, signal: AbortSignal): Promise<ActorMessage> {
    const { actors, messages } = this.context;
    for (;;) {
      await this.context.check(actorId);
      const reply = messages.replyTo(id);
      if (reply) return reply;
      if (signal.aborted) throw cancellation();
      const record = actors.get(actorId);
      if (!record) throw new FabricError("agent_ended", `The actor "${actorName}" has been removed.`);
      const obstacle = actors.hasOwner(record) ? undefined : this.obstacleTo(record);
      if (obstacle)
        throw new FabricError("not_delivered", `No process runs the actor "${actorName}", and ${obstacle}.`, {
          hint: "agents.tell leaves it a message.",
        });
      await this.context.changed(signal);
    }
  }
}
