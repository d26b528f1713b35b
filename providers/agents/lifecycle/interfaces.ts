// The interfaces through which the steps of a launch reach a child, so that none of them imports `Child` or the supervisor.
import type { Listing } from "../../../guest-types/mesh/directory.js";
import type { Principal } from "../../../guest-types/principal.js";
import type { Usage } from "../../../guest-types/usage.js";
import type { ResolvedRequest } from "../definitions/definition.js";
import type { AgentDependencies } from "../dependencies.js";
import type { AgentReport } from "../model/report.js";
import type { Runner } from "../model/runner.js";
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
  log(text: string): void;
  noteDenial(message: string): void;
  /** Settles as a call does, and notes its denial in the report. */
  notingDenial<T>(call: Promise<T>): Promise<T>;
  spend(usage: Partial<Usage>): void;
}
