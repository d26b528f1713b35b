// The providers that the config defines: MCP servers and components. Each can be replaced by a new version of itself.
import { isDeepStrictEqual } from "node:util";
import type { Actions, Provider } from "../../../guest-types/action.js";
import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import { type ProviderEntry, requireValidActions } from "../../registry/provider-entry.js";
import type { Registry } from "../../registry/registry.js";
import { missingRefs } from "../../registry/requirements.js";
import type { Executor } from "../../runs/executor.js";

export interface ProviderSource {
  /** All that the provider depends on. It is kept for as long as this stays the same. */
  spec: unknown;
  /** The path of a component's module. An MCP server has none. */
  module?: string;
  /** Gives a new version, which does nothing until its actions are asked for. */
  open(): Provider;
}

export interface Installed {
  source: ProviderSource;
  version: Provider;
  revision: number;
  /** Why the last reload failed, if it did. */
  error?: string;
  reloadedAt?: number;
  /** The end of the last reload, which the next one waits for. */
  reloading?: Promise<unknown>;
  remove?(): void;
}

interface Options {
  registry: Registry;
  executor: Executor;
  adapt(provider: Provider): Provider | undefined;
  /** Adds a user's provider, and returns the function that removes it. */
  register(provider: Provider): () => void;
  onNotice(message: string): void;
}

export class ConfiguredProviders {
  readonly installed = new Map<string, Installed>();
  /** The versions that a reload is starting. */
  readonly #candidates = new Set<Provider>();
  readonly #closing = new Set<Promise<unknown>>();
  #isClosed = false;

  constructor(private readonly options: Options) {}

  update(sources: Map<string, ProviderSource>, notices: string[]): void {
    for (const [name, { source, remove }] of this.installed) {
      if (isDeepStrictEqual(source.spec, sources.get(name)?.spec)) continue;
      this.installed.delete(name);
      remove?.();
    }
    for (const [name, source] of sources) {
      if (this.installed.has(name)) continue;
      try {
        this.installed.set(name, this.#install(name, source));
      } catch (error) {
        notices.push(`The ${source.module ? "component" : "MCP server"} ${name} is ignored. ${errorMessage(error)}`);
      }
    }
  }

  /** Starts a new version, and uses it once it has listed its actions. The old one is closed after its calls. */
  reload(entry: ProviderEntry, installed: Installed): Promise<void> {
    const reloading = Promise.allSettled([installed.reloading]).then(() => this.#replace(entry, installed));
    installed.reloading = reloading;
    return reloading;
  }

  /** Closes the versions that are no longer, or not yet, in the registry. */
  close(): Promise<unknown> {
    this.#isClosed = true;
    for (const candidate of this.#candidates) this.#closeAfter([], candidate);
    this.#candidates.clear();
    return Promise.allSettled(this.#closing);
  }

  #install(name: string, source: ProviderSource): Installed {
    const { registry, executor, adapt, register } = this.options;
    const installed: Installed = { source, version: source.open(), revision: 1 };
    const actions = async (): Promise<Actions> => {
      const { version } = installed;
      const listing = this.#actionsOf(version);
      await Promise.allSettled([listing]);
      return version === installed.version ? listing : actions();
    };
    const { description } = installed.version;
    const provider = adapt({ name, description, actions, close: () => installed.version.close?.() });
    if (!provider) return installed;
    const unregister = source.module ? register(provider) : () => registry.remove(provider);
    if (!source.module) registry.add(provider, true);
    installed.remove = () => {
      unregister();
      const runs = [...executor.active.values()].map(({ finished }) => finished);
      this.#closeAfter(runs, provider);
    };
    return installed;
  }

  async #actionsOf(version: Provider): Promise<Actions> {
    const actions = typeof version.actions === "function" ? await version.actions() : version.actions;
    const { missing } = missingRefs(version, this.options.registry);
    if (missing.length === 0) return actions;
    throw new FabricError("invalid_provider", `It requires ${missing.join(", ")}, which no provider has.`);
  }

  async #replace(entry: ProviderEntry, installed: Installed): Promise<void> {
    const { name } = entry.provider;
    const requireInstalled = (): void => {
      if (this.#isClosed || this.installed.get(name) !== installed) throw new FabricError("closed", "It was removed.");
    };
    requireInstalled();
    const next = installed.source.open();
    this.#candidates.add(next);
    try {
      requireValidActions(name, await this.#actionsOf(next), entry.isBuiltIn);
      requireInstalled();
    } catch (error) {
      installed.error = errorMessage(error);
      if (this.#candidates.delete(next)) this.#closeAfter([], next);
      throw error;
    }
    this.#candidates.delete(next);
    const old = installed.version;
    Object.assign(installed, { version: next, error: undefined, reloadedAt: Date.now() });
    installed.revision++;
    const refreshed = entry.refresh();
    this.#closeAfter([refreshed.then(() => Promise.all(this.#outdatedCalls(entry)))], old);
    await refreshed;
  }

  /** The ends of the calls that are bound to a replaced action, those that still wait for approval included. */
  #outdatedCalls({ provider, byName }: ProviderEntry): Promise<void>[] {
    return [...this.options.executor.active.values()]
      .flatMap(({ run }) => run.calls)
      .filter(({ action }) => action?.provider === provider && action !== byName.get(action.name))
      .map((call) => new Promise((resolve) => call.onEnd(resolve)));
  }

  #closeAfter(work: Promise<unknown>[], provider: Provider): void {
    const closing: Promise<unknown> = Promise.all(work)
      .then(() => provider.close?.())
      .catch((error) => this.options.onNotice(`${provider.name} did not close: ${errorMessage(error)}`))
      .finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}
