import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import type { HomePaths } from "../../../guest-types/host-services.js";
import type { Delivery } from "../../../guest-types/mesh/directory.js";
import type { Participant, Receipt, StopOutcome } from "../../../guest-types/mesh/participant.js";
import { onFirstUse } from "../../../platform/async.js";
import { clip } from "../../../platform/values/clip.js";
import { readTurns, turnsSize } from "../../../providers/agents/history/turns.js";
import { readUsage, type Spending } from "../../../providers/agents/history/usage-log.js";
import { displayName } from "../../../providers/mesh/local-members.js";
import { receiptText } from "../../render/participants.js";
import type { Fabric } from "../fabric-types.js";
import { type StoredAgent, StoredAgents } from "./stored-agents.js";
import type { AgentRef, AgentRow, Conversation, Now, Turn, UsageSeries } from "./types.js";

const USAGE_STEPS = 60;
const MAIL_PAGE = 100;
/** An actor is told only its sender's name. */
const SENDER_NAME = "the user, in the live view";

/** A record is saved only now and then, so the directory is more current for a running agent. */
function withLiveState(row: AgentRow, members: Participant[]): AgentRow {
  const { status = row.status, model = row.model, usage = row.usage } = members.find(({ id }) => id === row.id) ?? {};
  return { ...row, status, model, usage };
}

/** The roots, children and actors of a project, in any process. `fabric` must not have joined the directory. */
export class ProjectAgents {
  #stored: StoredAgents | undefined;
  readonly #open = onFirstUse(async () => {
    const observer = await this.fabric.participant.observe();
    this.#stored = new StoredAgents(this.home, this.workspaces, observer.folder);
    return { observer, stored: this.#stored };
  });

  constructor(
    private readonly fabric: Fabric,
    private readonly home: HomePaths,
    private readonly workspaces: () => string[],
  ) {
    fabric.participant.update({ name: SENDER_NAME });
  }

  async participants(): Promise<Now["participants"]> {
    const { observer } = await this.#open();
    const claims = observer.claims.all();
    return observer.members().map((member) => ({
      ...member,
      claims: claims.filter(({ holder }) => holder.id === member.id).map(({ path, reason }) => ({ path, reason })),
    }));
  }

  async list(limit: number): Promise<{ agents: AgentRow[]; more: boolean }> {
    const { observer, stored } = await this.#open();
    const children: StoredAgent[] = [];
    for await (const child of stored.children()) if (children.push(child) > limit) break;
    const rows = [...children, ...stored.actors()].map(({ row }) => row).sort((a, b) => b.startedAt - a.startedAt);
    const members = observer.members();
    return { agents: rows.slice(0, limit).map((row) => withLiveState(row, members)), more: rows.length > limit };
  }

  /** Oldest first. The records of children that are older than the run are not read. */
  async childrenOf(runId: string, runStartedAt: number): Promise<AgentRef[]> {
    const found: AgentRef[] = [];
    for await (const { row } of (await this.#open()).stored.children(runStartedAt))
      if (row.runId === runId) found.push({ id: row.id, name: row.name });
    return found.reverse();
  }

  async conversation(id: string, after = 0): Promise<Conversation> {
    const { observer } = await this.#open();
    const agent = await this.#find(id);
    if (agent) {
      const { row, folder } = agent;
      return { agent: withLiveState(row, observer.members()), name: row.name, ...(await readTurns(folder, after)) };
    }
    const members = observer.members(true);
    const member = members.find((one) => one.id === id);
    if (!member) throw unknownAgent(id);
    const mail = observer.mail(id, after, MAIL_PAGE);
    const turns = mail.map(({ from, recipient, kind, text, created: at, isFromUser }): Turn => {
      if (kind === "stop") return { at, role: "note", text: `${from.name} asked ${recipient} to stop.` };
      if (recipient === id) return { at, role: "user", text: isFromUser ? text : `From ${displayName(from)}: ${text}` };
      const to = members.find((one) => one.id === recipient);
      return { at, role: "assistant", text: `To ${to ? displayName(to) : recipient}: ${text}` };
    });
    return { name: member.name, turns, position: mail.at(-1)?.sequence ?? after, more: mail.length === MAIL_PAGE };
  }

  async message(id: string, text: string, delivery: Delivery): Promise<string> {
    if (text.trim() === "") throw new FabricError("invalid_arguments", "The message is empty.");
    const { observer, stored } = await this.#open();
    const command = { id, message: text };
    if (observer.members().some((member) => member.id === id))
      return receiptText((await observer.send({ ...command, kind: delivery, triggerTurn: true })) as Receipt);
    const { row, isDurable } = await this.#require(id);
    // A follow-up would start the child again in this process, with nobody to take its result.
    if (row.kind === "agent")
      throw new FabricError("agent_ended", `${row.name} has ended, so it reads no more messages.`, {
        hint: "Ask the session that started it to continue it with agents.followUp.",
      });
    // This call also starts the actor's resident host.
    if (isDurable) return receiptText((await this.fabric.call(`agents.${delivery}`, command)) as Receipt);
    const sender = { id: this.fabric.participant.id, name: SENDER_NAME };
    await stored.tellActor(id, text, { ...sender, kind: "root", scope: undefined, hops: 0 });
    return `No process runs ${row.name} now. The message waits until a session does.`;
  }

  async stop(id: string): Promise<string> {
    const { observer, stored } = await this.#open();
    const member = observer.members().find((one) => one.id === id);
    if (!member) {
      const { row } = await this.#require(id);
      if (row.kind === "agent" || row.status === "stopped") return `${row.name} has ended already.`;
      await stored.stopActor(id);
      return `${row.name} has been stopped.`;
    }
    if (member.kind === "root" && !member.capabilities.includes("stop"))
      throw new FabricError("unsupported", `${displayName(member)} is a session, which only its own host can end.`, {
        hint: "Stop its runs or its children here, or send it a message.",
      });
    const { outcome, detail } = (await observer.send({ kind: "stop", id })) as Partial<StopOutcome>;
    if (outcome === "unconfirmed") return `${member.name} has not confirmed the stop (${detail}).`;
    return `${member.name} has been stopped.`;
  }

  /** Covers the last `spanMs`. */
  async usage(spanMs: number): Promise<UsageSeries> {
    const { observer, stored } = await this.#open();
    const now = Date.now();
    const since = now - spanMs;
    // Steps begin at multiples of their length, so that they stay in place as time goes on.
    const stepMs = Math.max(1, Math.round(spanMs / USAGE_STEPS / 1000)) * 1000;
    const start = Math.floor(since / stepMs) * stepMs;
    const length = Math.floor((now - start) / stepMs) + 1;
    const points = Array.from({ length }, (_, index) => ({ at: start + index * stepMs, tokens: 0, cost: 0 }));
    const add = ({ at, tokens, cost }: Spending): void => {
      const point = at >= since ? points[Math.floor((at - start) / stepMs)] : undefined;
      if (point) Object.assign(point, { tokens: point.tokens + tokens, cost: point.cost + cost });
    };
    for await (const page of readUsage(observer.folder.path, since)) page.forEach(add);
    for await (const { row, isOld } of stored.children(since)) {
      const { startedAt: at, usage, parentId } = row;
      if (isOld && parentId === undefined) add({ at, tokens: usage.totalTokens, cost: usage.cost });
    }
    return { stepMs, points };
  }

  /** It changes when the list or a conversation has. Its cost does not grow with the number of ended children. */
  async stamp(): Promise<string> {
    const { observer, stored } = await this.#open();
    const parts = [observer.version, ...stored.version()];
    // A process that dies writes nothing, so the ids count too.
    for (const { id, kind, status } of observer.members()) {
      const hasTurns = (kind === "agent" || kind === "actor") && status === "running";
      parts.push(id, ...(hasTurns ? stored.foldersOf(id).map(turnsSize) : []));
    }
    return parts.join();
  }

  async close(): Promise<void> {
    await this.#stored?.close();
  }

  async #find(id: string): Promise<StoredAgent | undefined> {
    return (await this.#open()).stored.find(id).catch((error) => {
      if (error instanceof FabricError) throw error;
      throw new FabricError("unknown_agent", `The record of agent ${id} cannot be read: ${errorMessage(error)}`);
    });
  }

  async #require(id: string): Promise<StoredAgent> {
    return (await this.#find(id)) ?? Promise.reject(unknownAgent(id));
  }
}

function unknownAgent(id: string): FabricError {
  return new FabricError("unknown_agent", `No agent ${JSON.stringify(clip(id, 100))} is in this project now.`, {
    hint: "It may have ended, or been removed.",
  });
}
