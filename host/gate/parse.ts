// Runs a call's arguments and result through the Standard Schemas of its action.
import { FabricError } from "../../guest-types/errors.js";
import { describeIssues, type Parsed } from "../../platform/schema/standard-schema.js";
import { MAX_DESCRIBED } from "../../platform/schema/validate.js";
import { PlainCopier } from "../../platform/values/plain-value.js";
import { type Call, LostResult } from "../model/call.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import { type Eager, ready } from "./run-eagerly.js";

/** Sets what the action's own functions get. The journal and the approver keep the arguments as plain data. */
export function* parseArguments(call: Call, args: unknown): Eager {
  const { ref, parseInput, definition } = call.action as RegisteredAction;
  if (parseInput) {
    // A library may change the value in place.
    const { value, issues }: Parsed = yield* ready(parseInput(new PlainCopier().copy(args)));
    if (issues) {
      const message = `Invalid arguments for ${ref}: ${describeIssues(issues, MAX_DESCRIBED)}.`;
      throw new FabricError("invalid_arguments", message);
    }
    call.parsed = { args: value };
  }
  if (definition.needsApproval)
    call.needsApproval = !!(yield Promise.resolve(definition.needsApproval(call.parsed ? call.parsed.args : args)));
}

export function* parseResult(call: Call, result: unknown): Eager<unknown> {
  const { ref, parseOutput } = call.action as RegisteredAction;
  if (!parseOutput) return result;
  const { value, issues }: Parsed = yield* ready(parseOutput(result));
  if (!issues) return value;
  const reason = `does not fit its \`output\` (${describeIssues(issues, MAX_DESCRIBED)})`;
  throw call.isEffect
    ? new LostResult(call, reason)
    : new FabricError("action_failed", `The result of ${ref} ${reason}.`);
}
