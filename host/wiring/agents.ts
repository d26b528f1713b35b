import type { Provider } from "../../guest-types/action.js";
import type { Scope } from "../../guest-types/scope.js";
import type { Usage } from "../../guest-types/usage.js";
import { readsTree } from "../../platform/fs/paths.js";
import type { Inbox } from "../../platform/inbox.js";
import type { ShellSettings } from "../../platform/process/shell.js";
import { createNamedAgents } from "../../providers/agents/definitions/index.js";
import { createAgentProviders } from "../../providers/agents/index.js";
import type { ChildActions } from "../../providers/agents/lifecycle/child-actions.js";
import type { ModelInfo } from "../../providers/agents/model/report.js";
import type { Dialog, Extended, Presentation, Runner, Skill } from "../../providers/agents/model/runner.js";
import type { ThinkingLevel } from "../../providers/agents/model/thinking.js";
import type { SessionEntry } from "../../providers/agents/runners/pi/transcript.js";
import type { Home } from "../config/home.js";
import type { Config } from "../config/schema.js";
import type { Authorizer } from "../gate/approval/authorizer.js";
import type { Journal } from "../journal/journal.js";
import type { Registry } from "../registry/registry.js";
import type { Executor } from "../runs/executor.js";

/** The Pi session that a Fabric lives in. */
export interface ParentSession {
  branch(): SessionEntry[];
  catalog(): { models: ModelInfo[]; skills: Skill[] };
  current(): { model?: string; thinking?: ThinkingLevel };
  /** `fabric_exec` as its model last saw it. */
  presentation(): Presentation | undefined;
  /** What makes a Pi in `cwd` load the same extensions. */
  extensionFlags(cwd: string): string[];
  /** Rejects if the session's own extensions would stop a call. Without `extended`, the child has none of them. */
  vet(ref: string, args: unknown, child: { extended?: Extended; signal: AbortSignal }): Promise<void>;
  relay(dialog: Dialog, signal: AbortSignal): Promise<string | boolean | undefined>;
  /** A detached child has started, or has ended. */
  setWorking(id: string, isWorking: boolean): void;
  addUsage(usage: Usage, source: { name: string; model: string }): void;
}

export interface AgentOptions {
  /** Beside `pi` and `claude`, or in their place. */
  runners?: readonly Runner[];
  /** The children's whole environment. The default is this process's. */
  env?: NodeJS.ProcessEnv;
  /** Recipe folders, above those of `agents.recipes`. */
  recipes?: readonly string[];
  session?: ParentSession;
}

export interface AgentServices extends AgentOptions {
  assets: string;
  home: Home;
  config: Config;
  scope: Scope | undefined;
  shell: ShellSettings | undefined;
  registry: Registry;
  authority: Authorizer;
  executor: Executor;
  journal: Journal;
  inbox: Inbox;
}

export interface Children {
  /** How many are queued or running. */
  readonly active: number;
  /** Resolves when none is. */
  settled(): Promise<void>;
  /** Stops the children that a run has left at work, in any process, or without `runId` all of this Fabric's. Gives how many. */
  stop(runId?: string): Promise<number>;
}

/** Nothing but the actions' definitions loads before the first call. */
export function wireAgents(services: AgentServices): { providers: Provider[]; children: Children } {
  let loading: Promise<ChildActions> | undefined;
  let agents: ChildActions | undefined;
  const named = createNamedAgents(services, ({ runId }) => agents?.supervisor.requesterOf(runId).child?.record.terms);
  const load = (): Promise<ChildActions> => {
    loading ??= import("../../providers/agents/lifecycle/child-actions.js").then(
      ({ ChildActions }) => (agents = new ChildActions(services, named)),
    );
    return loading;
  };
  return {
    providers: createAgentProviders(
      load,
      readsTree,
      named,
      async () => (await loading)?.close(),
      async () => (await import("../../providers/agents/resume.js")).childResumeRules(services.home),
    ),
    children: {
      get active() {
        return agents?.supervisor.active.length ?? 0;
      },
      settled: async () => (await loading)?.supervisor.settled(),
      stop: async (runId) => (await load()).supervisor.stopChildrenOf(runId),
    },
  };
}
