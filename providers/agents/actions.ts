// The definitions of the `agents.*` actions on children, some of which also take any other participant.
import { setTimeout as sleep } from "node:timers/promises";
import { Type } from "@sinclair/typebox";
import type { Workspace } from "../../guest-types/action.js";
import { type BuiltInContext, defineBuiltInAction } from "../../guest-types/built-in.js";
import { errorCode } from "../../guest-types/errors.js";
import { Fields } from "../../guest-types/fields.js";
import type { Command, Delivery, Directory } from "../../guest-types/mesh/directory.js";
import { POLL_MS } from "../../platform/async.js";
import { readsTree } from "../../platform/fs/paths.js";
import type { Persistent } from "./durable/persistent.js";
import { defineHandoffActions } from "./handoff/actions.js";
import type { ChildActions } from "./lifecycle/child-actions.js";
import { Self, Sent, Status, Stopped } from "./model/addressed.js";
import * as Inputs from "./model/inputs.js";
import { AgentReport, CHILD_ID, failureOf, LogPage, ModelInfo } from "./model/report.js";
import { AgentRequest, REQUEST_FIELDS } from "./model/request.js";

const TRANSITION_MS = 10_000;

export function defineChildActions(
  load: () => Promise<ChildActions>,
  persistentIfAny: () => Promise<Persistent | undefined>,
  directory: Directory,
) {
  /** Gives the handlers for actors, if that is what the id names. An actor's name hides no other participant's. */
  async function actorsAt(id: string, context: BuiltInContext): Promise<Persistent | undefined> {
    const persistent = CHILD_ID.test(id) ? undefined : await persistentIfAny();
    if (!persistent?.actors.tryFind(id)) return undefined;
    const { kind = "actor" } = await directory.find(id, context).catch(() => ({ kind: undefined }));
    return kind === "actor" ? persistent : undefined;
  }

  /** To an actor, both kinds of message are a tell. */
  async function send(command: Command & { message: string }, context: BuiltInContext) {
    const { id, message, data } = command;
    // A child in another process cannot know the sender's budget.
    if (command.kind === "followUp" && CHILD_ID.test(id)) await (await load()).requireTokens(context);
    const told = await (await actorsAt(id, context))?.calls.tell({ id, message, data }, context);
    return told ? { ...told, state: "queued", routed: "mesh", acknowledged: true } : directory.send(command, context);
  }

  /** Gives the handlers for a child that the caller can act on by itself. Any other id goes to the directory. */
  async function ownChild(id: string, kind: "status" | Command["kind"], context: BuiltInContext) {
    const children = CHILD_ID.test(id) ? await load() : undefined;
    return (await children?.canServe(id, kind, context)) ? children : undefined;
  }

  /** A child in another process may be about to start, or have just ended. Its record soon tells which. */
  async function message(command: Command & { kind: Delivery; message: string }, context: BuiltInContext) {
    const { id, kind } = command;
    for (const until = Date.now() + TRANSITION_MS; ; await sleep(POLL_MS, undefined, { signal: context.signal })) {
      const children = await ownChild(id, kind, context);
      try {
        return await (children?.[kind](command, context) ?? send(command, context));
      } catch (error) {
        const codes = children ? ["agent_running"] : ["unknown_agent", "agent_ended"];
        const mayPass = codes.includes(errorCode(error)) && (await ownChild(id, "status", context));
        if (!mayPass || Date.now() > until) throw error;
      }
    }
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
        (await ownChild(args.id, "status", context))?.status(args, context) ??
        directory
          .find(args.id, context)
          .catch(async (error) => (await actorsAt(args.id, context))?.calls.status(args.id) ?? Promise.reject(error)),
    }),
    list: defineBuiltInAction({
      ...reading,
      description: "List the caller's children and theirs, oldest first, with texts cut short.",
      positional: [],
      input: Inputs.ListInput,
      output: Type.Array(Status),
      run: async (args, context) =>
        (await load()).list(args, context, (await persistentIfAny())?.outbox.children ?? []),
    }),
    steer: defineBuiltInAction({
      ...messaging,
      description:
        "Send a child, a peer or any other participant a message that it reads after its current tool calls.",
      input: Inputs.MessageInput,
      run: (args, context) => message({ ...args, kind: "steer" }, context),
    }),
    followUp: defineBuiltInAction({
      ...messaging,
      description:
        "Send a participant a message for when its work is done. An ended child goes on, and agents.wait gives its answer.",
      input: Inputs.MessageInput,
      async run(args, context) {
        context.extendDeadline({ pastMaximum: true });
        return message({ ...args, kind: "followUp" }, context);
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
      description: "End a child with its processes and children, an actor, or a provider's work.",
      input: Inputs.StopInput,
      output: Stopped,
      run: async (args, context) =>
        (await ownChild(args.id, "stop", context))?.stop(args, context) ??
        (await actorsAt(args.id, context))?.editor.stop(args.id, context) ??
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
      description: "Read a child's messages and tool calls after a cursor, or an actor's latest.",
      input: Inputs.LogInput,
      output: LogPage,
      async run(args, context) {
        const children = await holdDeadlineAndLoad(context);
        return (await actorsAt(args.id, context))?.calls.log(args, context) ?? children.log(args, context);
      },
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
  return { actions: { ...actions, ...defineHandoffActions(load) }, query };
}
