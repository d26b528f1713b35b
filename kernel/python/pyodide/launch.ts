// The command line of a sandbox's process, which holds no rights.
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { type Isolation, isolateNode } from "../../../platform/sandbox/isolate.js";
import type { PythonOptions } from "../interpreter.js";
import { PYODIDE_FILES, PYODIDE_FOLDER } from "./files.js";

/** Python cannot see how much of V8's stack is left, and freeing a long linked list takes a frame for each node. */
const STACK_KIB = 60_000;
/** V8 may use a little less than the thread has. On Windows that size is fixed. */
const STACK_FLAGS = process.platform === "win32" ? [] : [`--stack-size=${STACK_KIB - 1000}`];

export interface Launch extends Isolation {
  args: string[];
}

export async function prepareLaunch({ assets, home, memoryLimitBytes }: PythonOptions): Promise<Launch> {
  const folder = realpathSync(join(assets, PYODIDE_FOLDER));
  const isolation = await isolateNode(folder, home.workspace, STACK_KIB);
  const args = [
    process.allowedNodeEnvironmentFlags.has("--permission") ? "--permission" : "--experimental-permission",
    `--allow-fs-read=${folder}`,
    "--disallow-code-generation-from-strings",
    "--no-warnings",
    ...STACK_FLAGS,
    join(folder, PYODIDE_FILES.process),
    `${memoryLimitBytes}`,
    new Intl.DateTimeFormat().resolvedOptions().timeZone ?? "",
  ];
  return { ...isolation, args };
}
