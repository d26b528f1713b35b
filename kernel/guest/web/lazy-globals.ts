// Every program starts from a copy of the guest's memory, so the larger globals are compiled only when one is used.

import { defineHidden } from "../link.js";
import { type borrowFrom, callBuiltin, type Lend } from "./borrow.js";
import { LAZY_MODULES } from "./lazy-modules.js";

const { defineProperty } = Object;
// biome-ignore lint/security/noGlobalEval: The source is this package's own, and stays inside the sandbox.
const evaluate = eval;

/** Each bundle has a copy of `borrow.ts`, which needs to be given `lend` too. */
type Bundle = Record<string, unknown> & { borrowFrom: typeof borrowFrom };

export function installLazyGlobals(lend: Lend): void {
  for (const [module, names] of Object.entries(LAZY_MODULES)) {
    let bundle: Bundle | undefined;
    for (const name of names) {
      const set = (value: unknown): void => defineHidden(globalThis, { [name]: value });
      const get = (): unknown => {
        bundle ??= evaluate(callBuiltin("guestSource", module)) as Bundle;
        bundle.borrowFrom(lend);
        set(bundle[name]);
        return bundle[name];
      };
      defineProperty(globalThis, name, { get, set, configurable: true });
    }
  }
}
