// Finds definitions by name.

import { FabricError } from "../../../guest-types/errors.js";
import { clip } from "../../../platform/values/clip.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import type { Definition } from "./definition.js";

type Kind = Definition["kind"];

const indexes = new WeakMap<Definition[], Map<string, Definition[]>>();

/** Gives the definitions of a name, highest priority first. `all` is indexed once, so it must not change. */
export function definitionsNamed(all: Definition[], name: string, kind: Kind): Definition[] {
  let index = indexes.get(all);
  if (!index) {
    index = new Map();
    for (const definition of all) {
      const key = `${definition.kind} ${definition.name}`;
      index.set(key, [...(index.get(key) ?? []), definition]);
    }
    indexes.set(all, index);
  }
  return index.get(`${kind} ${name}`) ?? [];
}

/** A broken file is found too, so that another definition of that name never runs in its place. */
export function lookUp(all: Definition[], name: string, kind: Kind, folder?: string): Definition | undefined {
  const named = definitionsNamed(all, name, kind);
  return named.find((definition) => folder !== undefined && definition.folder === folder) ?? named[0];
}

/** Throws unless a usable definition has that name. `folder` is searched first. */
export function requireDefinition(all: Definition[], name: string, kind: Kind, folder?: string): Definition {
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

/** Gives the definitions that nothing shadows, and every broken file. */
export function visibleDefinitions(all: Definition[]): Definition[] {
  return all
    .filter((one) => one.error !== undefined || lookUp(all, one.name, one.kind) === one)
    .sort((a, b) => a.kind.localeCompare(b.kind) || a.name.localeCompare(b.name));
}
