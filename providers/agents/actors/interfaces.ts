import type { MeshAccess } from "../dependencies.js";
import type { ActorDatabase } from "../durable/database.js";
import type { Outbox } from "../durable/outbox.js";
import type { AgentSupervisor } from "../lifecycle/supervisor.js";
import type { ActorTable } from "./actor-table.js";
import type { MessageTable } from "./message-table.js";

/** What the parts that serve actors in one Fabric share. */
export interface ActorContext extends Pick<AgentSupervisor, "services"> {
  readonly supervisor: AgentSupervisor;
  readonly mesh: MeshAccess;
  readonly rootId: string;
  /** The Fabric has begun to close, so no further message may start. */
  readonly isClosing: boolean;
  readonly database: ActorDatabase;
  readonly actors: ActorTable;
  readonly messages: MessageTable;
  readonly outbox: Outbox;
  /** Does what the tables now ask of this Fabric. With `wanted`, it also sees to it that this actor gets an owner. */
  check(wanted?: string): Promise<void>;
  /** Resolves after the next change to the tables, or a short time. */
  changed(signal?: AbortSignal): Promise<void>;
}
