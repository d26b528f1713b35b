import { propertyPath } from "../../guest-types/declarations/property-name.js";
import { FabricError } from "../../guest-types/errors.js";
import { callAction, succeededRefs } from "./calls.js";
import { task } from "./promises.js";

/**
 * Tests the function `when` on the calls that have succeeded so far, and makes the call if it is true. In a call by ref
 * it is among `args`. Like any function it is left out of what the host gets.
 */
export function callWhen(path: string, args: unknown[]): Promise<unknown> {
  const fields = args[args.length - 1] as { when?: unknown; args?: { when?: unknown } } | undefined;
  const when = fields?.when ?? fields?.args?.when;
  if (typeof when !== "function") return callAction(path, args);
  return task(async (watch) => {
    const calls = Object.freeze(succeededRefs.map((ref) => Object.freeze({ ref })));
    const count = (refs?: string | string[]): number => {
      const wanted = refs === undefined ? undefined : [refs].flat().map(propertyPath);
      return calls.filter(({ ref }) => wanted?.includes(propertyPath(ref)) ?? true).length;
    };
    const verdict = when(Object.freeze({ calls, count }));
    if (verdict === true) return watch.on(callAction(path, args));
    if (verdict === false) throw new FabricError("condition_unmet", "`when` is false, so the call was not made.");
    throw new FabricError("invalid_arguments", "`when` must return true or false, and cannot be async.");
  });
}
