import { type RuleTargets, UNKNOWN_TEXT } from "../../../guest-types/built-in.js";
import type { Call } from "../../model/call.js";
import type { Wait } from "../../model/ports.js";
import type { RegisteredAction } from "../../registry/registered-action.js";
import type { FilePolicy } from "./file-policy.js";
import type { ModeSetting } from "./layered-rules.js";
import type { GrantedRule, Modes } from "./modes.js";

const UNJUDGEABLE: RuleTargets = { texts: [UNKNOWN_TEXT], isOpaque: true, suggestions: [] };

/** The mode of one call, for which rules may test its arguments. */
export class CallModes {
  readonly #targets = new WeakMap<Call, RuleTargets>();

  constructor(
    private readonly modes: Modes,
    private readonly files: FilePolicy,
  ) {}

  /** Asks the action for the targets of the call's present arguments, if a rule or a question needs them. */
  load(call: Call, isForQuestion = false): Wait {
    const action = call.action as RegisteredAction;
    const { definition } = action;
    if (!definition.ruleTargets || !(isForQuestion || this.modes.for(call.run.principal).testsArgumentsOf(action)))
      return undefined;
    const keep = (targets = UNJUDGEABLE): undefined => void this.#targets.set(call, targets);
    try {
      const targets = definition.ruleTargets((call.amendedArgs ?? call.args) as never, call.run.workspace);
      return targets instanceof Promise ? targets.then(keep, () => keep()) : keep(targets);
    } catch {
      return keep();
    }
  }

  /** Call it when the arguments have changed. */
  forget(call: Call): void {
    this.#targets.delete(call);
  }

  suggestionsFor(call: Call): readonly string[] {
    return this.#targets.get(call)?.suggestions ?? [];
  }

  /** With `offered`, gives the mode that the call would have once those rules are granted. */
  of(call: Call, offered: readonly GrantedRule[] = []): ModeSetting {
    const action = call.action as RegisteredAction;
    const modes = this.modes.for(call.run.principal);
    const isTested = action.definition.ruleTargets && (offered.length > 0 || modes.testsArgumentsOf(action));
    if (!isTested) return offered.length > 0 ? modes.ofCall(action, undefined, offered) : modes.of(action);
    const targets = this.#targets.get(call) ?? UNJUDGEABLE;
    const isOpaque = targets.isOpaque || !this.files.allowsFiles(call, targets);
    return modes.ofCall(action, { ...targets, isOpaque }, offered);
  }
}
