import { Type } from "@sinclair/typebox";
import pLimit from "p-limit";
import { type BuiltInAction, type BuiltInContext, defineBuiltInAction } from "../../guest-types/built-in.js";
import { errorCode, FabricError, ResultTooLarge } from "../../guest-types/errors.js";
import { Fields, Flag } from "../../guest-types/fields.js";
import { formatBytes, KiB, LIMITS } from "../../guest-types/limits.js";
import { pendingUnder } from "../../platform/fs/file-queue.js";
import { readsTree } from "../../platform/fs/paths.js";
import type { ProcessGroups } from "../../platform/process/process-groups.js";
import { runCommand } from "../../platform/process/run-command.js";
import type { Shell } from "../../platform/process/shell.js";
import { ShellOutput } from "../../platform/process/shell-output.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import { Full } from "./caps.js";
import { Envelope } from "./envelope.js";
import { remember } from "./facts.js";
import { searchRoot } from "./paths.js";
import { shellView } from "./shell/view.js";

const MAX_RUNNING_COMMANDS = 128;
const ERROR_TAIL_CHARS = 8 * KiB;
const running = pLimit(MAX_RUNNING_COMMANDS);

const ShellInput = Fields({
  command: Type.String({
    description: "Its stdin is empty.",
    "x-aliases": ["cmd", "shell", "cmdline", "script", "commandLine"],
  }),
  timeout: Type.Optional(
    Type.Number({
      exclusiveMinimum: 0,
      description: "In seconds. The program's deadline waits for it.",
      "x-units": { timeoutMs: 0.001, timeoutSeconds: 1 },
    }),
  ),
  cwd: Type.Optional(
    Type.String({
      description: "Where it runs; the workspace by default.",
      "x-aliases": ["workdir", "workingDirectory"],
    }),
  ),
  settle: Flag("On a nonzero exit, resolve with `ok: false` instead of rejecting."),
  unconfined: Flag("Run it outside the sandbox, which needs the user's approval."),
  full: Full,
});

export function shellAction(shell: Shell, groups: ProcessGroups): BuiltInAction<typeof ShellInput.static> {
  return defineBuiltInAction({
    description: `Run a ${shell.name} command. \`output\` is stdout and stderr. A nonzero exit rejects, unless \`settle\`. Returned as it is, both ends of a long output are shown.`,
    risk: "execute",
    positional: ["command"],
    input: ShellInput,
    output: Envelope(Type.Union([Fields({ fullOutputPath: Type.String() }), Type.Null()]), {
      exitCode: Type.Optional(Type.Integer()),
      error: Type.Optional(Type.String()),
    }),
    footprint: ({ cwd }, workspace) => ({
      unknown: true,
      ...(cwd !== undefined && readsTree({ path: cwd }, workspace)),
    }),
    view: shellView,
    isConfinable: ({ unconfined }) => shell.name === "bash" && !unconfined,
    async run(args, context) {
      if (args.timeout !== undefined) context.extendDeadline();
      // A command sees the writes that were called before it.
      const writes = pendingUnder(context.cwd);
      if (writes) await writes;
      return running(() => execute(shell, args, context, groups));
    },
  });
}

async function execute(
  shell: Shell,
  args: typeof ShellInput.static,
  context: BuiltInContext,
  groups: ProcessGroups,
): Promise<object> {
  const { command, timeout, settle } = args;
  const cwd = args.cwd === undefined ? context.cwd : searchRoot(args.cwd, context, true).root;
  const output = new ShellOutput(() => context.outputPath());
  const env = shell.env?.() ?? process.env;
  const launch = { argv: shell.argv(command), cwd, env: context.agent ? { ...env, ...context.agent.env } : env };
  const confined = await context.confine?.(launch);
  const request = {
    ...(confined ?? launch),
    onStart: (groupId: number) => context.agent?.adopt(groupId),
    timeoutSeconds: timeout,
    signal: context.signal,
    output,
  };
  const ending = await runCommand(request, groups).catch(async (error) => {
    await confined?.ended(undefined, "");
    if (errorCode(error) !== "E2BIG" && !command.includes("\0")) throw error;
    const message = command.includes("\0")
      ? "A command cannot hold a NUL character."
      : `The command is ${formatBytes(Buffer.byteLength(command))}, which is past the system's limit (128 KiB on Linux).`;
    throw new FabricError("invalid_arguments", message, {
      hint: "Put the data in a file with pi.write, and pass the path.",
    });
  });
  const { text, isWhole, isLossy, fullOutputPath, saved } = await inSlices(output.finish());
  const { advice, isViolation } = (await confined?.ended(typeof ending === "number" ? ending : undefined, text)) ?? {};
  const advised = (status: string): string => (advice ? `${status}\n${advice}` : status);
  if (isViolation && typeof ending === "number") {
    const message = commandFailure(text, advised(`Command exited with code ${ending}`));
    throw new FabricError("denied", message, { details: { output: text } });
  }
  if (isLossy) remember(context, { lossy: `The output of pi.${shell.name}` });
  const resolves = ending === 0 || (typeof ending === "number" && settle);
  if (!isWhole && resolves && !context.allowsPartial("size")) {
    const message = `The command exited with code ${ending}, but its output is larger than the limit of ${formatBytes(LIMITS.valueBytes)}. ${saved}`;
    throw new ResultTooLarge(message, {
      hint: "\nFilter the output in the command, or redirect it to a file and read that in parts with `offset` and `limit`.",
      details: { exitCode: ending, fullOutputPath },
    });
  }
  const details = fullOutputPath ? { fullOutputPath } : null;
  if (ending === 0) return { ok: true, output: text, details, ...(settle && { exitCode: 0 }) };

  if (ending === "timeout") throw new CommandStopped(true, text, advised(`Command timed out after ${timeout} seconds`));
  if (ending === "aborted") throw new CommandStopped(false, text, "Command aborted");
  const message = commandFailure(text, advised(`Command exited with code ${ending}`));
  if (settle) return { ok: false, output: text, details, exitCode: ending, error: message };
  throw new FabricError("command_failed", message, { details: { exitCode: ending, output: text } });
}

/** A command that timed out or was aborted. The message has only the end of `output`. */
export class CommandStopped extends FabricError {
  constructor(
    isTimeout: boolean,
    output: string,
    readonly status: string,
  ) {
    super(isTimeout ? "command_timeout" : "cancelled", commandFailure(output, status), { details: { output } });
  }
}

export function commandFailure(output: string, status: string): string {
  const tail =
    output.length > ERROR_TAIL_CHARS
      ? `[Showing the end of the output. \`settle: true\` gives all of it.]\n${output.slice(-ERROR_TAIL_CHARS)}`
      : output;
  return tail === "" ? status : `${tail}\n\n${status}`;
}
