import type { Provider } from "../../guest-types/action.js";
import type { KnownActions } from "../config/ref-patterns.js";
import type { Registry } from "./registry.js";

/** Lists the names that approval patterns are checked against. `builtIn` has the providers before a host adapted or removed any. */
export function knownActions(
  { entries }: Registry,
  builtIn: readonly Provider[],
): Omit<KnownActions, "hostSpecificRefs"> {
  const fixed = builtIn.filter(({ actions }) => typeof actions !== "function");
  const listed = entries.filter(({ lazy }) => !lazy).flatMap(({ byName }) => [...byName.values()]);
  const refs = [
    ...fixed.flatMap(({ name, actions }) => Object.keys(actions).map((action) => `${name}.${action}`)),
    ...listed.flatMap(({ ref, path }) => [ref, path]),
  ];
  const providers = [...builtIn, ...entries.map(({ provider }) => provider)].map(({ name }) => name);
  // A host may nest a provider of its own under a built-in one.
  const isExtended = (name: string): boolean =>
    entries.some(({ lazy, provider }) => lazy && `${provider.name}.`.startsWith(`${name}.`));
  return {
    refs: [...new Set(refs)],
    fixedProviders: fixed.map(({ name }) => name).filter((name) => !isExtended(name)),
    providers: [...new Set(providers)],
  };
}
