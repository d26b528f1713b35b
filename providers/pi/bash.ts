import { Type } from "@sinclair/typebox";
import pLimit from "p-limit";
import { type BuiltInAction, defineBuiltInAction } from "../../guest-types/built-in.js";
import { Fields } from "../../guest-types/fields.js";
import { pendingUnder } from "../../platform/fs/file-queue.js";
import { readsTree } from "../../platform/fs/paths.js";
import type { ProcessGroups } from "../../platform/process/process-groups.js";
import type { Shell } from "../../platform/process/shell.js";
import type { Tasks } from "../../platform/tasks/tasks.js";
import { Envelope } from "./envelope.js";
import { startInBackground } from "./shell/background.js";
import { runInForeground } from "./shell/foreground.js";
import { type ShellArgs, ShellInput } from "./shell/input.js";
import { requireValidTexts } from "./shell/launch.js";
import { BASH_RULES } from "./shell/rules.js";
import { shellView } from "./shell/view.js";

const MAX_RUNNING_COMMANDS = 128;
const running = pLimit(MAX_RUNNING_COMMANDS);

const Details = Fields({
  fullOutputPath: Type.Optional(Type.String()),
  taskId: Type.Optional(Type.String()),
  pid: Type.Optional(Type.Integer()),
  logPath: Type.Optional(Type.String()),
  running: Type.Optional(Type.Boolean()),
});

export function shellAction(shell: Shell, groups: ProcessGroups, tasks: Tasks): BuiltInAction<ShellArgs> {
  return defineBuiltInAction({
    description: `Run a ${shell.name} command. \`output\` is both streams; \`stdout\` and \`stderr\` are there if the program names one. A nonzero exit rejects, unless \`settle\`. Returned as it is, both ends of a long output are shown.`,
    risk: "execute",
    positional: ["command"],
    input: ShellInput,
    output: Envelope(Type.Union([Details, Type.Null()]), {
      stdout: Type.String(),
      stderr: Type.String(),
      exitCode: Type.Optional(Type.Integer()),
      error: Type.Optional(Type.String()),
    }),
    footprint: ({ cwd }, workspace) => ({
      unknown: true,
      ...(cwd !== undefined && readsTree({ path: cwd }, workspace)),
    }),
    view: shellView,
    ...(shell.name === "bash" && BASH_RULES),
    isConfinable: ({ unconfined }) => shell.name === "bash" && !unconfined,
    async run(args, context) {
      requireValidTexts(args);
      if (args.timeout !== undefined) context.extendDeadline();
      // A command sees the writes that were called before it.
      const writes = pendingUnder(context.cwd);
      if (writes) await writes;
      const call = { shell, groups, args, context };
      return args.background ? startInBackground(call, tasks) : running(() => runInForeground(call));
    },
  });
}
