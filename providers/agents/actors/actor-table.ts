import { join } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import type { HomePaths } from "../../../guest-types/host-services.js";
import type { Scope } from "../../../guest-types/scope.js";
import { clip } from "../../../platform/values/clip.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import type { ResidentGrant } from "../dependencies.js";
import type { ActorDatabase } from "../durable/database.js";
import type { ChildRecord } from "../lifecycle/store.js";
import { isRestricted } from "../policy/policy.js";
import type { Actor, ModelChoice } from "./schemas.js";

export const ACTOR_PREFIX = "actor-";

/** An actor's state. Every check reads it, so what is large is in the definition. */
export interface ActorRecord {
  /** What `agents.actorStatus` gives as it is stored. */
  info: Omit<Actor, "status" | "suspended" | "queued" | "messages" | "model" | "thinking" | "binding">;
  /** The Fabric that runs it. */
  owner?: string;
  /** Its Main: the root whose events it is sent, and which gets its replies. */
  rootId: string;
  creator: { rootId: string; id: string; workspace: string; scope?: Scope };
  /** The key of its resident host, if it is durable. */
  host?: string;
  isStopped?: true;
  /** The Fabric in which the user has pressed Escape, and has not spoken since. */
  quietedBy?: string;
  /** The lowest layer of its model and thinking level, and by root the highest. */
  defaults: ModelChoice;
  bindings: Record<string, ModelChoice>;
  /** Rises with each change to the definition, which a warm process cannot take up. */
  revision: number;
  /** The sequence of the last topic event that was queued. */
  cursor: number;
  activations: number;
  main: { mainRevision: number; taskRevision: number; idle: boolean };
  runnerSessionId?: string;
}

export interface Requirement {
  ref: string;
  optional?: boolean;
  /** Of its descriptor when the actor was created, if it was there then. */
  digest?: string;
}

export interface ActorDefinition {
  instructions: string;
  validWhile?: string;
  requirements: Requirement[];
  /** What each of its processes is launched from. */
  child: ChildRecord;
  creatorTools?: string[];
  grant?: ResidentGrant;
}

/** The model and thinking level for a message from this root, if the message names none. */
export function choiceFor({ info, defaults, bindings }: ActorRecord, rootId: string): ModelChoice {
  return { ...defaults, ...info.projectDefaults, ...bindings[rootId] };
}

/** Every method that writes must be called inside a transaction. */
export class ActorTable {
  constructor(
    private readonly database: ActorDatabase,
    private readonly owners: HomePaths["owners"],
    private readonly rootId: string,
  ) {}

  /** The folder that holds a folder for each actor, with its conversation and log. */
  get folder(): string {
    return join(this.database.home.path, "actors");
  }

  all(): ActorRecord[] {
    const rows = this.database.select<{ record: string }>("SELECT record FROM actors ORDER BY rowid");
    return rows.map(({ record }) => JSON.parse(record));
  }

  /** The project's actors, and this session's own. */
  visible(): ActorRecord[] {
    return this.all().filter(({ info, rootId }) => info.scope === "project" || rootId === this.rootId);
  }

  get(id: string): ActorRecord | undefined {
    const [row] = this.database.select<{ record: string }>("SELECT record FROM actors WHERE id = ?", id);
    return row && JSON.parse(row.record);
  }

  /** Finds an actor by its name, its id, or a start of its id that fits no other. A session's own comes first. */
  tryFind(given: string): ActorRecord | undefined {
    const visible = this.visible();
    const named = visible.filter(({ info }) => info.name === given);
    if (named.length > 0) return named.find(({ info }) => info.scope === "session") ?? named[0];
    const found = visible.filter(({ info }) => given.startsWith(ACTOR_PREFIX) && info.id.startsWith(given));
    return found.length === 1 ? found[0] : undefined;
  }

  find(given: string): ActorRecord {
    const record = this.tryFind(given);
    if (record) return record;
    const names = this.visible().map(({ info }) => `${info.name} (${info.id})`);
    throw new FabricError("unknown_agent", `No actor has the name or id ${JSON.stringify(clip(given, 100))}.`, {
      hint: names.length > 0 ? `There are ${listNames(names, 8)}.` : "agents.create makes one.",
    });
  }

  definitionOf(id: string): ActorDefinition | undefined {
    const [row] = this.database.select<{ definition: string }>("SELECT definition FROM actors WHERE id = ?", id);
    return row && JSON.parse(row.definition);
  }

  isRestricted(id: string): boolean {
    const definition = this.definitionOf(id);
    return !definition || isRestricted(definition.child.terms);
  }

  hasOwner({ owner }: ActorRecord): boolean {
    return owner !== undefined && this.owners.isAlive(owner);
  }

  /** Escape holds only for as long as the session in which it was pressed. */
  isQuiet({ quietedBy }: ActorRecord): boolean {
    return quietedBy !== undefined && this.owners.isAlive(quietedBy);
  }

  add(record: ActorRecord, definition: ActorDefinition): void {
    this.database.run(
      "INSERT INTO actors VALUES (?, ?, ?)",
      record.info.id,
      JSON.stringify(record),
      JSON.stringify(definition),
    );
    this.database.notify();
  }

  save(record: ActorRecord): void {
    record.info.updatedAt = Date.now();
    this.database.run("UPDATE actors SET record = ? WHERE id = ?", JSON.stringify(record), record.info.id);
  }

  /** Does nothing if the actor has been removed. */
  update(id: string, change: (record: ActorRecord) => void): ActorRecord | undefined {
    const record = this.get(id);
    if (!record) return undefined;
    change(record);
    this.save(record);
    this.database.notify();
    return record;
  }

  redefine(record: ActorRecord, change: (definition: ActorDefinition) => void): void {
    const definition = this.definitionOf(record.info.id) as ActorDefinition;
    change(definition);
    record.revision++;
    this.database.run("UPDATE actors SET definition = ? WHERE id = ?", JSON.stringify(definition), record.info.id);
  }

  remove(id: string): void {
    this.database.run("DELETE FROM actors WHERE id = ?", id);
    this.database.run("DELETE FROM messages WHERE actor = ?", id);
    this.database.notify();
  }
}
