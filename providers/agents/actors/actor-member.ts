// An actor as other participants see and reach it.
import type { Member } from "../../../guest-types/mesh/directory.js";
import type { ActorProcess } from "./actor-process.js";
import type { ActorRecord } from "./actor-table.js";
import { markStopped } from "./conclude.js";
import { queueDirect } from "./intake.js";
import type { ActorContext } from "./interfaces.js";
import type { Pending } from "./message-table.js";

export function memberOf(
  context: ActorContext,
  actor: { record: ActorRecord; current: Pending | undefined; process: ActorProcess | undefined },
): Member {
  const { database, actors, messages } = context;
  const { id } = actor.record.info;
  const { report } = actors.definitionOf(id)?.child ?? {};
  return {
    id,
    kind: "actor",
    scope: actor.record.creator.scope,
    get isRestricted() {
      return actors.isRestricted(id);
    },
    chain: () => ({ hops: actor.current?.work.hops ?? 0, cause: actor.current?.work.cause }),
    state() {
      const { name, runner, residency, usage, transport = "process" } = actor.record.info;
      const { model, thinking, currentTool, attachCommand } = actor.process?.child.record.report ?? {};
      const { queued, running, done } = messages.counts(id);
      return {
        ...{ name, runner, residency, model, thinking, currentTool, usage, cwd: report?.cwd, transport, attachCommand },
        status: actor.current ? "running" : "idle",
        capabilities: ["steer", "followUp", "stop", "ask", "actor-bindings"],
        ...{ pendingMessages: queued > 0, actorQueued: queued, actorMessages: queued + running + done },
      };
    },
    async receive({ text, data, origin }, onRead) {
      await database.change(() => queueDirect(context, id, { text, data, origin }));
      onRead();
    },
    async stop() {
      await database.change(() => actors.update(id, (record) => markStopped(context, record)));
      return undefined;
    },
  };
}
