import type { Provider } from "../../guest-types/action.js";
import { propertyPath } from "../../guest-types/declarations/property-name.js";
import type { ProviderEntry } from "./provider-entry.js";
import type { Registry } from "./registry.js";

export function requirementsOf({ requires = [] }: Provider): { ref: string; optional?: boolean }[] {
  return requires.map((one) => (typeof one === "string" ? { ref: one } : one));
}

/** The provider that has a ref or a name. One that has not listed its actions is not started, and counts as having any. */
export function supplierOf(ref: string, { entries }: Registry): ProviderEntry | undefined {
  const wanted = propertyPath(ref);
  return entries.find(({ path, lazy, byProperty }) => {
    if (!wanted.startsWith(`${path}.`)) return wanted === path;
    return byProperty.has(wanted.slice(path.length + 1)) || (lazy && byProperty.size === 0);
  });
}

export function missingRefs(provider: Provider, registry: Registry): { missing: string[]; optionalMissing: string[] } {
  const absent = requirementsOf(provider).filter(({ ref }) => !supplierOf(ref, registry));
  return {
    missing: absent.flatMap(({ ref, optional }) => (optional ? [] : ref)),
    optionalMissing: absent.flatMap(({ ref, optional }) => (optional ? ref : [])),
  };
}
