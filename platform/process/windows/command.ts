// Node refuses to start a batch file such as `npx.cmd`, since cmd.exe would read its arguments as commands.
import type { SpawnOptions } from "node:child_process";
import { win32 } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import { readTextOrEmpty } from "../../fs/small-file.js";
import { allOnPath, findWindowsCommand, isPresent, systemProgram } from "./programs.js";
import { withoutDuplicates } from "./variables.js";

type SpawnArguments = [file: string, args: readonly string[], options: SpawnOptions];

/** The line by which a shim hands all its arguments to Node and a script, or to a program. */
const NODE_CALL = /(?:"%(?:_prog|NODE_EXE)%"|^[ @]*node)((?: +-\S+)*) +"([^"]+)" +%\*\s*$/im;
const PROGRAM_CALL = /^@?"([^"]+\.exe)" +%\*\s*$/im;
const SHIM_FOLDER = /^(?:%dp0%|%~dp0)([^%]+)$/;
/** A batch file that sets any other variable, or picks another interpreter, does more than a package manager's shim. */
const OTHER_SETTING = /\bSET +(?!"?(?:dp0=|PATHEXT=|NODE_(?:EXE|PATH)=|NP[MX]_\w+_JS=|_prog=(?:node|.*\\node\.exe)"))/i;
/** Between double quotes, cmd.exe takes all other characters as text. */
const UNQUOTABLE = /["%\r\n]/;

/** Starts what a shim of npm, pnpm or Yarn would start. No shell is involved, so an argument may hold any text. */
function bypassShim(...[file, args, options]: SpawnArguments): SpawnArguments | undefined {
  const text = readTextOrEmpty(file);
  if (OTHER_SETTING.test(text)) return undefined;
  const settings = Array.from(text.matchAll(/\bSET "(\w+)=([^"]*)"/gi));
  const settingOf = (name: string): string | undefined => settings.find((setting) => setting[1] === name)?.[2];
  const locate = (target = ""): string | undefined => {
    const [, below] = SHIM_FOLDER.exec(settingOf(target.slice(1, -1)) ?? target) ?? [];
    return below && [win32.join(file, "..", below)].find(isPresent);
  };
  const [, flags = "", target] = NODE_CALL.exec(text) ?? [];
  const script = locate(target);
  const program = script
    ? (locate("%dp0%node.exe") ?? allOnPath("node.exe", options.env ?? {})[0])
    : locate(PROGRAM_CALL.exec(text)?.[1]);
  if (!program) return undefined;
  const NODE_PATH = settingOf("NODE_PATH");
  const env = { ...(NODE_PATH && { NODE_PATH }), ...options.env };
  return [program, [...(flags.match(/\S+/g) ?? []), ...(script ? [script] : []), ...args], { ...options, env }];
}

function throughCmd(...[file, args, options]: SpawnArguments): SpawnArguments {
  const words = [file, ...args];
  if (words.some((word) => UNQUOTABLE.test(word))) {
    throw new FabricError("invalid_arguments", `The batch file ${file} cannot be given a ", a % or a line break.`, {
      hint: "cmd.exe would not take them as text. Name the program that the batch file starts instead.",
    });
  }
  // A backslash before the closing quote would escape it for the program that the batch file starts.
  const line = words.map((word) => `"${word.replace(/(?<!\\)\\+$/, "$&$&")}"`).join(" ");
  const flags = ["/d", "/v:off", "/s", "/c"];
  return [systemProgram("cmd.exe"), [...flags, `"${line}"`], { ...options, windowsVerbatimArguments: true }];
}

/** Translates the arguments of `spawn` into ones that have on Windows the effect that they have elsewhere. */
export function windowsCommand(...[name, args, given]: SpawnArguments): SpawnArguments {
  const options = { ...given, env: withoutDuplicates(given.env ?? process.env) };
  const file = findWindowsCommand(name, options.env, given.cwd?.toString()) ?? name;
  if (!/\.(?:bat|cmd)$/i.test(file) || !isPresent(file)) return [file, args, options];
  return bypassShim(file, args, options) ?? throughCmd(file, args, options);
}
