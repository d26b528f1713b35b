// The children and actors of a project, as they were last stored.
import { statSync } from "node:fs";
import { join } from "node:path";
import type { HomePaths } from "../../../guest-types/host-services.js";
import type { Origin } from "../../../guest-types/mesh/directory.js";
import { folderKey } from "../../../platform/fs/paths.js";
import type { DatabaseFolder } from "../../../platform/sqlite/database.js";
import { pragma } from "../../../platform/sqlite/maintenance.js";
import { addUsage } from "../../../platform/values/usage.js";
import { ActorTable } from "../../../providers/agents/actors/actor-table.js";
import { describeActor } from "../../../providers/agents/actors/calls.js";
import { markStopped } from "../../../providers/agents/actors/conclude.js";
import { queueDirect } from "../../../providers/agents/actors/intake.js";
import { MessageTable } from "../../../providers/agents/actors/message-table.js";
import { ActorDatabase } from "../../../providers/agents/durable/database.js";
import { type ChildRecord, createdAt, Store } from "../../../providers/agents/lifecycle/store.js";
import { CHILD_ID, hasEnded } from "../../../providers/agents/model/report.js";
import type { AgentRow } from "./types.js";

export interface StoredAgent {
  row: AgentRow;
  /** It holds the conversation. */
  folder: string;
  /** An earlier release ran it, so the project's usage log does not have it. */
  isOld?: boolean;
  /** It is an actor that a resident host runs. */
  isDurable?: boolean;
}

function storedChild({ report, runId, startedBy }: ChildRecord, folder: string): StoredAgent {
  const { id, name, status, model, parentId, error } = report;
  const row = { id, name, status, model, parentId, error, usage: addUsage(report.usage), runId: startedBy ?? runId };
  return { row: { ...row, kind: "agent", startedAt: createdAt(id) }, folder, isOld: !startedBy };
}

export class StoredAgents {
  readonly #database: ActorDatabase;
  readonly #tables: { actors: ActorTable; messages: MessageTable };
  /** The ended children by folder. Saving a record changes its folder's time. */
  readonly #ended = new Map<string, { changedAt: number; agent: StoredAgent }>();

  constructor(
    private readonly home: HomePaths,
    private readonly workspaces: () => string[],
    projectFolder: DatabaseFolder,
  ) {
    // A write that fails also rejects, which is how the user learns of it.
    this.#database = new ActorDatabase(projectFolder, () => {});
    this.#tables = {
      actors: new ActorTable(this.#database, home.owners, ""),
      messages: new MessageTable(this.#database),
    };
  }

  /** It changes when an actor has, or a child has been added or removed. */
  version(): unknown[] {
    const times = this.#stores().map((store) => changeTime(store.pathOf("")));
    return [this.#database.exists && pragma(this.#database, "data_version"), ...times];
  }

  /** The folders in which an agent's conversation may be. */
  foldersOf(id: string): string[] {
    return [join(this.#tables.actors.folder, id), ...this.#stores().map((store) => store.pathOf(id))];
  }

  actors(): StoredAgent[] {
    const { actors, messages } = this.#tables;
    return actors.all().map((record) => {
      const actor = describeActor({ actors, messages, rootId: record.rootId }, record);
      const { id, name, status, model, usage, createdAt: startedAt, lastError: error } = actor;
      const row: AgentRow = { id, name, kind: "actor", status, model, usage, startedAt, error };
      return { row, folder: join(actors.folder, id), isDurable: record.host !== undefined };
    });
  }

  /** Newest first. A record is read only when it is asked for, and one that cannot be read is skipped. */
  async *children(startedSince = 0): AsyncGenerator<StoredAgent> {
    const stores = this.#stores();
    const ids = await Promise.all(
      stores.map(async (store) => (await store.ids()).filter((id) => CHILD_ID.test(id)).map((id) => ({ id, store }))),
    );
    for (const { id, store } of ids.flat().sort((a, b) => (a.id < b.id ? 1 : -1))) {
      if (createdAt(id) < startedSince) return;
      const agent = await this.#child(store, id).catch(() => undefined);
      if (agent) yield agent;
    }
  }

  async find(id: string): Promise<StoredAgent | undefined> {
    for (const store of this.#stores()) {
      const agent = await this.#child(store, id);
      if (agent) return agent;
    }
    return this.actors().find(({ row }) => row.id === id);
  }

  /** Leaves a message for an actor. Unlike `agents.tell`, it does not make this process run the actor. */
  async tellActor(id: string, text: string, origin: Origin): Promise<void> {
    await this.#database.change(() => queueDirect({ ...this.#tables, rootId: origin.id }, id, { text, origin }));
  }

  async stopActor(id: string): Promise<void> {
    await this.#database.change(() => this.#tables.actors.update(id, (record) => markStopped(this.#tables, record)));
  }

  close(): Promise<void> {
    return this.#database.close();
  }

  #stores(): Store[] {
    const { home } = this;
    return this.workspaces().map((workspace) => new Store(home, join(home.path, "agents", folderKey(workspace))));
  }

  async #child(store: Store, id: string): Promise<StoredAgent | undefined> {
    const folder = store.pathOf(id);
    const known = this.#ended.get(folder);
    const changedAt = CHILD_ID.test(id) ? changeTime(folder) : undefined;
    if (changedAt === undefined) return undefined;
    if (known?.changedAt === changedAt) return known.agent;
    const record = await store.read(id);
    const agent = record && storedChild(record, folder);
    if (agent && hasEnded(record.report)) this.#ended.set(folder, { changedAt, agent });
    return agent;
  }
}

function changeTime(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs;
}
