// What one program can see of the registry. Only what its text names is declared, so that thousands of other
// actions cost it nothing, and a slow provider holds up only the programs that use it.

import { propertyPath } from "../../guest-types/declarations/property-name.js";
import type { Surface } from "../../guest-types/declarations/sample.js";
import type { Namespace } from "../../kernel/protocol.js";
import { declareNamespaces } from "../../platform/declarations/declarations.js";
import type { ProviderEntry } from "../registry/provider-entry.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { Registry } from "../registry/registry.js";
import { faultOfSample } from "./sample-check.js";

export async function surfaceFor(
  code: string,
  registry: Registry,
  native: boolean,
): Promise<{ surface: Surface; namespaces: Namespace[] }> {
  const words = new Set(code.match(/[\p{ID_Continue}$]+/gu));
  const { entries: shelves } = registry;
  const isNamed = ({ path, provider }: ProviderEntry): boolean =>
    path.split(".").every((word, index) => {
      const name = provider.name.split(".")[index] as string;
      return words.has(word) || (name !== word && code.includes(name));
    });
  const lazy = shelves.filter(
    (shelf) => shelf.lazy && words.has(shelf.root) && isNamed(shelf) && mayReach(code, shelf),
  );
  if (lazy.length > 0) await Promise.all(lazy.map((shelf) => shelf.refresh()));

  const named = shelves.filter(({ segments }) => segments.length === 1 || segments.every((word) => words.has(word)));
  const declared = (shelf: ProviderEntry): RegisteredAction[] =>
    words.has(shelf.root) ? [...words].flatMap((word) => shelf.byProperty.get(word) ?? []) : [];
  const entryAt = (path: string): RegisteredAction | undefined => registry.only(path, true);
  const namespaces = namespacesOf(shelves, words);
  const surface: Surface = {
    native,
    declarations: declarationsOf(registry, named, declared),
    roots: namespaces.map(({ name }) => name),
    isAction: (path) => entryAt(path) !== undefined,
    isFullyTyped(path) {
      const entry = entryAt(path);
      return entry?.path === path && entry.declaration.isFullyTyped;
    },
    givesLines: (path) => Object(entryAt(path)?.definition.output)["x-lines"] === true,
    hasView: (path) => entryAt(path)?.definition.view !== undefined,
    isNamespace: (path) => leadsToShelf(propertyPath(path), shelves),
    explainUnknown: (path) => registry.explainUnknown(path),
    pathOfBareName: (name) => registry.actionNamed(name)?.path,
    faultOfCall(path, sample) {
      const entry = entryAt(path) as RegisteredAction;
      if (!entry.definition.visitor) return faultOfSample(entry, sample, registry);
      if (sample.args.length < 2)
        return { message: `${path} takes its arguments and then a function: (item, index) => { … }.` };
      return faultOfSample(entry, { ...sample, args: sample.args.slice(0, -1) }, registry);
    },
  };
  return { surface, namespaces };
}

/** False if the root is only ever followed by other names, as `mcp.git` is in a program that uses `mcp.github`. */
function mayReach(code: string, { root, path }: ProviderEntry): boolean {
  const [, inner] = path.split(".");
  if (inner === undefined) return true;
  const uses = code.matchAll(/([\p{ID_Continue}$]+)(?=(?:\s*\??\.\s*([\p{ID_Continue}$]+))?)/gu);
  return [...uses].some(([, word, next = inner]) => word === root && next === inner);
}

function leadsToShelf(path: string, shelves: ProviderEntry[]): boolean {
  const prefix = `${path}.`;
  return shelves.some((shelf) => shelf.path === path || shelf.path.startsWith(prefix));
}

/** Every global is declared, and below them these shelves, less what collides. */
function declarationsOf(
  registry: Registry,
  shelves: ProviderEntry[],
  declared: (shelf: ProviderEntry) => RegisteredAction[],
): string {
  const roots = new Set<string>();
  for (const { root } of registry.entries) roots.add(root);
  const reachable = (shelf: ProviderEntry): RegisteredAction[] =>
    declared(shelf).filter(({ path }) => registry.only(path, true));
  return declareNamespaces([
    ...[...roots].map((root) => [root, []] as const),
    ...shelves
      .filter((shelf) => !registry.isHidden(shelf))
      .map((shelf) => [shelf.path, reachable(shelf).map((entry) => entry.declaration)] as const),
  ]);
}

/** The declarations of every action, for people and their editors. */
export async function allDeclarations(registry: Registry): Promise<string> {
  await Promise.all(registry.entries.map((shelf) => shelf.refresh()));
  return declarationsOf(registry, registry.entries, (shelf) => [...shelf.byName.values()]);
}

function namespacesOf(entries: ProviderEntry[], words: Set<string>): Namespace[] {
  const namespaces = new Map<string, Namespace>();
  for (const { root, members, loops } of entries) {
    const namespace = namespaces.get(root) ?? { name: root, members: "\n" };
    namespaces.set(root, namespace);
    if (!words.has(root)) continue;
    namespace.members += members;
    if (loops) namespace.loops = { ...namespace.loops, ...loops };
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
