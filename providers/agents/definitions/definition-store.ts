// Collects the current definitions: the session's, then those of recipes, the project and the user.
import { existsSync } from "node:fs";
import { setImmediate as nextTick } from "node:timers/promises";
import { errorMessage } from "../../../guest-types/errors.js";
import { yieldIfBusy } from "../../../platform/scheduler/time-slices.js";
import { suggestName } from "../../../platform/values/nearest-name.js";
import type { AgentDependencies } from "../dependencies.js";
import type { AgentAttributes } from "../model/definitions.js";
import { AGENT_LIMITS } from "../model/limits.js";
import { definitionFiles } from "../settings.js";
import { blankDefinition, type Definition, wideningFields, withAttributes } from "./definition.js";
import { CHAIN_FILE, FileCache, type ParsedFile, YAML_FILE } from "./file-cache.js";
import { type DefinitionFolder, definitionFolders } from "./folders.js";
import { inherit } from "./inheritance.js";
import { definitionsNamed, lookUp } from "./look-up.js";
import type { RecipeAgent } from "./recipe-agent.js";

/** Follows `from` to its end. `visible` has the agents of the same and of lower-priority folders, by name. */
function inheritanceChain(first: RecipeAgent, visible: Map<string, ParsedFile>): RecipeAgent[] {
  const chain = [first];
  for (let { from, yaml } = first; from !== undefined; { from, yaml } = chain.at(-1) as RecipeAgent) {
    const parent = visible.get(from);
    const fromError = (problem: string): Error =>
      first.yaml.errorAt(["from"], yaml === first.yaml ? problem : `leads to ${yaml.path}, which ${problem}`);
    if (!parent) {
      const names = [...visible.values()].flatMap(({ recipe }) => (recipe && recipe !== first ? recipe.name : []));
      const problem = `names "${from}", and there is no such agent. ${suggestName(from, names, "There are")}`;
      throw fromError(problem.replace(/[.? ]+$/, ""));
    }
    if (parent.definition.error) throw fromError(`names "${from}", whose file is broken: ${parent.definition.path}`);
    if (!parent.recipe) throw fromError(`names "${from}", which is no YAML agent`);
    if (chain.includes(parent.recipe))
      throw first.yaml.errorAt(["from"], `makes a cycle: ${[...chain.map(({ name }) => name), from].join(" → ")}`);
    if (chain.length > AGENT_LIMITS.inheritanceDepth)
      throw first.yaml.errorAt(["from"], `leads through more than ${AGENT_LIMITS.inheritanceDepth} agents`);
    chain.push(parent.recipe);
  }
  return chain;
}

function withReferencesChecked(definition: Definition, all: Definition[]): Definition {
  const { name, kind, scope, path, folder, uses, error } = definition;
  if (error !== undefined) return definition;
  const duplicate = definitionsNamed(all, name, kind).find((other) => other.scope === scope && other.folder === folder);
  if (duplicate && duplicate.path !== path)
    return { ...definition, error: `${path}:1: name "${name}" is taken by ${duplicate.path}.` };
  const missing = uses.find((used) => !lookUp(all, used.name, "agent"));
  if (!missing) return definition;
  return { ...definition, error: `${missing.location} names "${missing.name}", and there is no such agent.` };
}

export class DefinitionStore {
  /** The attributes that agents.define has set for this session. They override a file of the same name. */
  readonly session = new Map<string, AgentAttributes>();
  readonly files: FileCache;
  #nextScan: Promise<Definition[]> | undefined;

  constructor(private readonly services: AgentDependencies) {
    this.files = new FileCache(services);
  }

  /** Gives the definitions, highest priority first. Callers in the same tick share one scan of the folders. */
  all(): Promise<Definition[]> {
    this.#nextScan ??= nextTick().then(() => {
      this.#nextScan = undefined;
      return this.#scan();
    });
    return this.#nextScan;
  }

  async #scan(): Promise<Definition[]> {
    const saved: Definition[] = [];
    let inheritable: ParsedFile[] = [];
    for (const source of definitionFolders(this.services).reverse()) {
      const parsedFiles = await this.#read(source);
      // A recipe inherits only from its own folder.
      inheritable = source.scope === "recipe" ? parsedFiles : [...parsedFiles, ...inheritable];
      const resolved: Definition[] = [];
      const agents = inheritable.filter(({ definition }) => definition.kind === "agent");
      const visible = new Map(agents.reverse().map((file) => [file.definition.name, file]));
      for (const parsed of parsedFiles) {
        resolved.push(this.#resolve(parsed, source, visible));
        await yieldIfBusy();
      }
      saved.unshift(...resolved);
    }
    const defined = [...this.session].map(([name, attributes]) => {
      // A broken file's error is kept, since the agent must not run without that file's restrictions.
      const base = lookUp(saved, name, "agent");
      return withAttributes(blankDefinition({ ...base, name, scope: "session" }), attributes);
    });
    const all = [...defined, ...saved];
    return all.map((definition) => withReferencesChecked(definition, all));
  }

  async #read(source: DefinitionFolder): Promise<ParsedFile[]> {
    const { scope, folder, isClaude } = source;
    const parsedFiles: ParsedFile[] = [];
    try {
      if (scope === "recipe" && !existsSync(folder)) throw new Error("there is no such folder");
      const names = definitionFiles(folder, isClaude);
      if (names.length > AGENT_LIMITS.filesInFolder)
        throw new Error(`it has over ${AGENT_LIMITS.filesInFolder.toLocaleString("en")} definitions`);
      for (const name of names) {
        if (scope === "recipe" && !YAML_FILE.test(name) && !CHAIN_FILE.test(name)) continue;
        parsedFiles.push(this.files.definition(source, name));
        await yieldIfBusy();
      }
    } catch (cause) {
      const error = `${folder} cannot be read: ${errorMessage(cause)}.`;
      parsedFiles.push({ definition: blankDefinition({ ...source, name: folder, path: folder, error }) });
    }
    return parsedFiles;
  }

  #resolve({ definition, recipe }: ParsedFile, source: DefinitionFolder, visible: Map<string, ParsedFile>): Definition {
    if (!recipe) return definition;
    try {
      const chain = inheritanceChain(recipe, visible);
      const inherited = inherit(definition, chain, this.files.sharedPrompt(source));
      const widening = wideningFields(inherited.request, inherited);
      const files = [definition, ...chain.slice(1).map(({ name }) => (visible.get(name) as ParsedFile).definition)];
      const isAllowed = widening.length === 0 || files.every((file) => this.files.trusts(file));
      return isAllowed ? inherited : { ...inherited, untrusted: widening };
    } catch (error) {
      return { ...definition, error: errorMessage(error) };
    }
  }
}
