// What one program can see of the registry. Only what its text names is declared, so that thousands of other
// actions cost it nothing, and a slow provider holds up only the programs that use it.

import { propertyPath } from "../../guest-types/declarations/property-name.js";
import type { Kernel } from "../../guest-types/kernels.js";
import type { Namespace } from "../../kernel/protocol.js";
import { declareNamespaces } from "../../platform/declarations/declarations.js";
import type { Surface } from "../../platform/declarations/sample.js";
import type { Config } from "../config/schema.js";
import type { ProviderEntry } from "../registry/provider-entry.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { Registry } from "../registry/registry.js";
import { faultOfSample } from "./sample-check.js";
import { declareShortNames, shortNamesIn, withShortNames } from "./short-names.js";

export async function surfaceFor(
  code: string,
  registry: Registry,
  runtime: Config["executor"]["runtime"],
  kernel: Kernel,
): Promise<{ surface: Surface; namespaces: Namespace[] }> {
  const words = new Set(code.match(/[\p{ID_Continue}$]+/gu));
  const { entries } = registry;
  const short = shortNamesIn(code, words, entries);
  const shortNames = new Map(short.map(({ name, path }) => [name, path]));
  for (const { provider } of short) words.add(provider.name);
  const isNamed = ({ path, provider }: ProviderEntry): boolean =>
    path.split(".").every((word, index) => {
      const name = provider.name.split(".")[index] as string;
      return words.has(word) || (name !== word && code.includes(name));
    });
  const lazy = entries.filter(
    (entry) => entry.lazy && words.has(entry.root) && isNamed(entry) && mayReach(code, entry),
  );
  if (lazy.length > 0) await Promise.all(lazy.map((entry) => entry.refresh()));

  const named = entries.filter(({ segments }) => segments.length === 1 || segments.every((word) => words.has(word)));
  const declared = (entry: ProviderEntry): RegisteredAction[] =>
    words.has(entry.root) ? [...words].flatMap((word) => entry.byProperty.get(word) ?? []) : [];
  const fetch = words.has("fetch") ? actionBehindFetch(entries) : undefined;
  const actionAt = (path: string): RegisteredAction | undefined =>
    path === "fetch" ? fetch : registry.only(shortNames.get(path) ?? path, true);
  const namespaces = namespacesOf(entries, words);
  const surface: Surface = {
    native: runtime !== "quickjs",
    declarations:
      declarationsOf(registry, named, declared) +
      declareShortNames(short) +
      (fetch ? "\ndeclare const fetch: Fetch;" : "") +
      (runtime === "bun" ? "\ndeclare const Bun: any;" : ""),
    roots: [...namespaces.map(({ name }) => name), ...shortNames.keys()],
    shortNames,
    commonNames: new Set(
      entries.flatMap(({ root, provider }) => (provider.hasCommonName && words.has(root) ? root : [])),
    ),
    usesFetch: fetch !== undefined,
    isAction: (path) => actionAt(path)?.isGuestHelper === false,
    isGuestHelper: (path) => actionAt(path)?.isGuestHelper === true,
    isFullyTyped(path) {
      const action = actionAt(path);
      return action?.path === path && action.declaration.isFullyTyped;
    },
    givesLines: (path) => Object(actionAt(path)?.definition.output)["x-lines"] === true,
    outputOf(path) {
      const definition = actionAt(path)?.definition;
      return definition?.visitor?.output ?? definition?.output;
    },
    hasView: (path) => actionAt(path)?.definition.view !== undefined,
    isNamespace: (path) => isProviderPrefix(propertyPath(path), entries),
    explainUnknown: (path) => registry.explainUnknown(path, kernel),
    pathOfBareName(name, isCalled) {
      const action = registry.actionNamed(name);
      return isCalled || !action?.definition.helper ? action?.path : undefined;
    },
    faultOfCall(path, sample) {
      const action = actionAt(path) as RegisteredAction;
      if (path === "fetch") {
        // The guest adapts the options, so only the URL can be judged here.
        const fault = faultOfSample(
          action,
          { ...sample, args: sample.args.slice(0, 1), partial: false },
          registry,
          kernel,
        );
        return fault && { message: fault.message.replace(action.ref, path) };
      }
      if (!action.definition.visitor) return faultOfSample(action, sample, registry, kernel);
      if (sample.args.length < 2)
        return { message: `${path} takes its arguments and then a function: (item, index) => { … }.` };
      return faultOfSample(action, { ...sample, args: sample.args.slice(0, -1) }, registry, kernel);
    },
  };
  return { surface, namespaces };
}

/** A provider that is itself named `fetch` takes the global's place. */
function actionBehindFetch(entries: ProviderEntry[]): RegisteredAction | undefined {
  return entries.some(({ root }) => root === "fetch") ? undefined : entries.find(({ fetch }) => fetch)?.fetch;
}

/** False if the root is only ever followed by other names, as `mcp.git` is in a program that uses `mcp.github`. */
function mayReach(code: string, { root, path }: ProviderEntry): boolean {
  const [, inner] = path.split(".");
  if (inner === undefined) return true;
  const uses = code.matchAll(/([\p{ID_Continue}$]+)(?=(?:\s*\??\.\s*([\p{ID_Continue}$]+))?)/gu);
  return [...uses].some(([, word, next = inner]) => word === root && next === inner);
}

function isProviderPrefix(path: string, entries: ProviderEntry[]): boolean {
  const prefix = `${path}.`;
  return entries.some((entry) => entry.path === path || entry.path.startsWith(prefix));
}

/** Declares every global, and below them the given providers. Actions whose names collide are left out. */
function declarationsOf(
  registry: Registry,
  entries: ProviderEntry[],
  declared: (entry: ProviderEntry) => RegisteredAction[],
): string {
  const roots = new Set<string>();
  for (const { root } of registry.entries) roots.add(root);
  const reachable = (entry: ProviderEntry): RegisteredAction[] =>
    declared(entry).filter(({ path }) => registry.only(path, true));
  return declareNamespaces([
    ...[...roots].map((root) => [root, []] as const),
    ...entries
      .filter((entry) => !registry.isHidden(entry))
      .map((entry) => [entry.path, reachable(entry).map((action) => action.declaration)] as const),
  ]);
}

/** The declarations of every action, for people and their editors. */
export async function allDeclarations(registry: Registry): Promise<string> {
  await Promise.all(registry.entries.map((entry) => entry.refresh()));
  const { entries } = registry;
  return (
    declarationsOf(registry, entries, (entry) => [...entry.byName.values()]) +
    declareShortNames(withShortNames(entries))
  );
}

function namespacesOf(entries: ProviderEntry[], words: Set<string>): Namespace[] {
  const namespaces = new Map<string, Namespace>();
  for (const { root, members, adapters, fetch } of entries) {
    const namespace = namespaces.get(root) ?? { name: root, members: "\n" };
    namespaces.set(root, namespace);
    if (fetch) namespace.fetchPath = fetch.path;
    if (!words.has(root)) continue;
    namespace.members += members;
    if (adapters) namespace.adapters = { ...namespace.adapters, ...adapters };
  }
  for (const { provider, path, byName } of entries) {
    const { mistakenRoot: root } = provider;
    const namespace = root !== undefined && words.has(root) && namespaces.get(root);
    if (!namespace) continue;
    const traps = [...byName.keys()].map((name) => [name, `${root}.${name} does not exist. Use ${path}.${name}(…).`]);
    namespace.traps = Object.fromEntries(traps);
  }
  return [...namespaces.values()];
}
