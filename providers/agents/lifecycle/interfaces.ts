// The interfaces through which the steps of a launch reach a child, so that none of them imports `Child` or the supervisor.

import type { RunHandle } from "../../../guest-types/host-services.js";
import type { Listing } from "../../../guest-types/mesh/directory.js";
import type { Receipt } from "../../../guest-types/mesh/participant.js";
import type { Principal } from "../../../guest-types/principal.js";
import type { Usage } from "../../../guest-types/usage.js";
import type { ResolvedRequest } from "../definitions/definition.js";
import type { AgentDependencies } from "../dependencies.js";
import type { Turn } from "../history/turns.js";
import type { AgentReport } from "../model/report.js";
import type { Conversation, Runner } from "../model/runner.js";
import type { Processes } from "../runners/processes.js";
import type { RunnerTable } from "../runners/runner-table.js";
import type { Slot } from "./slots.js";
import type { ChildRecord, Store } from "./store.js";

/** What all the children of one Fabric share. */
export interface SharedResources {
  readonly services: AgentDependencies;
  readonly runners: RunnerTable;
  readonly store: Store;
}

/** The input of planning a child. The root's own children have no `parent`. */
export interface Planning extends ResolvedRequest, SharedResources {
  parent: ChildRecord | undefined;
  id?: string;
}

/** An actor's process is a child that has its actor's entry in the directory, and gets its messages from that. */
export interface Driver {
  listing: Listing;
  converse(conversation: Conversation): Promise<{ text: string }>;
}

/** Children that run in a resident host. `run` is the one that starts such a child, or reads its result. */
export interface DurableChildren {
  launch(record: ChildRecord, run: RunHandle, signal: AbortSignal): Promise<Receipt>;
  acknowledge(record: ChildRecord, run: RunHandle): Promise<void>;
}

export interface RunningChild extends Principal {
  readonly record: ChildRecord;
  readonly runner: Runner;
  /** The agent that started it, unless the root did. */
  readonly parent: Principal | undefined;
  readonly processes: Processes;
  readonly slot: Slot;
  /** Its entry in the project's directory. */
  readonly listing: Listing;
  readonly messages: { noteRead(text: string): void };
  /** Aborts when the child is to end. */
  readonly signal: AbortSignal;
  /** Starts ending the child. Only the first cause counts. */
  end(status: "failed" | "stopped" | "timed_out", reason: string): void;
  update(change: Partial<AgentReport>): void;
  save(): void;
  /** Appends to its plain log, and a turn to its conversation: by default a note with the same text. */
  log(text: string, turn?: Partial<Turn>): void;
  noteDenial(message: string): void;
  /** Settles as a call does, and notes its denial in the report. */
  notingDenial<T>(call: Promise<T>): Promise<T>;
  spend(usage: Partial<Usage>): void;
}
