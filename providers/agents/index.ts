import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Actions } from "../../guest-types/action.js";
import type { BuiltInContext, BuiltInProvider } from "../../guest-types/built-in.js";
import { cancellation, FabricError } from "../../guest-types/errors.js";
import type { EventData } from "../../guest-types/mesh/directory.js";
import { defineChildActions } from "./actions.js";
import { defineActorActions } from "./actors/actions.js";
import { createNamedAgents } from "./definitions/index.js";
import type { AgentDependencies, Residence, ResidentGrant } from "./dependencies.js";
import type { Persistent } from "./durable/persistent.js";
import type { ChildActions } from "./lifecycle/child-actions.js";
import type { AgentSupervisor } from "./lifecycle/supervisor.js";

export interface Children {
  /** The number of children that are queued or running in this process, and of actors that are answering in it. */
  readonly active: number;
  /** The ids of the durable children whose results this root has not had. */
  readonly durable: string[];
  /** Resolves when `active` is 0. */
  settled(): Promise<void>;
  /** Stops the children that a run has left running, in any process, or without `runId` all of this Fabric's. Gives how many. */
  stop(runId?: string): Promise<number>;
  /** The end of the log of an actor or of a child of this workspace, or undefined if none has this id. */
  log(id: string): Promise<string | undefined>;
  /** For the CLI: makes this Fabric a resident host. Gives undefined if another process is that host already. */
  reside(grant: ResidentGrant): Promise<Residence | undefined>;
}

export interface Agents {
  providers: BuiltInProvider[];
  children: Children;
  /** Takes up the project's actors and durable results, if it has any. It never rejects. */
  lookForWork(): Promise<void>;
  /** Starts no further message of an actor's, which the Fabric's end would cut off. Another process can take it. */
  stopTakingWork(): void;
  /** Rejects if the event would wake an actor although the caller's `tokenBudget` is spent. */
  requireTokensToWake(event: { topic: string; to?: string }, context: BuiltInContext): Promise<void>;
  /** Passes on an event that a host other than Pi has reported. */
  onRootEvent(event: string, data: EventData | undefined): void;
}

/** Only the actions' definitions load at start. Their handlers load on the first call. */
export function createAgentProviders(services: AgentDependencies, directoryActions: Actions): Agents {
  let loading: Promise<ChildActions> | undefined;
  let supervisor: AgentSupervisor | undefined;
  let loadingPersistent: Promise<Persistent> | undefined;
  let persistent: Persistent | undefined;
  let isClosed = false;
  const named = createNamedAgents(
    services,
    ({ runId }) => supervisor?.requesterOf(runId).child?.record.terms,
    async () => (await load()).supervisor,
  );

  function load(): Promise<ChildActions> {
    loading ??= import("./lifecycle/child-actions.js").then(({ ChildActions }) => {
      const loaded = new ChildActions(services, named, loadPersistent);
      supervisor = loaded.supervisor;
      return loaded;
    });
    return loading;
  }

  async function loadPersistent(): Promise<Persistent> {
    if (isClosed) throw cancellation();
    if (services.isWorker)
      throw new FabricError("unsupported", "A run on a worker cannot use actors or durable agents.", {
        hint: "Use agents.run, or start them from a foreground program.",
      });
    loadingPersistent ??= Promise.all([import("./durable/persistent.js"), load(), services.directory.connect()]).then(
      ([{ Persistent }, children, mesh]) => (persistent = new Persistent(children.supervisor, mesh)),
    );
    return loadingPersistent;
  }

  const mayHaveActors = (): boolean =>
    !services.isWorker && (persistent !== undefined || existsSync(join(services.directory.folder.path, "actors.db")));

  async function persistentIfAny(): Promise<Persistent | undefined> {
    return persistent ?? (mayHaveActors() ? loadPersistent() : undefined);
  }

  async function close(): Promise<void> {
    isClosed = true;
    await loadingPersistent?.catch(() => {});
    await Promise.all([persistent?.close(), (await loading)?.supervisor.close()]);
    await persistent?.database.close();
  }

  const { actions, query } = defineChildActions(load, persistentIfAny, services.directory);
  const agents: BuiltInProvider = {
    name: "agents",
    description: "Child agents, actors, and the other agents of this project.",
    actions: { ...actions, ...defineActorActions(loadPersistent), ...named.actions, ...directoryActions },
    loadResumeRules: async () => (await import("./resume.js")).childResumeRules(services.home),
    close,
  };
  const children: Children = {
    get active() {
      return (supervisor?.active.length ?? 0) + (persistent?.active ?? 0);
    },
    get durable() {
      return persistent?.outbox.awaitedChildren ?? [];
    },
    async settled() {
      do await Promise.all([(await loading)?.supervisor.settled(), persistent?.settled()]);
      while (children.active > 0);
    },
    stop: async (runId) => (await load()).supervisor.stopChildrenOf(runId),
    log: async (id) => (await (await load()).logTail(id)) ?? (await persistentIfAny())?.calls.logTail(id),
    reside: async (grant) => (await loadPersistent()).reside(grant),
  };
  return {
    providers: [
      agents,
      { name: "subagent", description: "each named agent", actions: named.subagents },
      { name: "rlm", description: "Recursive queries.", actions: { query } },
    ],
    children,
    async lookForWork() {
      if (isClosed || persistent || !services.directory.isJoined) return;
      await persistentIfAny().then((loaded) => loaded?.check(), services.warn);
    },
    stopTakingWork() {
      if (persistent) persistent.isClosing = true;
    },
    async requireTokensToWake({ topic, to }, context) {
      if (!mayHaveActors()) return;
      await (await load()).requireTokens(context).catch(async (usedUp) => {
        const listening = (await loadPersistent()).actors.all().filter(({ isStopped }) => !isStopped);
        if (listening.some(({ info }) => info.topics.includes(topic) || to === info.id || to === info.name))
          throw usedUp;
      });
    },
    onRootEvent(event, data = {}) {
      if (!services.session) persistent?.events.observe(event.replace(/^pi\./, ""), data);
    },
  };
}
