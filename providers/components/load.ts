// Runs a component's module in the host's process.
import { Console } from "node:console";
import { existsSync } from "node:fs";
import { isBuiltin } from "node:module";
import { runInThisContext } from "node:vm";
import { Type } from "@sinclair/typebox";
import { type Actions, defineAction, type Provider } from "../../guest-types/action.js";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { fromTools } from "../../platform/ai-sdk/from-tools.js";
import { unlessAborted } from "../../platform/async.js";
import { type Bundle, bundle, PACKAGE_NAME } from "./bundle.js";
import type { ComponentSettings } from "./settings.js";

const START_TIMEOUT_MS = 30_000;

export interface ModuleChecks {
  /** Throws if this code may not run. */
  requireTrust(bundle: Bundle): void;
  /** Throws for an action that is defined wrongly. */
  requireValid(actions: Actions): void;
}

/** The host's stdout carries results or a protocol, so what a module prints goes to stderr. */
function moduleGlobals() {
  const exit = (): never => {
    throw new FabricError("invalid_provider", "A component may not call process.exit.");
  };
  const replaced: Record<PropertyKey, unknown> = Object.assign(Object.create(null), { stdout: process.stderr, exit });
  const ownConsole = Object.assign(new Console(process.stderr), { Console });
  const ownProcess = new Proxy(process, { get: (real, key) => replaced[key] ?? Reflect.get(real, key) });
  return { console: ownConsole, process: ownProcess };
}

function evaluate({ code }: Bundle, { component, config = {} }: ComponentSettings, timeout: number): Promise<unknown> {
  const globals = moduleGlobals();
  const supplied = new Map(
    Object.entries({ ...globals, [PACKAGE_NAME]: { Type, defineAction, fromTools, FabricError } }),
  );
  function require(name: string): unknown {
    const found = supplied.get(name.replace(/^node:/, "")) ?? (isBuiltin(name) && process.getBuiltinModule(name));
    if (found) return found;
    throw new FabricError("MODULE_NOT_FOUND", `"${name}" is not part of the component.`, {
      hint: "Install it and import it by a fixed name. Load a package that has a native addon with createRequire.",
    });
  }
  let provider: unknown;
  function start(exports: { default?: unknown }): void {
    const exported = exports.default ?? exports;
    provider = typeof exported === "function" ? exported(structuredClone(config)) : exported;
  }
  const script = runInThisContext(`(async (require, __host) => { "use strict"; ${code}\n})`, { filename: component });
  // Only a script's timeout can end a loop that never yields, and a script reaches only globals.
  const key = Symbol.for("fabric-exec.component");
  Reflect.set(globalThis, key, () => script(require, { ...globals, start }));
  try {
    return runInThisContext(`globalThis[Symbol.for("${key.description}")]()`, { timeout }).then(() => provider);
  } finally {
    Reflect.deleteProperty(globalThis, key);
  }
}

async function checked(provider: Provider, checks: ModuleChecks): Promise<Provider> {
  if (!isRecord(provider?.actions) && typeof provider?.actions !== "function")
    throw new Error("It must export a provider, which has `actions`, or a function that gives one.");
  const { requires = [] } = provider;
  if (!Array.isArray(requires) || requires.some((one) => typeof (one?.ref ?? one) !== "string"))
    throw new Error("Its `requires` must be a list of refs.");
  checks.requireValid(typeof provider.actions === "function" ? await provider.actions() : provider.actions);
  return provider;
}

export async function loadComponent(
  settings: ComponentSettings,
  checks: ModuleChecks,
  closed: AbortSignal,
): Promise<Provider> {
  const { component, startTimeoutMs = START_TIMEOUT_MS } = settings;
  if (!existsSync(component)) throw new FabricError("invalid_provider", `Its module ${component} does not exist.`);
  const built = await bundle(component);
  checks.requireTrust(built);
  closed.throwIfAborted();

  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), startTimeoutMs);
  let started: Promise<Provider> | undefined;
  try {
    started = evaluate(built, settings, startTimeoutMs) as Promise<Provider>;
    const ready = started.then((provider) => checked(provider, checks));
    return await unlessAborted(unlessAborted(ready, timeout.signal), closed);
  } catch (error) {
    // A provider that arrives late, or is refused, may hold connections.
    started?.then((provider) => provider.close?.()).catch(() => {});
    const isLate = timeout.signal.aborted || errorCode(error) === "ERR_SCRIPT_EXECUTION_TIMEOUT";
    const reason = isLate ? `It did not start in ${startTimeoutMs} ms (startTimeoutMs).` : errorMessage(error);
    throw new FabricError("invalid_provider", `${component} failed to load: ${reason}`);
  } finally {
    clearTimeout(timer);
  }
}
