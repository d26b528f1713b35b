// Every definition as it is now: those of this session, then of recipes, the project and the user.
import { existsSync } from "node:fs";
import { setImmediate as nextTick } from "node:timers/promises";
import { clip } from "../../../guest-types/clip.js";
import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import { listNames, suggestName } from "../../../guest-types/nearest-name.js";
import type { Traits } from "../../../providers/agents/named.js";
import { definitionFiles } from "../../config/trust.js";
import type { AgentServices } from "../wiring.js";
import { blankDefinition, type Definition, withTraits } from "./definition.js";
import { CHAIN_FILE, Files, type Reading, YAML_FILE } from "./files.js";
import { type Source, sourcesOf } from "./folders.js";
import { inherit } from "./inheritance.js";
import type { RecipeAgent } from "./recipe-agent.js";

const SLICE_MS = 10;

/** A broken file holds its name too, so that another of that name is never run in its place. */
export function lookUp(
  all: Definition[],
  name: string,
  kind: Definition["kind"],
  folder?: string,
): Definition | undefined {
  const named = all.filter((definition) => definition.name === name && definition.kind === kind);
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

/** `reach` holds the files of the agent's own folder, and then of those below it. */
function lineOf(first: RecipeAgent, reach: Reading[]): RecipeAgent[] {
  const line = [first];
  for (let { from, sheet } = first; from !== undefined; { from, sheet } = line.at(-1) as RecipeAgent) {
    const parent = reach.find(({ definition: { name, kind } }) => name === from && kind === "agent");
    const fault = (complaint: string): Error =>
      first.sheet.fault(["from"], sheet === first.sheet ? complaint : `leads to ${sheet.path}, which ${complaint}`);
    if (!parent) {
      const names = reach.flatMap(({ recipe }) => (recipe && recipe !== first ? recipe.name : []));
      throw fault(
        `names "${from}", and there is no such agent. ${suggestName(from, names, "There are")}`.replace(/[.? ]+$/, ""),
      );
    }
    if (parent.definition.error) throw fault(`names "${from}", whose file is broken: ${parent.definition.path}`);
    if (!parent.recipe) throw fault(`names "${from}", which is no YAML agent`);
    if (line.includes(parent.recipe))
      throw first.sheet.fault(["from"], `makes a cycle: ${[...line.map(({ name }) => name), from].join(" → ")}`);
    line.push(parent.recipe);
  }
  return line;
}

function withReferencesChecked(definition: Definition, all: Definition[]): Definition {
  const { name, kind, scope, path, folder, uses, error } = definition;
  const twin = all.find(
    (other) => other.name === name && other.kind === kind && other.scope === scope && other.folder === folder,
  );
  if (error !== undefined) return definition;
  if (twin && twin.path !== path)
    return { ...definition, error: `${path}:1: name "${name}" is taken by ${twin.path}.` };
  const missing = uses.find((used) => !lookUp(all, used.name, "agent"));
  return missing
    ? { ...definition, error: `${missing.place} names "${missing.name}", and there is no such agent.` }
    : definition;
}

export class Library {
  /** What agents.define has set, on top of any file of that name. */
  readonly session = new Map<string, Traits>();
  readonly files: Files;
  #coming: Promise<Definition[]> | undefined;

  constructor(private readonly services: AgentServices) {
    this.files = new Files(services.home);
  }

  /** Those that win come first. All who ask before a reading has started share it. */
  all(): Promise<Definition[]> {
    this.#coming ??= nextTick().then(() => {
      this.#coming = undefined;
      return this.#gather();
    });
    return this.#coming;
  }

  async #gather(): Promise<Definition[]> {
    const saved: Definition[] = [];
    let below: Reading[] = [];
    for (const source of sourcesOf(this.services).reverse()) {
      const readings = await this.#read(source);
      below = source.scope === "recipe" ? readings : [...readings, ...below];
      const resolved: Definition[] = [];
      for (const reading of readings) resolved.push(await this.#resolve(reading, source, below));
      saved.unshift(...resolved);
    }
    const defined = [...this.session].map(([name, traits]) => {
      const base = lookUp(saved, name, "agent");
      const usable = base && base.error === undefined ? base : blankDefinition({ name, scope: "session" });
      return withTraits({ ...usable, scope: "session" }, traits);
    });
    const all = [...defined, ...saved];
    return all.map((definition) => withReferencesChecked(definition, all));
  }

  async #read(source: Source): Promise<Reading[]> {
    const { scope, folder } = source;
    const readings: Reading[] = [];
    try {
      if (scope === "recipe" && !existsSync(folder)) throw new Error("there is no such folder");
      let since = performance.now();
      for (const name of definitionFiles(folder)) {
        if (scope === "recipe" && !YAML_FILE.test(name) && !CHAIN_FILE.test(name)) continue;
        readings.push(await this.files.definition(source, name));
        if (performance.now() - since > SLICE_MS) since = await nextTick().then(() => performance.now());
      }
    } catch (cause) {
      const error = `${folder} cannot be read: ${errorMessage(cause)}.`;
      readings.push({ definition: blankDefinition({ ...source, name: folder, path: folder, error }) });
    }
    return readings;
  }

  async #resolve({ definition, recipe }: Reading, source: Source, reach: Reading[]): Promise<Definition> {
    try {
      return recipe ? inherit(definition, lineOf(recipe, reach), await this.files.sharedPrompt(source)) : definition;
    } catch (error) {
      return { ...definition, error: errorMessage(error) };
    }
  }
}
