// Reads and parses the files of an `agents` folder, and caches each until it changes.
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { errorMessage, TRUST_ADVICE } from "../../../guest-types/errors.js";
import type { HostServices } from "../../../guest-types/host-services.js";
import { covers, fileResource, treeResource } from "../../../guest-types/resources.js";
import { stampOf } from "../../../platform/fs/file-version.js";
import { readSmallFile } from "../../../platform/fs/small-file.js";
import { AGENT_LIMITS } from "../model/limits.js";
import { CLAUDE_PROJECT_AGENTS, PROJECT_AGENTS, SHARED_PROMPT } from "../settings.js";
import { readChainFile } from "./chain-file.js";
import { blankDefinition, type Definition, wideningFields } from "./definition.js";
import type { DefinitionFolder } from "./folders.js";
import { decodeFile } from "./markdown.js";
import { readMarkdownAgent, splitAgentFile } from "./markdown-agent.js";
import { type RecipeAgent, readRecipeAgent } from "./recipe-agent.js";
import { YamlSource } from "./yaml-source.js";

export const CHAIN_FILE = /\.chain\.md$/i;
export const YAML_FILE = /\.ya?ml$/i;

/** For a YAML agent, `recipe` is set, and the definition is blank until its inheritance is resolved. */
export interface ParsedFile {
  definition: Definition;
  recipe?: RecipeAgent;
}

export function parseDefinition(blank: Definition, path: string, bytes: Buffer): ParsedFile {
  let definition = blank;
  try {
    const text = decodeFile(bytes, path);
    if (text.trim() === "") throw new Error(`${path}:1: it is empty.`);
    if (/^\s*```\w*\n(?:---|\w+:)/.test(text)) throw new Error(`${path}:1: take away the \`\`\` lines round it.`);
    const isYaml = YAML_FILE.test(path);
    const { head, body } = isYaml ? { head: text, body: "" } : splitAgentFile(path, text);
    const yaml = new YamlSource(path, head);
    definition = { ...blank, name: yaml.name || blank.name };
    if (isYaml) return { definition, recipe: readRecipeAgent(yaml) };
    if (definition.kind === "chain") return { definition: readChainFile(definition, yaml) };
    const agent = readMarkdownAgent(definition, yaml, body);
    return { definition: { ...agent, untrusted: wideningFields(agent.request, agent) } };
  } catch (error) {
    return { definition: { ...definition, error: errorMessage(error) } };
  }
}

export class FileCache {
  readonly #cache = new Map<string, { stamp: string; bytes: Buffer; parsed?: ParsedFile }>();

  constructor(private readonly host: HostServices) {}

  /** Whether a project's file is a symlink out of the project, which could send any of the user's files to a model. */
  linksOutside(folder: string, path: string): boolean {
    const { workspace } = this.host.home;
    if (![PROJECT_AGENTS, CLAUDE_PROJECT_AGENTS].some((own) => folder === join(workspace, own))) return false;
    return !covers(treeResource(workspace), fileResource(realpathSync.native(path)));
  }

  definition(source: DefinitionFolder, name: string): ParsedFile {
    const path = join(source.folder, name);
    const stem = basename(name).replace(/(?:\.chain)?\.\w+$/i, "");
    const blank = blankDefinition({ ...source, path, name: stem, kind: CHAIN_FILE.test(name) ? "chain" : "agent" });
    try {
      const file = this.#load(source, path);
      if (!file) throw new Error(`${path}:1: it is a link that leads nowhere.`);
      file.parsed ??= parseDefinition(blank, path, file.bytes);
      const { definition } = file.parsed;
      const isTrusted = definition.untrusted.length > 0 && this.#isTrusted(source, path, file.bytes);
      return isTrusted ? { definition: { ...definition, untrusted: [] } } : file.parsed;
    } catch (error) {
      return { definition: { ...blank, error: errorMessage(error) } };
    }
  }

  sharedPrompt(source: DefinitionFolder): string | undefined {
    const path = join(dirname(source.folder), SHARED_PROMPT);
    const file = this.#load(source, path);
    return (file && decodeFile(file.bytes, path).trim()) || undefined;
  }

  /** Whether a cached file is trusted, and so may set fields that widen a child's permissions. */
  trusts({ scope, path = "" }: Definition): boolean {
    const file = this.#cache.get(path);
    return file !== undefined && this.#isTrusted({ scope }, path, file.bytes);
  }

  #isTrusted({ scope }: Pick<Definition, "scope">, path: string, bytes: Buffer): boolean {
    if (scope !== "project") return true;
    return this.host.isTrusted(relative(this.host.home.workspace, path).replaceAll(sep, "/"), bytes);
  }

  #load(source: DefinitionFolder, path: string) {
    const stamp = existsSync(path) ? stampOf(statSync(path)) : "";
    let file = this.#cache.get(path);
    if (file?.stamp !== stamp) {
      const bytes = readSmallFile(path, AGENT_LIMITS.fileBytes);
      if (!bytes) return undefined;
      file = { stamp, bytes };
      this.#cache.set(path, file);
    }
    if (this.linksOutside(source.folder, path) && !this.#isTrusted(source, path, file.bytes))
      throw new Error(`${path}:1: it links out of the project. ${TRUST_ADVICE}`);
    return file;
  }
}
