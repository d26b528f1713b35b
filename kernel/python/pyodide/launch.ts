// The command line of a sandbox's process, which holds no rights.

import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { nodeFor } from "../../../platform/process/runtime/node.js";
import { type Isolation, isolateNode } from "../../../platform/sandbox/isolate.js";
import { tryOr } from "../../../platform/try-or.js";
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
  const failure = tryOr(() => readFileSync(join(folder, PYODIDE_FILES.failure), "utf8"), undefined);
  if (failure !== undefined)
    throw new Error(
      `Its snapshot could not be built on this machine (${failure}). Install fabric-exec from a packed file, which has one.`,
    );
  const node = nodeFor("Python's sandbox");
  const isolation = await isolateNode(node, folder, home.workspace, STACK_KIB);
  const args = [
    node.hasPermissionFlag ? "--permission" : "--experimental-permission",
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
