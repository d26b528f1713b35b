// Starts the command of a call, in the sandbox if the gate says so.
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import type { CommandLaunch, SandboxReport } from "../../../guest-types/commands.js";
import { errorCode, FabricError } from "../../../guest-types/errors.js";
import { formatBytes, MiB } from "../../../guest-types/limits.js";
import type { ProcessGroups } from "../../../platform/process/process-groups.js";
import { type Command, type CommandEnding, runCommand } from "../../../platform/process/run-command.js";
import type { Shell } from "../../../platform/process/shell.js";
import { UNATTENDED_ENV } from "../../../platform/process/unattended.js";
import { searchRoot } from "../paths.js";
import { dataOf, type ShellArgs } from "./input.js";

const DATA_HINT = "Put the data in a file with pi.write, and pass the path.";
const SYSTEM_LIMITS: Partial<Record<NodeJS.Platform, string>> = {
  linux: "on Linux, 128 KiB for each text and about 2 MiB in all",
  darwin: "on macOS, about 1 MiB in all",
  win32: "on Windows, about 32,000 characters",
};
const TOO_LARGE = process.platform === "win32" ? "ENAMETOOLONG" : "E2BIG";

export interface ShellCall {
  shell: Shell;
  groups: ProcessGroups;
  args: ShellArgs;
  context: BuiltInContext;
}

type Wiring = Omit<Command, keyof CommandLaunch | "timeoutSeconds"> & { tail(bytes: number): string };

function textsOf({ command, ...rest }: ShellArgs): [name: string, text: string][] {
  const { args, env } = dataOf(rest);
  return [
    ["The command", command],
    ...args.map((text, index): [string, string] => [`args[${index}]`, text]),
    ...env.map(([name, text]): [string, string] => [`env.${name}`, text]),
  ];
}

export function requireValidTexts(args: ShellArgs): void {
  const [withNul] = textsOf(args).find(([, text]) => text.includes("\0")) ?? [];
  if (withNul)
    throw new FabricError("invalid_arguments", `${withNul} cannot hold a NUL character.`, { hint: DATA_HINT });
  const badName = Object.keys(args.env ?? {}).find((name) => !/^[A-Za-z_]\w*$/.test(name));
  if (badName === undefined) return;
  throw new FabricError("invalid_arguments", `${JSON.stringify(badName)} in \`env\` is not a variable's name.`, {
    hint: "Use letters, digits and _, and do not start with a digit.",
  });
}

function tooLarge(args: ShellArgs): FabricError {
  const sizes = textsOf(args).map(([name, text]) => ({ name, bytes: Buffer.byteLength(text) }));
  const { name, bytes } = sizes.reduce((largest, one) => (one.bytes > largest.bytes ? one : largest));
  // Many short texts pass the limit by what the system adds to each: a NUL, a pointer, and a variable's name.
  const total = sizes.reduce((sum, one) => sum + one.bytes + 9, Object.keys(args.env ?? {}).join("=").length);
  const what = bytes * 2 > total ? `${name} is ${formatBytes(bytes)}` : `Its texts take ${formatBytes(total)} in all`;
  const message = `${what}, which is past the system's limit (${SYSTEM_LIMITS[process.platform] ?? SYSTEM_LIMITS.linux}).`;
  return new FabricError("invalid_arguments", message, { hint: DATA_HINT });
}

function launchOf({ shell, args, context }: ShellCall, keepsStderr: boolean): CommandLaunch {
  const data = dataOf(args);
  const own = Object.fromEntries(data.env);
  const cwd = args.cwd === undefined ? context.cwd : searchRoot(args.cwd, context, true).root;
  const variables = Object.keys(own);
  const { argv, env: needed } = shell.invocation(args.command, { args: data.args, variables, keepsStderr });
  const env = { ...(shell.env?.() ?? process.env), ...context.agent?.env, ...UNATTENDED_ENV, ...own, ...needed };
  return { argv, cwd, env, ownVariables: variables };
}

export async function launch(call: ShellCall, wiring: Wiring): Promise<{ ending: CommandEnding } & SandboxReport> {
  const { args, context, groups } = call;
  const bare = launchOf(call, wiring.errorOutput !== undefined);
  const confined = await context.confine?.(bare);
  const onStart = (groupId: number): void => {
    context.agent?.adopt(groupId);
    wiring.onStart?.(groupId);
  };
  const command = { ...(confined ?? bare), ...wiring, timeoutSeconds: args.timeout, onStart };
  const ending = await runCommand(command, groups).catch(async (error) => {
    await confined?.ended(undefined, "");
    throw errorCode(error) === TOO_LARGE ? tooLarge(args) : error;
  });
  return { ending, ...(await confined?.ended(typeof ending === "number" ? ending : undefined, wiring.tail(MiB))) };
}
