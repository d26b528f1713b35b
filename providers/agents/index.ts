import { Type } from "@sinclair/typebox";
import type { Workspace } from "../../guest-types/action.js";
import { type BuiltInContext, type BuiltInProvider, defineBuiltInAction } from "../../guest-types/built-in.js";
import { Fields } from "../../guest-types/fields.js";
import { readsTree } from "../../platform/fs/paths.js";
import { createNamedAgents } from "./definitions/index.js";
import type { AgentDependencies } from "./dependencies.js";
import type { ChildActions } from "./lifecycle/child-actions.js";
import type { AgentSupervisor } from "./lifecycle/supervisor.js";
import * as Inputs from "./model/inputs.js";
import { AgentReport, failureOf, Identity, LogPage, ModelInfo } from "./model/report.js";
import { AgentRequest, REQUEST_FIELDS } from "./model/request.js";

export interface Children {
  /** The number of children that are queued or running. */
  readonly active: number;
  /** Resolves when no child is queued or running. */
  settled(): Promise<void>;
  /** Stops the children that a run has left running, in any process, or without `runId` all of this Fabric's. Gives how many. */
  stop(runId?: string): Promise<number>;
}

function defineChildActions(load: () => Promise<ChildActions>) {
  /** For a call that may wait for long. The run's deadline pauses at once, so loading does not count either. */
  function holdDeadlineAndLoad(context: BuiltInContext): Promise<ChildActions> {
    context.extendDeadline({ pastMaximum: true });
    return load();
  }
  const launching = {
    risk: "agent",
    positional: ["task"],
    output: AgentReport,
    footprint: ({ cwd }: { cwd?: string }, workspace: Workspace) => ({
      unknown: true,
      ...(cwd !== undefined && readsTree({ path: cwd }, workspace)),
    }),
  } as const;
  const reading = { risk: "read", positional: ["id"], output: AgentReport, footprint: () => ({}) } as const;
  const messaging = { risk: "agent", positional: ["id", "message"], output: AgentReport } as const;
  const ending = {
    ...reading,
    risk: "write",
    footprint: (args: { id: string }) => ({ writes: [`agents:${args.id}`] }),
  } as const;

  const actions = {
    run: defineBuiltInAction({
      ...launching,
      description: "Give a task to a child agent, and wait for its result. A failure resolves too: check `status`.",
      input: AgentRequest,
      failure: failureOf,
      run: async (args, context) => (await holdDeadlineAndLoad(context)).run(args, context),
    }),
    spawn: defineBuiltInAction({
      ...launching,
      description:
        "Start a child agent that outlives this program. Its result comes later, unless agents.wait takes it.",
      input: Inputs.SpawnInput,
      run: async (args, context) => (await holdDeadlineAndLoad(context)).spawn(args, context),
    }),
    wait: defineBuiltInAction({
      ...reading,
      description: "Wait for a child's result.",
      input: Inputs.WaitInput,
      failure: failureOf,
      run: async (args, context) => (await holdDeadlineAndLoad(context)).wait(args, context),
    }),
    join: defineBuiltInAction({
      ...reading,
      description: "Another name for agents.wait.",
      input: Inputs.WaitInput,
      forward: (args) => ({ ref: "agents.wait", args }),
    }),
    status: defineBuiltInAction({
      ...reading,
      description: "Give a child's state, and its result if it has ended.",
      input: Inputs.IdInput,
      run: async (args, context) => (await load()).status(args, context),
    }),
    list: defineBuiltInAction({
      ...reading,
      description: "List the caller's children and theirs, oldest first, with texts cut short.",
      positional: [],
      input: Inputs.ListInput,
      output: Type.Array(AgentReport),
      run: async (args, context) => (await load()).list(args, context),
    }),
    steer: defineBuiltInAction({
      ...messaging,
      description: "Send a running child a message that it reads after its current tool calls.",
      input: Inputs.MessageInput,
      run: async (args, context) => (await load()).steer(args, context),
    }),
    followUp: defineBuiltInAction({
      ...messaging,
      description: "Send a child its next message, also if it has ended. agents.wait gives the answer.",
      input: Inputs.MessageInput,
      run: async (args, context) => (await holdDeadlineAndLoad(context)).followUp(args, context),
    }),
    interrupt: defineBuiltInAction({
      ...messaging,
      description:
        "Cut a child's turn short. It goes on with `message` or its follow-ups; with none it ends as stopped.",
      input: Inputs.InterruptInput,
      run: async (args, context) => (await load()).interrupt(args, context),
    }),
    stop: defineBuiltInAction({
      ...ending,
      description: "End a child, its processes and its children.",
      input: Inputs.IdInput,
      run: async (args, context) => (await load()).stop(args, context),
    }),
    cleanup: defineBuiltInAction({
      ...ending,
      description: "Remove an ended child's conversation, log, worktree and branch. Refuses if work would be lost.",
      input: Inputs.CleanupInput,
      run: async (args, context) => (await holdDeadlineAndLoad(context)).cleanup(args, context),
    }),
    log: defineBuiltInAction({
      ...reading,
      description: "Read a child's messages and tool calls after a cursor.",
      input: Inputs.LogInput,
      output: LogPage,
      run: async (args, context) => (await holdDeadlineAndLoad(context)).log(args, context),
    }),
    models: defineBuiltInAction({
      ...reading,
      description: "List a runner's models.",
      positional: ["runner"],
      input: Inputs.ModelsInput,
      output: Type.Array(ModelInfo),
      run: async (args) => (await load()).models(args),
    }),
    self: defineBuiltInAction({
      ...reading,
      description: "Tell the caller's place among the agents.",
      positional: [],
      input: Fields({}),
      output: Identity,
      run: async (_, context) => (await load()).self(context),
    }),
  };
  const { runner: _, recursive: __, ...queryFields } = REQUEST_FIELDS;
  const query = defineBuiltInAction({
    ...launching,
    description: "agents.run with a recursive Pi child, for work too large for one context.",
    input: Fields(queryFields),
    forward: (args) => ({ ref: "agents.run", args: { ...args, runner: "pi", recursive: true } }),
  });
  return { actions, query };
}

/** Only the actions' definitions load at start. Their handlers load on the first call. */
export function createAgentProviders(services: AgentDependencies): {
  providers: BuiltInProvider[];
  children: Children;
} {
  let loading: Promise<ChildActions> | undefined;
  let supervisor: AgentSupervisor | undefined;
  const named = createNamedAgents(services, ({ runId }) => supervisor?.requesterOf(runId).child?.record.terms);
  function load(): Promise<ChildActions> {
    loading ??= import("./lifecycle/child-actions.js").then(({ ChildActions }) => {
      const loaded = new ChildActions(services, named);
      supervisor = loaded.supervisor;
      return loaded;
    });
    return loading;
  }
  const { actions, query } = defineChildActions(load);
  const agents: BuiltInProvider = {
    name: "agents",
    description: "Child agents.",
    actions: { ...actions, ...named.actions },
    loadResumeRules: async () => (await import("./resume.js")).childResumeRules(services.home),
    close: async () => (await loading)?.supervisor.close(),
  };
  return {
    providers: [
      agents,
      { name: "subagent", description: "each named agent", actions: named.subagents },
      { name: "rlm", description: "Recursive queries.", actions: { query } },
    ],
    children: {
      get active() {
        return supervisor?.active.length ?? 0;
      },
      settled: async () => (await loading)?.supervisor.settled(),
      stop: async (runId) => (await load()).supervisor.stopChildrenOf(runId),
    },
  };
}
