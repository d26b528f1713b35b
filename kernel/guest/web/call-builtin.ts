import type { BuiltinResult, HostBuiltins } from "../../sandbox/host-builtins.js";

const ERROR_TYPES = [RangeError, SyntaxError, TypeError];

export type BuiltinBridge = (request: unknown[]) => BuiltinResult | undefined;
let bridge: BuiltinBridge;

export function connectBuiltins(given: BuiltinBridge): void {
  bridge = given;
}

/** Runs one of the worker's pure functions, so that the result is Node's own. */
export function callBuiltin<Name extends keyof HostBuiltins>(
  name: Name,
  ...args: Parameters<HostBuiltins[Name]>
): ReturnType<HostBuiltins[Name]> {
  const result = bridge([name, args]);
  if (result === undefined) throw new TypeError("An argument or option is not plain data.");
  if (result.error === undefined) return result.value as ReturnType<HostBuiltins[Name]>;
  const { name: errorName, message, code } = result.error;
  const error = new (ERROR_TYPES.find((type) => type.name === errorName) ?? Error)(message);
  if (error.name !== errorName) error.name = errorName;
  throw code === undefined ? error : Object.assign(error, { code });
}
