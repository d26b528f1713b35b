import type { Provider } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { within } from "../../platform/async.js";
import type { ModuleChecks } from "./load.js";
import type { ComponentSettings } from "./settings.js";

const CLOSE_TIMEOUT_MS = 5000;

/** Whether this process may have run a module, whose timers and sockets can outlive its provider. */
export let hasLoadedModule = false;

/** One version of a component. Its module is loaded when its actions are first asked for, and again if that failed. */
export function createModuleProvider(settings: ComponentSettings, checks: ModuleChecks): Provider {
  const closed = new AbortController();
  let loading: Promise<Provider> | undefined;
  let loaded: Provider | undefined;
  return {
    name: settings.id,
    get description() {
      return settings.description ?? loaded?.description ?? "";
    },
    get requires() {
      return loaded?.requires;
    },
    async actions() {
      closed.signal.throwIfAborted();
      hasLoadedModule = true;
      loading ??= import("./load.js")
        .then(({ loadComponent }) => loadComponent(settings, checks, closed.signal))
        .catch((error) => {
          loading = undefined;
          throw error;
        });
      loaded = await loading;
      return typeof loaded.actions === "function" ? loaded.actions() : loaded.actions;
    },
    async close() {
      closed.abort(new FabricError("closed", "It was closed."));
      const provider = await loading?.catch(() => undefined);
      await within(Promise.resolve(provider?.close?.()), CLOSE_TIMEOUT_MS);
    },
  };
}
