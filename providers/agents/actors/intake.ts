// Puts direct messages and topic events into an actor's queue. Call these inside a transaction.
import { randomUUID } from "node:crypto";
import { FabricError } from "../../../guest-types/errors.js";
import type { Origin } from "../../../guest-types/mesh/directory.js";
import { coversScope } from "../../../guest-types/scope.js";
import { AGENT_LIMITS } from "../model/limits.js";
import { type ActorRecord, choiceFor } from "./actor-table.js";
import type { ActorContext } from "./interfaces.js";
import { dropped, type Incoming, type MessageTable, type Pending, type Work } from "./message-table.js";
import type { ModelChoice } from "./schemas.js";

export function actorStopped({ info }: ActorRecord): FabricError {
  return new FabricError("agent_ended", `The actor "${info.name}" has been stopped.`, {
    hint: "agents.create replaces it.",
  });
}

function senderOf({ creator }: ActorRecord, { id, name, kind, scope, isRestricted }: Origin): Omit<Incoming, "source"> {
  const covers = (!isRestricted || id === creator.id) && coversScope(scope, creator.scope);
  return { from: { id, name, kind }, ...(!covers && { untrusted: true }) };
}

/** A root's message starts a chain, and an actor's continues one. `excess` says which cap it is past, if any. */
function chainOf(messages: MessageTable, origin: Origin): Pick<Work, "hops" | "cause"> & { excess?: string } {
  const { actorHops, actorChain } = AGENT_LIMITS;
  const { kind, cause = randomUUID() } = origin;
  if (kind === "root") return { hops: origin.hops, cause };
  const chain = { hops: origin.hops + 1, cause };
  if (chain.hops > actorHops)
    return { ...chain, excess: `Agents have answered each other ${actorHops} times in a row, which is the limit.` };
  if (origin.cause === undefined || messages.extendChain(cause) <= actorChain) return chain;
  return { ...chain, excess: `One message has led to ${actorChain} more among actors, which is the limit.` };
}

/** An actor takes one message at a time, so one that asks an actor which waits for it would wait for ever. */
function requireNoCycle(messages: MessageTable, { info }: ActorRecord, asker: Origin): void {
  const awaited = new Set([info.id]);
  for (const id of awaited) for (const next of messages.askedBy(id)) awaited.add(next);
  if (awaited.has(asker.id))
    throw new FabricError("agent_running", `The actor "${info.name}" is waiting for the caller, so it cannot answer.`, {
      hint: "Use agents.tell.",
    });
}

export function queueDirect(
  { actors, messages, rootId }: Pick<ActorContext, "actors" | "messages" | "rootId">,
  id: string,
  {
    text,
    data,
    origin,
    choice,
    asker,
  }: Pick<Incoming, "text" | "data"> & { origin: Origin; choice?: ModelChoice; asker?: string },
): Pending {
  const record = actors.get(id) ?? actors.find(id);
  if (record.isStopped) throw actorStopped(record);
  if (messages.room(id) <= 0) {
    const message = `The actor "${record.info.name}" has ${AGENT_LIMITS.actorQueue} messages waiting, which is the limit.`;
    throw new FabricError("limit_exceeded", message, { hint: "Wait until it has answered some." });
  }
  if (asker && origin.kind === "actor") requireNoCycle(messages, record, origin);
  const { excess, ...chain } = chainOf(messages, origin);
  if (excess) throw new FabricError("limit_exceeded", excess, { hint: "Go on without it." });
  const payload = { message: text, data };
  const work: Work = { ...choiceFor(record, rootId), ...choice, ...chain, payload, activation: { kind: "direct" } };
  const pending = messages.add(record, { source: "direct", ...senderOf(record, origin), text, data }, work, { asker });
  actors.save(record);
  return pending;
}

/** Events for which the queue has no room stay behind the cursor, and come when it has. */
export function queueTopicEvents({ actors, messages, mesh }: ActorContext, id: string): void {
  const record = actors.get(id);
  if (!record || record.isStopped) return;
  const { name, topics } = record.info;
  const { found, prunedTo } = mesh.topics.follow(record.cursor, topics, [id, name], Math.max(0, messages.room(id)));
  const work = { ...choiceFor(record, record.rootId), hops: 0, cause: randomUUID() };
  if (prunedTo > record.cursor && (found[0]?.event.sequence ?? Number.POSITIVE_INFINITY) > prunedTo) {
    const text = `Events of its topics up to sequence ${prunedTo} were pruned before it could be sent them.`;
    messages.add(
      record,
      { source: "mesh:fabric.pruned", text },
      { ...work, payload: { text }, activation: { kind: "mesh" } },
    );
    record.cursor = prunedTo;
  }
  for (const { event, origin } of found) {
    record.cursor = event.sequence;
    if (origin.id === id) continue;
    const { topic, text, data } = event;
    const { excess, ...chain } = chainOf(messages, origin);
    const incoming = { source: `mesh:${topic}`, ...senderOf(record, origin), text, data };
    const pending = messages.add(record, incoming, {
      ...work,
      ...chain,
      payload: event,
      activation: { kind: "mesh", topic },
    });
    if (excess) messages.finish(record, pending, dropped(excess));
  }
  actors.save(record);
}

/** Whether `queueTopicEvents` would do anything. It only reads. */
export function hasTopicEvents({ messages, mesh }: ActorContext, { info, cursor }: ActorRecord): boolean {
  const { found, prunedTo } = mesh.topics.follow(cursor, info.topics, [info.id, info.name], 1);
  return (found.length > 0 || prunedTo > cursor) && messages.room(info.id) > 0;
}
