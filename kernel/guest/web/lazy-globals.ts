// Every program starts from a copy of the guest's memory, so the larger globals are compiled only when one is used.

import { defineHidden } from "../link.js";
import { type BuiltinBridge, callBuiltin, type connectBuiltins } from "./call-builtin.js";
import { LAZY_MODULES } from "./lazy-modules.js";

const { defineProperty } = Object;
// biome-ignore lint/security/noGlobalEval: The source is this package's own, and stays inside the sandbox.
const evaluate = eval;

/** Each bundle has a copy of `call-builtin.ts`, which needs to be given `bridge` too. */
type Bundle = Record<string, unknown> & { connectBuiltins: typeof connectBuiltins };

export function installLazyGlobals(bridge: BuiltinBridge): void {
  for (const [module, names] of Object.entries(LAZY_MODULES)) {
    let bundle: Bundle | undefined;
    for (const name of names) {
      const set = (value: unknown): void => defineHidden(globalThis, { [name]: value });
      const get = (): unknown => {
        bundle ??= evaluate(callBuiltin("guestSource", module)) as Bundle;
        bundle.connectBuiltins(bridge);
        set(bundle[name]);
        return bundle[name];
      };
      defineProperty(globalThis, name, { get, set, configurable: true });
    }
  }
}
