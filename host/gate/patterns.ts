// The patterns in a schema come from outside, and one that backtracks without end would hold the host's thread.
import { createContext, Script } from "node:vm";
import { errorCode, FabricError } from "../../guest-types/errors.js";

const MAX_MATCH_MS = 500;

/** Patterns written for other engines often have escapes that only the lenient mode accepts. */
export function lenientRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

/** It repeats a group, or has several repeats in a row to share one text among. */
export function mayBacktrack(pattern: string): boolean {
  return /\)[*+{]/.test(pattern) || pattern.split(/[*+]|,\}/).length > 3;
}

let runner: { script: Script; context: { work?: () => unknown } } | undefined;

/** A script's timeout is the only way to stop a match that is under way. */
export function withinMatchLimit<T>(work: () => T): T {
  runner ??= { script: new Script("work()"), context: createContext({}) };
  runner.context.work = work;
  try {
    return runner.script.runInContext(runner.context, { timeout: MAX_MATCH_MS });
  } catch (error) {
    if (errorCode(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new FabricError(
      "invalid_arguments",
      `A text took more than ${MAX_MATCH_MS} ms to test against its pattern.`,
      {
        hint: "It most likely does not match. See the pattern with tools.describe.",
      },
    );
  } finally {
    runner.context.work = undefined;
  }
}
