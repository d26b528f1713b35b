import type { HostServices } from "../../guest-types/host-services.js";
import type { Kernel } from "../../guest-types/kernels.js";
import type { Caller, Delivery, Directory, Origin } from "../../guest-types/mesh/directory.js";
import type { Participant } from "../../guest-types/mesh/participant.js";
import type { Usage } from "../../guest-types/usage.js";
import type { Inbox, LateResult } from "../../platform/inbox.js";
import type { DatabaseFolder } from "../../platform/sqlite/database.js";
import type { HostedRunner } from "./model/hosted-runner.js";
import type { Dialog, ExtensionState, HostToolSpec, Runner, RunnerCatalog } from "./model/runner.js";
import type { ThinkingBounds, ThinkingLevel } from "./model/thinking.js";
import type { SessionEntry } from "./runners/pi/transcript.js";
import type { VedaSettings } from "./settings.js";

/** The Pi session that hosts a Fabric. */
export interface ParentSession {
  branch(): SessionEntry[];
  catalog(): RunnerCatalog;
  current(): { model?: string; thinking?: ThinkingLevel };
  /** `fabric_exec` as its model last saw it. */
  presentation(): HostToolSpec | undefined;
  /** The flags that make a Pi in `cwd` load the same extensions. */
  extensionFlags(cwd: string): string[];
  /** Rejects if the session's own extensions would stop a call. Without `extended`, the child has none of them. */
  vet(ref: string, args: unknown, child: { extended?: ExtensionState; signal: AbortSignal }): Promise<void>;
  relay(dialog: Dialog, signal: AbortSignal): Promise<string | boolean | undefined>;
  /** Reports that a detached child has started or ended. */
  setWorking(id: string, isWorking: boolean): void;
  addUsage(usage: Usage, source: { name: string; model: string }): void;
  /** Calls `listener` at each of Pi's events of this name, and gives the function that stops that. */
  observe(event: string, listener: (event: Record<string, unknown>) => void): () => void;
  /** Whether it loads other extensions than Fabric's. */
  hasOtherExtensions(): Promise<boolean>;
}

export interface RootMail extends Omit<NonNullable<LateResult["message"]>, "delivery" | "from"> {
  kind: Delivery | "nextTurn";
  from: Pick<Participant, "id" | "name" | "kind" | "rootId" | "runner">;
  hops: number;
  isUntrusted?: boolean;
  isResult?: boolean;
}

/** What actors and durable children need of the project's mail and topics. */
export interface MeshAccess {
  originOf(caller: Caller): Origin;
  isPresent(rootId: string): boolean;
  /** Gives this Fabric's root a message, unless it has had one with this id. */
  deliver(id: string, mail: RootMail): Promise<void>;
  mailbox: { withdraw(id: string): Promise<unknown>; forwardTo(store: (mail: { id: string }) => Promise<void>): void };
  topics: {
    signalFile: string;
    latestSequence: number;
    follow(
      after: number,
      topics: string[],
      recipients: string[],
      limit: number,
    ): {
      found: { event: { sequence: number; topic: string; text?: string; data?: unknown }; origin: Origin }[];
      prunedTo: number;
    };
  };
}

/** What a resident host is opened with. It is stored with each durable actor, so it holds no secrets. */
export interface ResidentGrant {
  /** Equal grants have one key, and share a host. */
  key: string;
  rootId: string;
  options: object;
}

/** A Fabric's time as a resident host. */
export interface Residence {
  finished: Promise<void>;
}

export interface AgentOptions {
  /** Runners to add to `pi`, `claude` and `veda`, or to replace them. */
  runners?: readonly (Runner | HostedRunner)[];
  /** The children's whole environment. The default is this process's. */
  env?: NodeJS.ProcessEnv;
  /** Recipe folders, which take precedence over those of `agents.recipes`. */
  recipes?: readonly string[];
  session?: ParentSession;
}

/** Everything that the agents provider gets from outside. */
export interface AgentDependencies extends HostServices, AgentOptions {
  /** The folder of the bundle. */
  assets: string;
  directory: Directory & {
    root: { id: string };
    isJoined: boolean;
    folder: DatabaseFolder;
    connect(): Promise<MeshAccess>;
  };
  residency: {
    /** Throws if this project may have no durable work. */
    grant(rootId: string): ResidentGrant;
    start(grant: ResidentGrant, env: NodeJS.ProcessEnv): Promise<void>;
  };
  /** The approvals in force, as plain data for a principal's `ceiling`. */
  approvals(): object;
  deniesAgents(): boolean;
  /** The Fabric runs another one's program on a worker, so it has no part in actors or durable work. */
  isWorker: boolean;
  /** Calls the source of a function in an empty sandbox. */
  evaluate(source: string, argument: unknown): Promise<unknown>;
  /** The root's inbox for late results. */
  inbox: Inbox;
  /** The settings in force. They may change between runs. */
  config: {
    agents: {
      maxConcurrent: number;
      maxDepth: number;
      idleMs: number;
      timeoutMs: number;
      runner: string;
      recipes: string[];
      worktree: { setup: string; unconfined: boolean };
      veda: VedaSettings;
    };
    models: { aliases: Record<string, string> };
    thinking: { bounds: ThinkingBounds };
    executor: { maxOutputChars: number; kernel: Kernel; runtime: string };
    journal: { maxAgeDays: number };
  };
}
