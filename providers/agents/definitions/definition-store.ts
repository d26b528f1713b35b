// Every definition as it is now: those of this session, then of recipes, the project and the user.

import { existsSync } from "node:fs";
import { setImmediate as nextTick } from "node:timers/promises";
import { errorMessage } from "../../../guest-types/errors.js";
import { suggestName } from "../../../guest-types/nearest-name.js";
import { yieldIfBusy } from "../../../platform/scheduler/time-slices.js";
import type { AgentDependencies } from "../dependencies.js";
import type { Traits } from "../model/definitions.js";
import { AGENT_LIMITS } from "../model/limits.js";
import { definitionFiles } from "../settings.js";
import { blankDefinition, type Definition, wideningFields, withTraits } from "./definition.js";
import { CHAIN_FILE, Files, type Reading, YAML_FILE } from "./file-cache.js";
import { type Source, sourcesOf } from "./folders.js";
import { inherit } from "./inheritance.js";
import { lookUp, namesakes } from "./look-up.js";
import type { RecipeAgent } from "./recipe-agent.js";

/** `reach` holds the agents of its own folder and of those below it, by name. */
function lineOf(first: RecipeAgent, reach: Map<string, Reading>): RecipeAgent[] {
  const line = [first];
  for (let { from, sheet } = first; from !== undefined; { from, sheet } = line.at(-1) as RecipeAgent) {
    const parent = reach.get(from);
    const fault = (complaint: string): Error =>
      first.sheet.fault(["from"], sheet === first.sheet ? complaint : `leads to ${sheet.path}, which ${complaint}`);
    if (!parent) {
      const names = [...reach.values()].flatMap(({ recipe }) => (recipe && recipe !== first ? recipe.name : []));
      throw fault(
        `names "${from}", and there is no such agent. ${suggestName(from, names, "There are")}`.replace(/[.? ]+$/, ""),
      );
    }
    if (parent.definition.error) throw fault(`names "${from}", whose file is broken: ${parent.definition.path}`);
    if (!parent.recipe) throw fault(`names "${from}", which is no YAML agent`);
    if (line.includes(parent.recipe))
      throw first.sheet.fault(["from"], `makes a cycle: ${[...line.map(({ name }) => name), from].join(" → ")}`);
    if (line.length > AGENT_LIMITS.inheritanceDepth)
      throw first.sheet.fault(["from"], `leads through more than ${AGENT_LIMITS.inheritanceDepth} agents`);
    line.push(parent.recipe);
  }
  return line;
}

function withReferencesChecked(definition: Definition, all: Definition[]): Definition {
  const { name, kind, scope, path, folder, uses, error } = definition;
  const twin = namesakes(all, name, kind).find((other) => other.scope === scope && other.folder === folder);
  if (error !== undefined) return definition;
  if (twin && twin.path !== path)
    return { ...definition, error: `${path}:1: name "${name}" is taken by ${twin.path}.` };
  const missing = uses.find((used) => !lookUp(all, used.name, "agent"));
  return missing
    ? { ...definition, error: `${missing.place} names "${missing.name}", and there is no such agent.` }
    : definition;
}

export class DefinitionStore {
  /** What agents.define has set, on top of any file of that name. */
  readonly session = new Map<string, Traits>();
  readonly files: Files;
  #coming: Promise<Definition[]> | undefined;

  constructor(private readonly services: AgentDependencies) {
    this.files = new Files(services);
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
      const reach = new Map(
        below.toReversed().flatMap((one) => (one.definition.kind === "agent" ? [[one.definition.name, one]] : [])),
      );
      for (const reading of readings) {
        resolved.push(this.#resolve(reading, source, reach));
        await yieldIfBusy();
      }
      saved.unshift(...resolved);
    }
    const defined = [...this.session].map(([name, traits]) => {
      // It keeps the error of a broken file, without whose limits the agent must not run.
      const base = lookUp(saved, name, "agent");
      return withTraits(blankDefinition({ ...base, name, scope: "session" }), traits);
    });
    const all = [...defined, ...saved];
    return all.map((definition) => withReferencesChecked(definition, all));
  }

  async #read(source: Source): Promise<Reading[]> {
    const { scope, folder } = source;
    const readings: Reading[] = [];
    try {
      if (scope === "recipe" && !existsSync(folder)) throw new Error("there is no such folder");
      const names = definitionFiles(folder);
      if (names.length > AGENT_LIMITS.filesInFolder)
        throw new Error(`it has over ${AGENT_LIMITS.filesInFolder.toLocaleString("en")} definitions`);
      for (const name of names) {
        if (scope === "recipe" && !YAML_FILE.test(name) && !CHAIN_FILE.test(name)) continue;
        readings.push(this.files.definition(source, name));
        await yieldIfBusy();
      }
    } catch (cause) {
      const error = `${folder} cannot be read: ${errorMessage(cause)}.`;
      readings.push({ definition: blankDefinition({ ...source, name: folder, path: folder, error }) });
    }
    return readings;
  }

  #resolve({ definition, recipe }: Reading, source: Source, reach: Map<string, Reading>): Definition {
    if (!recipe) return definition;
    try {
      const line = lineOf(recipe, reach);
      const whole = inherit(definition, line, this.files.sharedPrompt(source));
      const widening = wideningFields(whole.request, whole);
      const files = [definition, ...line.slice(1).map(({ name }) => (reach.get(name) as Reading).definition)];
      return widening.length === 0 || files.every((file) => this.files.trusts(file))
        ? whole
        : { ...whole, untrusted: widening };
    } catch (error) {
      return { ...definition, error: errorMessage(error) };
    }
  }
}
