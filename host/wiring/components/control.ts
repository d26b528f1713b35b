// What `components.*` does: it reports on the registry, and reloads the providers that the config defines.
import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import { suggestName } from "../../../platform/values/nearest-name.js";
import type { Component, ComponentControl, Graph, Listing } from "../../../providers/components/index.js";
import type { ComponentSettings } from "../../../providers/components/settings.js";
import type { Config } from "../../config/schema.js";
import type { ProviderEntry } from "../../registry/provider-entry.js";
import type { Registry } from "../../registry/registry.js";
import { missingRefs, requirementsOf, supplierOf } from "../../registry/requirements.js";
import type { ConfiguredProviders, Installed } from "./configured.js";

const BUILT_IN_PREFIX = "fabric.provider.";

/** The groups of components that require each other, directly or not. */
function cyclesOf(edges: Graph["edges"]): string[][] {
  const targetsOf = (id: string): string[] => edges.filter(({ from }) => from === id).map(({ to }) => to);
  const reachable = new Map(edges.map(({ from }) => [from, new Set(targetsOf(from))]));
  for (const found of reachable.values()) for (const id of found) for (const next of targetsOf(id)) found.add(next);
  const groups = [...reachable].map(([id, found]) => [...found].filter((to) => reachable.get(to)?.has(id)).sort());
  return [...new Map(groups.filter((group) => group.length > 0).map((group) => [group[0], group])).values()];
}

export class Components implements ComponentControl {
  readonly #createdAt = new Date().toISOString();

  constructor(
    private readonly registry: Registry,
    private readonly configured: ConfiguredProviders,
    private readonly config: Config,
  ) {}

  async list(): Promise<Listing> {
    const components = await this.#all();
    const definitions = this.registry.entries.map((entry) => {
      const { component: name, requirements: requires, provisions: provides } = this.#describe(entry);
      return { name, description: this.#versionOf(entry).description ?? "", requires, provides };
    });
    return { definitions, components };
  }

  async status(id: string): Promise<Component> {
    const absent = this.#absent().find((component) => component.id === id);
    if (absent) return absent;
    const entry = this.#find(id);
    if (this.#installed(entry)?.source.module) await entry.tryRefresh();
    return this.#describe(entry);
  }

  async graph(): Promise<Graph> {
    const components = await this.#all();
    const edges = components.flatMap(({ id, requirements }) =>
      requirements.flatMap((ref) => {
        const supplier = supplierOf(ref, this.registry);
        return supplier ? { from: id, to: this.#idOf(supplier), ref } : [];
      }),
    );
    return { components, edges, cycles: cyclesOf(edges) };
  }

  async reload(id: string | undefined): Promise<{ components: Component[] }> {
    const isInUse = (entry: ProviderEntry) => this.#installed(entry) && entry.state !== "waiting";
    const entries = id === undefined ? this.registry.entries.filter(isInUse) : [this.#find(id)];
    const faults = await Promise.all(
      entries.map((entry) => {
        const installed = this.#installed(entry);
        if (!installed)
          throw new FabricError("unsupported", `${id} cannot be reloaded: it is not from Fabric's config.`);
        return this.configured.reload(entry, installed).then(
          () => [],
          (error) => `${entry.provider.name} was not reloaded, and stays as it was: ${errorMessage(error)}`,
        );
      }),
    );
    if (faults.flat().length > 0) throw new FabricError("reload_failed", faults.flat().join("\n"));
    return { components: entries.map((entry) => this.#describe(entry)) };
  }

  /** Only a module's code tells what it requires, so the modules are loaded first. */
  async #all(): Promise<Component[]> {
    const modules = this.registry.entries.filter((entry) => this.#installed(entry)?.source.module);
    await Promise.all(modules.map((entry) => entry.tryRefresh()));
    return [...this.registry.entries.map((entry) => this.#describe(entry)), ...this.#absent()];
  }

  #installed({ provider }: ProviderEntry): Installed | undefined {
    const installed = this.configured.installed.get(provider.name);
    return installed?.remove && installed;
  }

  #versionOf(entry: ProviderEntry) {
    return this.#installed(entry)?.version ?? entry.provider;
  }

  /** In a Pi session, `pi` is registered like a user's provider. */
  #idOf(entry: ProviderEntry): string {
    const { name } = entry.provider;
    return (entry.isBuiltIn || name === "pi") && !this.#installed(entry) ? BUILT_IN_PREFIX + name : name;
  }

  #find(id: string): ProviderEntry {
    const { entries } = this.registry;
    const entry = entries.find((one) => [this.#idOf(one), one.provider.name, one.path].includes(id));
    if (entry) return entry;
    const absent = this.#absent().find((component) => component.id === id);
    if (absent) throw new FabricError("unsupported", `${id} is not in use. ${absent.error ?? "It is disabled."}`);
    const names = entries.map(({ provider }) => provider.name);
    const hint = suggestName(id.replace(BUILT_IN_PREFIX, ""), names, "There are");
    throw new FabricError("unknown_ref", `No component has the id ${JSON.stringify(id.slice(0, 200))}.`, { hint });
  }

  #describe(entry: ProviderEntry): Component {
    const [id, installed, version] = [this.#idOf(entry), this.#installed(entry), this.#versionOf(entry)];
    const refs = missingRefs(version, this.registry);
    const error = installed?.error ?? entry.error;
    return {
      id,
      component: installed?.source.module ?? id,
      state: refs.missing.length > 0 ? "waiting" : entry.state,
      guarantee: "managed",
      requirements: requirementsOf(version).map(({ ref }) => ref),
      provisions: [entry.provider.name],
      ...refs,
      ...(error !== undefined && { error }),
      revision: installed?.revision ?? 1,
      createdAt: new Date(entry.createdAt).toISOString(),
      updatedAt: new Date(Math.max(entry.updatedAt, installed?.reloadedAt ?? 0)).toISOString(),
    };
  }

  /** The config's components that have no provider. */
  #absent(): Component[] {
    const isAbsent = ({ id }: ComponentSettings): boolean => !this.configured.installed.get(id)?.source.module;
    return this.config.components.filter(isAbsent).map(({ id, component, disabled }) => ({
      ...{ id, component, guarantee: "managed", requirements: [], provisions: [], missing: [], optionalMissing: [] },
      ...(disabled ? { state: "disposed" } : { state: "failed", error: "Its name is taken: give it another id." }),
      ...{ revision: 0, createdAt: this.#createdAt, updatedAt: this.#createdAt },
    }));
  }
}
