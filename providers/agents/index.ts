import { Type } from "@sinclair/typebox";
import type { Actions, Workspace } from "../../guest-types/action.js";
import { type BuiltInContext, type BuiltInProvider, defineBuiltInAction } from "../../guest-types/built-in.js";
import { Fields } from "../../guest-types/fields.js";
import type { Command, Directory } from "../../guest-types/mesh/directory.js";
import { readsTree } from "../../platform/fs/paths.js";
import { createNamedAgents } from "./definitions/index.js";
import type { AgentDependencies } from "./dependencies.js";
import type { ChildActions } from "./lifecycle/child-actions.js";
import type { AgentSupervisor } from "./lifecycle/supervisor.js";
import { Self, Sent, Status, Stopped } from "./model/addressed.js";
import * as Inputs from "./model/inputs.js";
import { AgentReport, CHILD_ID, failureOf, LogPage, ModelInfo } from "./model/report.js";
import { AgentRequest, REQUEST_FIELDS } from "./model/request.js";

export interface Children {
  /** The number of children that are queued or running. */
  readonly active: number;
  /** Resolves when no child is queued or running. */
  settled(): Promise<void>;
  /** Stops the children that a run has left running, in any process, or without `runId` all of this Fabric's. Gives how many. */
  stop(runId?: string): Promise<number>;
  /** The end of the log of a child of this workspace, or undefined if no child has this id. */
  log(id: string): Promise<string | undefined>;
}

function defineChildActions(load: () => Promise<ChildActions>, directory: Directory) {
  /** Gives the handlers for a child that the caller can act on by itself. Any other id goes to the directory. */
  async function ownChild(id: string, kind: "status" | Command["kind"], context: BuiltInContext) {
    const children = CHILD_ID.test(id) ? await load() : undefined;
    return (await children?.canServe(id, kind, context)) ? children : undefined;
  }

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
  const messaging = {
    risk: "agent",
    positional: ["id", "message"],
    output: Sent,
    // What a child does with a message is this call's effect. What another session does is its own.
    footprint: ({ id }: { id: string }) => (CHILD_ID.test(id) ? { unknown: true } : {}),
  } as const;
  const ending = {
    ...reading,
    risk: "write",
    footprint: (args: { id: string }) => ({ writes: [`agents:${args.id}`] }),
  } as const;
  const parking = {
    ...messaging,
    positional: ["id"],
    input: Inputs.IdInput,
    output: Fields({ id: Type.String(), requested: Type.Literal(true) }),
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
      description: "Give a child's state, and its result if it has ended; or any other participant's entry.",
      input: Inputs.IdInput,
      output: Status,
      run: async (args, context) =>
        (await ownChild(args.id, "status", context))?.status(args, context) ?? directory.find(args.id, context),
    }),
    list: defineBuiltInAction({
      ...reading,
      description: "List the caller's children and theirs, oldest first, with texts cut short.",
      positional: [],
      input: Inputs.ListInput,
      output: Type.Array(Status),
      run: async (args, context) => (await load()).list(args, context),
    }),
    steer: defineBuiltInAction({
      ...messaging,
      description:
        "Send a child, a peer or any other participant a message that it reads after its current tool calls.",
      input: Inputs.MessageInput,
      run: async (args, context) =>
        (await ownChild(args.id, "steer", context))?.steer(args, context) ??
        directory.send({ ...args, kind: "steer" }, context),
    }),
    followUp: defineBuiltInAction({
      ...messaging,
      description:
        "Send a participant a message for when its work is done. An ended child goes on, and agents.wait gives its answer.",
      input: Inputs.MessageInput,
      async run(args, context) {
        context.extendDeadline({ pastMaximum: true });
        const children = await ownChild(args.id, "followUp", context);
        return children?.followUp(args, context) ?? directory.send({ ...args, kind: "followUp" }, context);
      },
    }),
    interrupt: defineBuiltInAction({
      ...messaging,
      description:
        "Cut a child's turn short. It goes on with `message` or its follow-ups; with none it ends as stopped.",
      input: Inputs.InterruptInput,
      output: AgentReport,
      run: async (args, context) => (await load()).interrupt(args, context),
    }),
    sleep: defineBuiltInAction({
      ...parking,
      description: "Park an idle run of a hosted runner. It stays running, with `sleeping: true` once it is parked.",
      run: async ({ id }, context) => (await load()).setSleeping(id, true, context),
    }),
    wake: defineBuiltInAction({
      ...parking,
      description: "Resume a run that agents.sleep has parked.",
      run: async ({ id }, context) => (await load()).setSleeping(id, false, context),
    }),
    stop: defineBuiltInAction({
      ...ending,
      description: "End a child with its processes and children, or a provider's work.",
      input: Inputs.StopInput,
      output: Stopped,
      run: async (args, context) =>
        (await ownChild(args.id, "stop", context))?.stop(args, context) ??
        directory.send({ ...args, kind: "stop" }, context),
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
      output: Self,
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
export function createAgentProviders(
  services: AgentDependencies,
  directoryActions: Actions,
): {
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
  const { actions, query } = defineChildActions(load, services.directory);
  const agents: BuiltInProvider = {
    name: "agents",
    description: "Child agents, and the other agents of this project.",
    actions: { ...actions, ...named.actions, ...directoryActions },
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
      log: async (id) => (await load()).logTail(id),
    },
  };
}
