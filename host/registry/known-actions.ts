import type { Provider } from "../../guest-types/action.js";
import type { KnownActions } from "../config/ref-patterns.js";
import type { Registry } from "./registry.js";

/** What approval patterns are checked against. `builtIn` is taken before a host has adapted or removed any of it. */
export function knownActions({ entries: shelves }: Registry, builtIn: readonly Provider[]): KnownActions {
  const fixed = builtIn.filter(({ actions }) => typeof actions !== "function");
  const listed = shelves.filter(({ lazy }) => !lazy).flatMap(({ byName }) => [...byName.values()]);
  const refs = [
    ...fixed.flatMap(({ name, actions }) => Object.keys(actions).map((action) => `${name}.${action}`)),
    ...listed.flatMap(({ ref, path }) => [ref, path]),
  ];
  const providers = [...builtIn, ...shelves.map(({ provider }) => provider)].map(({ name }) => name);
  // A host may nest a provider of its own under a built-in one.
  const isExtended = (name: string): boolean =>
    shelves.some(({ lazy, provider }) => lazy && `${provider.name}.`.startsWith(`${name}.`));
  return {
    refs: [...new Set(refs)],
    fixedProviders: fixed.map(({ name }) => name).filter((name) => !isExtended(name)),
    providers: [...new Set(providers)],
  };
}
