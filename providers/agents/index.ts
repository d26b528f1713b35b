import { Type } from "@sinclair/typebox";
import { type CallContext, defineAction, type Footprint, type Workspace } from "../../guest-types/action.js";
import { Fields } from "../../guest-types/fields.js";
import type { BuiltInProvider } from "../../guest-types/resume-rules.js";
import type { NamedAgents } from "./definitions/index.js";
import {
  Addressed,
  type AgentControl,
  ById,
  Cleaning,
  Interruption,
  Listing,
  ModelQuery,
  Reading,
  Spawning,
  Waiting,
} from "./model/control.js";
import { AgentReport, failureOf, Identity, LogPage, ModelInfo } from "./model/report.js";
import { AgentRequest, REQUEST_FIELDS } from "./model/request.js";

/** `control` loads the machinery. `readsFolder` gives the footprint of looking into a folder. */
export function createAgentProviders(
  control: () => Promise<AgentControl>,
  readsFolder: (args: { path: string }, workspace: Workspace) => Footprint,
  named: NamedAgents,
  close: () => Promise<void>,
  loadResumeRules: BuiltInProvider["loadResumeRules"],
): BuiltInProvider[] {
  const handler =
    <Name extends keyof AgentControl>(name: Name) =>
    async (args: Parameters<AgentControl[Name]>[0], context: CallContext) =>
      (await control())[name](args as never, context);
  const launching = {
    risk: "agent",
    positional: ["task"],
    output: AgentReport,
    footprint: ({ cwd }: { cwd?: string }, workspace: Workspace) => ({
      unknown: true,
      ...(cwd !== undefined && readsFolder({ path: cwd }, workspace)),
    }),
  } as const;
  const looking = { risk: "read", positional: ["id"], output: AgentReport, footprint: () => ({}) } as const;
  const telling = { risk: "agent", positional: ["id", "message"], output: AgentReport } as const;
  const ending = {
    ...looking,
    risk: "write",
    footprint: (args: { id: string }) => ({ writes: [`agents:${args.id}`] }),
  } as const;

  const actions = {
    run: defineAction({
      ...launching,
      description: "Give a task to a child agent, and wait for its result. A failure resolves too: check `status`.",
      input: AgentRequest,
      failure: failureOf,
      run: handler("run"),
    }),
    spawn: defineAction({
      ...launching,
      description:
        "Start a child agent that outlives this program. Its result comes later, unless agents.wait takes it.",
      input: Spawning,
      run: handler("spawn"),
    }),
    wait: defineAction({
      ...looking,
      description: "Wait for a child's result.",
      input: Waiting,
      failure: failureOf,
      run: handler("wait"),
    }),
    join: defineAction({
      ...looking,
      description: "Another name for agents.wait.",
      input: Waiting,
      forward: (args) => ({ ref: "agents.wait", args }),
    }),
    status: defineAction({
      ...looking,
      description: "Give a child's state, and its result if it has ended.",
      input: ById,
      run: handler("status"),
    }),
    list: defineAction({
      ...looking,
      description: "List the caller's children and theirs, oldest first, with texts cut short.",
      positional: [],
      input: Listing,
      output: Type.Array(AgentReport),
      run: handler("list"),
    }),
    steer: defineAction({
      ...telling,
      description: "Send a running child a message that it reads after its current tool calls.",
      input: Addressed,
      run: handler("steer"),
    }),
    followUp: defineAction({
      ...telling,
      description: "Send a child its next message, also if it has ended. agents.wait gives the answer.",
      input: Addressed,
      run: handler("followUp"),
    }),
    interrupt: defineAction({
      ...telling,
      description:
        "Cut a child's turn short. It goes on with `message` or its follow-ups; with none it ends as stopped.",
      input: Interruption,
      run: handler("interrupt"),
    }),
    stop: defineAction({
      ...ending,
      description: "End a child, its processes and its children.",
      input: ById,
      run: handler("stop"),
    }),
    cleanup: defineAction({
      ...ending,
      description: "Remove an ended child's conversation, log, worktree and branch. Refuses if work would be lost.",
      input: Cleaning,
      run: handler("cleanup"),
    }),
    log: defineAction({
      ...looking,
      description: "Read a child's messages and tool calls after a cursor.",
      input: Reading,
      output: LogPage,
      run: handler("log"),
    }),
    models: defineAction({
      ...looking,
      description: "List a runner's models.",
      positional: ["runner"],
      input: ModelQuery,
      output: Type.Array(ModelInfo),
      run: handler("models"),
    }),
    self: defineAction({
      ...looking,
      description: "Tell the caller's place among the agents.",
      positional: [],
      input: Fields({}),
      output: Identity,
      run: handler("self"),
    }),
  };
  const { runner: _, recursive: __, ...queryFields } = REQUEST_FIELDS;
  const query = defineAction({
    ...launching,
    description: "agents.run with a recursive Pi child, for work too large for one context.",
    input: Fields(queryFields),
    forward: (args) => ({ ref: "agents.run", args: { ...args, runner: "pi", recursive: true } }),
  });
  return [
    {
      name: "agents",
      description: "Child agents.",
      actions: { ...actions, ...named.actions },
      close,
      loadResumeRules,
    },
    { name: "subagent", description: "each named agent", actions: named.subagents },
    { name: "rlm", description: "Recursive queries.", actions: { query } },
  ];
}
