import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { ActionInfo, Provider } from "../guest-types/action.js";
import type { BuiltInAction } from "../guest-types/built-in.js";
import type * as library from "../host/index.js";

/** Runs `use` with a Fabric from dist/ that has none of the user's config. */
export async function withBuiltFabric<T>(
  options: library.FabricOptions,
  use: (fabric: library.Fabric) => Promise<T>,
): Promise<T> {
  const { createFabric }: typeof library = await import(pathToFileURL(resolve("dist/index.js")).href);
  const scratch = await mkdtemp(join(tmpdir(), "fabric-build-"));
  const fabric = await createFabric({ cwd: scratch, home: join(scratch, "home"), ...options });
  try {
    return await use(fabric);
  } finally {
    await fabric.close();
    await rm(scratch, { recursive: true, force: true });
  }
}

export type BuiltAction = ActionInfo & { definition: BuiltInAction };

export interface BuiltProvider {
  name: string;
  description: string;
  actions: BuiltAction[];
}

/** The providers of such a Fabric, with the actions that it lists and their definitions. */
export function builtProviders(options: library.FabricOptions = {}): Promise<BuiltProvider[]> {
  const definitions = new Map([...(options.hostProviders ?? [])].map(({ name, actions }) => [name, actions]));
  const adapt = (provider: Provider): Provider => {
    const adapted = options.adapt?.(provider) ?? provider;
    definitions.set(adapted.name, adapted.actions);
    return adapted;
  };
  return withBuiltFabric({ ...options, adapt }, async (fabric) => {
    const providers = (await fabric.call("tools.providers")) as Omit<BuiltProvider, "actions">[];
    const actions = (await fabric.call("tools.list")) as ActionInfo[];
    const listed = providers.filter(({ name }) => actions.some(({ provider }) => provider === name));
    return listed.map(({ name, description }) => ({
      name,
      description,
      actions: actions
        .filter(({ provider }) => provider === name)
        .map((action) => ({ ...action, definition: Object(definitions.get(name))[action.name] })),
    }));
  });
}
