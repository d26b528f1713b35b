// Every program starts from a copy of the guest's memory, so the larger globals are compiled only when one is used.

import { createFetch } from "../fetch-global.js";
import { defineHidden } from "../link.js";
import { type BuiltinBridge, callBuiltin, type connectBuiltins } from "./call-builtin.js";
import type { fetchWith } from "./fetch.js";
import { LAZY_MODULES } from "./lazy-modules.js";

const { defineProperty } = Object;
// biome-ignore lint/security/noGlobalEval: The source is this package's own, and stays inside the sandbox.
const evaluate = eval;

/** Each bundle has a copy of `call-builtin.ts`, which needs to be given `bridge` too. */
type Bundle = Record<string, unknown> & { connectBuiltins: typeof connectBuiltins };

export function installLazyGlobals(bridge: BuiltinBridge): void {
  const bundles: Record<string, Bundle> = Object.create(null);
  const load = (module: string): Bundle => {
    bundles[module] ??= evaluate(callBuiltin("guestSource", module)) as Bundle;
    bundles[module].connectBuiltins(bridge);
    return bundles[module];
  };
  for (const [module, names] of Object.entries(LAZY_MODULES)) {
    for (const name of names) {
      const set = (value: unknown): void => defineHidden(globalThis, { [name]: value });
      const get = (): unknown => {
        const value = load(module)[name];
        set(value);
        return value;
      };
      defineProperty(globalThis, name, { get, set, configurable: true });
    }
  }
  defineHidden(globalThis, { fetch: createFetch(() => load("fetch").fetchWith as typeof fetchWith) });
}
