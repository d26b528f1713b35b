import type { HostServices } from "../../guest-types/host-services.js";
import type { Directory } from "../../guest-types/mesh/directory.js";
import type { Usage } from "../../guest-types/usage.js";
import type { Inbox } from "../../platform/inbox.js";
import type { HostedRunner } from "./model/hosted-runner.js";
import type { ModelInfo } from "./model/report.js";
import type { Dialog, ExtensionState, HostToolSpec, Runner, Skill } from "./model/runner.js";
import type { ThinkingBounds, ThinkingLevel } from "./model/thinking.js";
import type { SessionEntry } from "./runners/pi/transcript.js";
import type { VedaSettings } from "./settings.js";

/** The Pi session that hosts a Fabric. */
export interface ParentSession {
  branch(): SessionEntry[];
  catalog(): { models: ModelInfo[]; skills: Skill[] };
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
  directory: Directory;
  /** The root's inbox for late results. */
  inbox: Inbox;
  /** The settings in force. They may change between runs. */
  config: {
    agents: {
      maxConcurrent: number;
      maxDepth: number;
      timeoutMs: number;
      runner: string;
      recipes: string[];
      worktree: { setup: string; unconfined: boolean };
      veda: VedaSettings;
    };
    thinking: { bounds: ThinkingBounds };
    executor: { maxOutputChars: number };
    journal: { maxAgeDays: number };
  };
}
