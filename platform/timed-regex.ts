// A pattern from outside may backtrack without end. Only the timeout of a `vm` script can stop a match that is under way.
import { createContext, Script } from "node:vm";
import { errorCode } from "../guest-types/errors.js";

let runner: { script: Script; context: { match?: () => unknown } } | undefined;

/** Runs `match`, and throws an error that passes `isMatchTimeout` if it takes longer than `timeoutMs`. */
export function matchWithTimeout<Result>(match: () => Result, timeoutMs: number): Result {
  runner ??= { script: new Script("match()"), context: createContext({}) };
  runner.context.match = match;
  try {
    return runner.script.runInContext(runner.context, { timeout: Math.max(1, Math.ceil(timeoutMs)) });
  } finally {
    runner.context.match = undefined;
  }
}

export function isMatchTimeout(error: unknown): boolean {
  return errorCode(error) === "ERR_SCRIPT_EXECUTION_TIMEOUT";
}
