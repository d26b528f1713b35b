import { Type } from "@sinclair/typebox";
import { type BuiltInContext, type BuiltInProvider, defineBuiltInAction } from "../../guest-types/built-in.js";
import { Choice, Fields } from "../../guest-types/fields.js";
import { MiB } from "../../guest-types/limits.js";
import { onFirstUse } from "../../platform/async.js";
import { inBoth } from "../../platform/declarations/wording.js";
import { taskResumeRules } from "../../platform/tasks/resume.js";
import { TaskInfo } from "../../platform/tasks/task.js";
import type { Tasks } from "../../platform/tasks/tasks.js";

const MAX_WAIT_MS = 300_000;

const id = Type.String({ "x-aliases": ["taskId", "task"] });
const count = Type.Integer();
const offset = (description: string) => Type.Optional(Type.Integer({ minimum: 0, description }));
const waitMs = (description: string) => Type.Optional(Type.Integer({ minimum: 0, maximum: MAX_WAIT_MS, description }));

/** The model knows what it has started, so it is shown only how that stands. */
function briefly(result: { task: TaskInfo }): object {
  const { id, status, exitCode, error } = result.task;
  return { ...result, task: { id, status, exitCode, error } };
}

const loadHandlers = onFirstUse(() => import("./handlers.js"));

export function createTasksProvider(tasks: Tasks): BuiltInProvider {
  const open = async (args: { id: string }, context: BuiltInContext) =>
    (await loadHandlers()).TaskCall.open(tasks, args.id, context);
  // A recorded answer may say that a dead task lives. And whoever was allowed to start a task need not be asked again.
  const common = { risk: "read", positional: ["id"], footprint: () => ({}), transient: () => true } as const;
  return {
    name: "tasks",
    description: "Commands that pi.bash has started with `background: true`.",
    pythonDescription: "Commands that pi.bash has started with `background=True`.",
    actions: {
      list: defineBuiltInAction({
        ...common,
        description: "List the background commands, oldest first.",
        positional: [],
        input: Fields({}),
        output: Type.Array(TaskInfo),
        run: (_, context) => tasks.visibleTo(context).flatMap(({ info, origin }) => (origin ? info : [])),
      }),
      get: defineBuiltInAction({
        ...common,
        description: "Give a background command's state and the last 8 KB of its output.",
        input: Fields({ id }),
        output: Fields({ task: TaskInfo, output: Type.String() }),
        view: briefly,
        run: async (args, context) => (await open(args, context)).get(),
      }),
      read: defineBuiltInAction({
        ...common,
        description: "Read a background command's output in parts. Pass `next` as the next `offset`.",
        input: Fields({
          id,
          offset: offset("In bytes."),
          max: Type.Optional(Type.Integer({ minimum: 4, maximum: MiB, description: "In bytes; 65536 by default." })),
          waitMs: waitMs("How long to wait if there is nothing new."),
          encoding: Type.Optional(Choice(["utf8", "base64"])),
        }),
        output: Fields({
          id: Type.String(),
          offset: count,
          bytes: count,
          omittedBytes: count,
          text: Type.String(),
          next: count,
          eof: Type.Boolean(),
          state: TaskInfo.properties.status,
        }),
        run: async (args, context) => (await open(args, context)).read(args),
      }),
      watch: defineBuiltInAction({
        ...common,
        description: "Wait until a background command prints a line that holds `match`, ends, or the time is up.",
        positional: ["id", "match"],
        input: Fields({
          id,
          match: Type.String({ description: "Literal text, not a regex.", "x-aliases": ["text"] }),
          after: offset("An earlier `nextCursor`."),
          timeoutMs: waitMs("5000 by default."),
        }),
        output: Fields({
          task: TaskInfo,
          reason: Choice(["event", "finished", "timeout"]),
          lines: Type.Array(Type.String(), { description: "Only those that hold `match`." }),
          output: Type.String({ description: "The last 2 KB that it has printed, from `after` on." }),
          omittedBytes: count,
          more: Type.Boolean(),
          nextCursor: count,
        }),
        view: briefly,
        run: async (args, context) => (await open(args, context)).watch(args),
      }),
      wait: defineBuiltInAction({
        ...common,
        description: "Wait for a background command to end. A failure resolves too: check `task.status`.",
        input: Fields({ id, timeoutMs: waitMs("30000 by default. The command goes on after it.") }),
        output: Fields({ task: TaskInfo, output: Type.String(), timedOut: Type.Boolean() }),
        view: briefly,
        run: async (args, context) => (await open(args, context)).wait(args.timeoutMs),
      }),
      stop: defineBuiltInAction({
        ...common,
        description: "End a background command and all its processes.",
        risk: "execute",
        input: Fields({ id }),
        output: Fields({ stopped: Type.Boolean(), task: TaskInfo }),
        view: briefly,
        run: async (args, context) => (await open(args, context)).stop(),
      }),
    },
    advice: [[/^(?:start|spawn|run|create)$/, inBoth("Start one with pi.bash(command, { background: true }).")]],
    loadResumeRules: async () => taskResumeRules(tasks),
  };
}
