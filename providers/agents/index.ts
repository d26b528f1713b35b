import { type Static, Type } from "@sinclair/typebox";
import {
  type CallContext,
  defineAction,
  type Footprint,
  type Provider,
  type Workspace,
} from "../../guest-types/action.js";
import { Choice, Fields, Flag } from "../../guest-types/fields.js";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import { type NamedSupport, namedActions } from "./named.js";
import { AgentReport, Identity, LogPage, ModelInfo } from "./report.js";
import { AgentRequest, REQUEST_FIELDS } from "./request.js";

const id = Type.String({ "x-aliases": ["agentId"] });
const message = Type.String({ pattern: "\\S", "x-aliases": ["text", "task", "prompt"] });
const ById = Fields({ id });
const Addressed = Fields({ id, message });
const Interruption = Fields({ id, message: Type.Optional(message) });
const Spawning = Fields({ ...REQUEST_FIELDS, queue: Flag("Return at once, also when no slot is free.") });
const Waiting = Fields({
  id,
  timeoutMs: Type.Optional(
    Type.Integer({
      minimum: 0,
      maximum: MAX_TIMER_MS,
      description: "After this long, return with things as they are.",
    }),
  ),
});
const Listing = Fields({
  scope: Type.Optional(
    Choice(["local", "workspace"], { description: "`workspace` adds those of earlier and other processes." }),
  ),
});
const Cleaning = Fields({ id, force: Flag("Discard uncommitted work and unmerged commits.", ["discard"]) });
const Reading = Fields({
  ...Waiting.properties,
  cursor: Type.Optional(Type.Integer({ minimum: 0, description: "From the page before." })),
  match: Type.Optional(
    Type.String({
      description: "A regular expression. Waits for a line that matches, or the end.",
      "x-aliases": ["pattern", "until"],
    }),
  ),
});
const ModelQuery = Fields({
  runner: REQUEST_FIELDS.runner,
  model: Type.Optional(Type.String({ description: "Only the one with exactly this key." })),
});

type Handler<Input extends { static: unknown }, Result = AgentReport> = (
  args: Input["static"],
  context: CallContext,
) => Promise<Result>;

export interface AgentControl {
  run: Handler<typeof AgentRequest>;
  spawn: Handler<typeof Spawning>;
  wait: Handler<typeof Waiting>;
  status: Handler<typeof ById>;
  list: Handler<typeof Listing, AgentReport[]>;
  steer: Handler<typeof Addressed>;
  followUp: Handler<typeof Addressed>;
  interrupt: Handler<typeof Interruption>;
  stop: Handler<typeof ById>;
  cleanup: Handler<typeof Cleaning>;
  log: Handler<typeof Reading, LogPage>;
  models: Handler<typeof ModelQuery, ModelInfo[]>;
  self: Handler<{ static: object }, Static<typeof Identity>>;
}

/** `control` loads the machinery. `readsFolder` gives the footprint of looking into a folder. */
export function createAgentProviders(
  control: () => Promise<AgentControl>,
  readsFolder: (args: { path: string }, workspace: Workspace) => Footprint,
  named: NamedSupport,
  close: () => Promise<void>,
): Provider[] {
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
      run: handler("run"),
    }),
    spawn: defineAction({
      ...launching,
      description:
        "Start a child agent that outlives this program. Its result comes later, unless agents.wait takes it.",
      input: Spawning,
      run: handler("spawn"),
    }),
    wait: defineAction({ ...looking, description: "Wait for a child's result.", input: Waiting, run: handler("wait") }),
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
  const subagents = async () => (await named.load()).subagents();
  const { runner: _, recursive: __, ...queryFields } = REQUEST_FIELDS;
  const query = defineAction({
    ...launching,
    description: "agents.run with a recursive Pi child, for work too large for one context.",
    input: Fields(queryFields),
    forward: (args) => ({ ref: "agents.run", args: { ...args, runner: "pi", recursive: true } }),
  });
  return [
    { name: "agents", description: "Child agents.", actions: { ...actions, ...namedActions(named) }, close },
    { name: "subagent", description: "each named agent", actions: subagents },
    { name: "rlm", description: "Recursive queries.", actions: { query } },
  ];
}
