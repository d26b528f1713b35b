import { stubActions } from "../../platform/declarations/python/stubs.js";
import type { Registry } from "../registry/registry.js";
import { withShortNames } from "./short-names.js";

/** Every action that a Python program can reach, as a stub file for people and their editors. */
export async function allStubs(registry: Registry): Promise<string> {
  await Promise.all(registry.entries.map((entry) => entry.refresh()));
  const entries = registry.entries.filter((entry) => !registry.isHidden(entry));
  const actions = entries.flatMap(({ byName, isBuiltIn }) =>
    [...byName.values()].flatMap((action) => {
      const { path } = action;
      const definition = isBuiltIn ? action.pythonDefinition : action.definition;
      return definition && registry.only(path, true) ? { path, definition } : [];
    }),
  );
  return stubActions(actions, withShortNames(entries));
}
