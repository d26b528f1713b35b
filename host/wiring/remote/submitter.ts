import type { Scope } from "../../../guest-types/scope.js";
import type { ConfigLayer } from "../../config/schema.js";
import type { ModeSources } from "../../gate/approval/modes.js";

/** What a Fabric's programs may do, as plain JSON without secrets. */
export interface Authority {
  version: number;
  /** The submitter's approvals. What they ask about is put to the submitter. */
  approvals: ModeSources;
  /** The approvals of the workers that the run's starters ran on. What they ask about is denied. */
  workers: ModeSources[];
  scope?: Scope;
  /** The folder that the scope's paths were resolved in. */
  workspace: string;
  protectedPaths: readonly string[];
  /** Providers and refs. */
  actions: string[];
  /** The submitter is a Pi session, whose children have no tools that it lacks. */
  isInSession: boolean;
  /** The settings that restrict, such as `executor.runtime` and `schema.mode`. */
  settings: ConfigLayer;
}
