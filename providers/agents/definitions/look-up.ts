// Finds a definition among all of them.
import { clip } from "../../../guest-types/clip.js";
import { FabricError } from "../../../guest-types/errors.js";
import { listNames } from "../../../guest-types/nearest-name.js";
import type { Definition } from "./definition.js";

const indexes = new WeakMap<Definition[], Map<string, Definition[]>>();

/** The one that wins comes first. `all` must not change afterwards. */
export function definitionsNamed(all: Definition[], name: string, kind: Definition["kind"]): Definition[] {
  let index = indexes.get(all);
  if (!index) {
    index = new Map();
    for (const one of all) index.set(`${one.kind} ${one.name}`, [...(index.get(`${one.kind} ${one.name}`) ?? []), one]);
    indexes.set(all, index);
  }
  return index.get(`${kind} ${name}`) ?? [];
}

/** A broken file holds its name too, so that another of that name is never run in its place. */
export function lookUp(
  all: Definition[],
  name: string,
  kind: Definition["kind"],
  folder?: string,
): Definition | undefined {
  const named = definitionsNamed(all, name, kind);
  return named.find((definition) => folder !== undefined && definition.folder === folder) ?? named[0];
}

/** `folder` is searched first. */
export function requireDefinition(
  all: Definition[],
  name: string,
  kind: Definition["kind"],
  folder?: string,
): Definition {
  const found = lookUp(all, name, kind, folder);
  if (found?.error !== undefined)
    throw new FabricError("invalid_definition", `The ${kind} "${name}" cannot be used: ${found.error}`);
  if (found) return found;
  const names = [...new Set(all.flatMap((one) => (one.kind === kind && one.error === undefined ? one.name : [])))];
  const broken = all.find(({ error }) => error !== undefined);
  throw new FabricError("unknown_agent", `No ${kind} is named ${JSON.stringify(clip(name, 100))}.`, {
    hint:
      (names.length > 0 ? `The ${kind}s are ${listNames(names, 50)}.` : `There are no ${kind}s.`) +
      (broken ? ` A file is broken: ${broken.error}` : ""),
  });
}

/** Those in force, and every broken file. */
export function visibleDefinitions(all: Definition[]): Definition[] {
  return all
    .filter((one) => one.error !== undefined || lookUp(all, one.name, one.kind) === one)
    .sort((a, b) => a.kind.localeCompare(b.kind) || a.name.localeCompare(b.name));
}
