import { join } from "node:path";
import { errorMessage, FabricError, TRUST_ADVICE } from "../../guest-types/errors.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { absolutePath } from "../../platform/fs/paths.js";
import { settingsError } from "../../providers/mcp/settings.js";
import { Home } from "./home.js";
import { checkedLayer, defaultConfig, overlay, parseJsonFile, readIfPresent } from "./layers.js";
import { narrowingPart, restrictedBy } from "./narrowing.js";
import { PROJECT_CONFIG, projectFolders } from "./project-folders.js";
import { rulesOfProject, type SavedRule } from "./saved-rules.js";
import type { Config, ConfigLayer } from "./schema.js";
import { faultOfRecord, isTrusted } from "./trust.js";

export type Approvals = NonNullable<ConfigLayer["approvals"]>;

/** One layer's approvals. They are kept apart, because merged rules could lift one another. */
export interface ApprovalLayer {
  /** A file's path, or a phrase such as "the options". */
  source: string;
  /** The part that takes effect. */
  approvals: Approvals;
  /** Every ref pattern as written, ignored ones included. */
  patterns: string[];
  /** Any trusted layer may replace `defaults`. An `untrusted` layer can only make a mode stricter. */
  kind: "defaults" | "trusted" | "untrusted";
}

export interface LoadedConfig {
  config: Config;
  /** The layers' approvals, lowest first. */
  approvalLayers: ApprovalLayer[];
  /** The rules that the user saved for this project. */
  savedRules: SavedRule[];
  /** The paths at which a config file would be read, whether or not one exists. */
  files: string[];
  /** The files that any layer's `temporal` names. */
  credentialFiles: string[];
  /** The folder of each MCP server that a project's config defines, by the server's name. */
  serverFolders: Map<string, string>;
  /** The keys of the settings that apply only once their project is trusted. */
  untrusted: string[];
  /** Messages for the user, not the model. */
  notices: string[];
}

export interface GivenLayers {
  defaults?: ConfigLayer;
  config?: ConfigLayer;
  submitter?: { settings: ConfigLayer };
}

/** The keys for which a layer has a looser mode than a `deny` that a lower layer set under the same key. */
function blockedKeys({ refs = {}, ...modes }: Approvals, below: ApprovalLayer[]): string[] {
  const binding = below.filter(({ kind }) => kind !== "defaults").map(({ approvals }) => approvals);
  const blocked = (table: object, tablesBelow: unknown[]): string[] =>
    Object.entries(table).flatMap(([key, mode]) =>
      mode !== "deny" && tablesBelow.some((lower) => Object(lower)[key] === "deny") ? key : [],
    );
  const refsBelow = binding.map((approvals) => approvals.refs);
  const patterns = blocked(refs, refsBelow);
  return [...blocked(modes, binding), ...patterns.map((pattern) => `refs[${JSON.stringify(pattern)}]`)];
}

function addLayer(loaded: LoadedConfig, layer: ConfigLayer, approvalLayer: ApprovalLayer): void {
  const approvals: Record<string, unknown> = { ...layer.approvals };
  for (const key of blockedKeys(approvalLayer.approvals, loaded.approvalLayers)) {
    if (Object.hasOwn(approvals, key)) approvals[key] = "deny";
  }
  loaded.config = overlay(loaded.config, { ...layer, approvals });
  loaded.approvalLayers.push(approvalLayer);
}

/** A layer's component replaces a lower one with the same id. Its module's path starts from `cwd`. */
function withComponents(layer: ConfigLayer, below: Config, source: string, cwd: string): ConfigLayer {
  const { components = [] } = layer;
  const own = new Map<string, Config["components"][number]>();
  for (const { id, component, ...rest } of components) {
    if (own.has(id))
      throw new FabricError("invalid_config", `Invalid config in ${source}: two components are "${id}".`);
    own.set(id, { id, component: absolutePath(component, { cwd }), ...rest });
  }
  return { ...layer, components: [...below.components.filter(({ id }) => !own.has(id)), ...own.values()] };
}

function addTrusted(loaded: LoadedConfig, source: string, layer: ConfigLayer, kind: ApprovalLayer["kind"]): void {
  const { approvals = {} } = layer;
  const blocked = blockedKeys(approvals, loaded.approvalLayers).map((key) => `approvals.${key}`);
  if (blocked.length > 0)
    loaded.notices.push(`These settings in ${source} cannot lift another layer's "deny": ${blocked.join(", ")}.`);
  addLayer(loaded, layer, { source, approvals, patterns: Object.keys(approvals.refs ?? {}), kind });
}

function addUntrusted(loaded: LoadedConfig, source: string, given: ConfigLayer, mayBeTrusted: boolean): void {
  const { layer, approvals, ignored } = narrowingPart(given, loaded.config);
  if (mayBeTrusted && ignored.length > 0) {
    const blocked = blockedKeys(given.approvals ?? {}, loaded.approvalLayers).map((key) => `approvals.${key}`);
    loaded.untrusted.push(...ignored.filter((key) => !blocked.includes(key)));
    loaded.notices.push(
      `${source} is not trusted, so these settings are ignored: ${ignored.join(", ")}. ${TRUST_ADVICE}`,
    );
  }
  addLayer(loaded, layer, { source, approvals, patterns: Object.keys(given.approvals?.refs ?? {}), kind: "untrusted" });
}

/** A project's relative paths start from its own folder, whichever subfolder is the workspace. */
function withAbsoluteRecipes(layer: ConfigLayer, cwd: string): ConfigLayer {
  const recipes = layer.agents?.recipes?.map((recipe) => absolutePath(recipe, { cwd }));
  return recipes ? { ...layer, agents: { ...layer.agents, recipes } } : layer;
}

/** Makes the paths in `temporal` absolute, and notes them as credentials. */
function withCredentialFiles(layer: ConfigLayer, cwd: string, { credentialFiles }: LoadedConfig): ConfigLayer {
  const resolved = (section: object): object => {
    const entries = Object.entries(section).map(([key, value]) => {
      if (isRecord(value)) return [key, resolved(value)];
      if (!key.endsWith("File") || value === undefined) return [key, value];
      credentialFiles.push(absolutePath(value, { cwd }));
      return [key, credentialFiles.at(-1)];
    });
    return Object.fromEntries(entries);
  };
  return layer.temporal ? { ...layer, temporal: resolved(layer.temporal) } : layer;
}

/** Merges the layers, lowest first: the defaults, the host's defaults, the user's file, the project's files, the options. */
export function loadConfig(home: Home, given: GivenLayers, read = readIfPresent): LoadedConfig {
  const config = defaultConfig();
  const loaded: LoadedConfig = {
    config,
    approvalLayers: [{ source: "the defaults", approvals: { ...config.approvals }, patterns: [], kind: "defaults" }],
    savedRules: [],
    files: [],
    credentialFiles: [],
    serverFolders: new Map(),
    untrusted: [],
    notices: [],
  };
  const readLayer = (file: string): { layer: ConfigLayer; bytes: Buffer } | undefined => {
    if (loaded.files.includes(file)) return undefined;
    loaded.files.push(file);
    const bytes = read(file);
    return bytes && { bytes, layer: checkedLayer(parseJsonFile(bytes, file), file) };
  };

  const add = (source: string, layer: ConfigLayer, folder: string, kind: ApprovalLayer["kind"] = "trusted"): void =>
    addTrusted(
      loaded,
      source,
      withComponents(withCredentialFiles(layer, folder, loaded), loaded.config, source, folder),
      kind,
    );

  if (given.defaults) add("the defaults", checkedLayer(given.defaults, "the defaults"), home.workspace, "defaults");
  const userFile = join(home.path, "config.json");
  const user = readLayer(userFile);
  if (user) add(userFile, user.layer, home.path);
  for (const { path, mayWiden } of projectFolders(home.workspace)) {
    const file = join(path, PROJECT_CONFIG);
    const project = readLayer(file);
    if (!project) continue;
    const { temporal, ...layer } = project.layer;
    if (temporal) loaded.notices.push(`temporal in ${file} is ignored: no project may set it. Put it in ${userFile}.`);
    const owner = new Home({ home: home.path, cwd: path });
    if (mayWiden && isTrusted(owner, PROJECT_CONFIG, project.bytes, read)) {
      add(file, withAbsoluteRecipes(layer, path), path);
      for (const name of Object.keys(layer.mcp?.servers ?? {})) loaded.serverFolders.set(name, path);
    } else {
      addUntrusted(loaded, file, layer, mayWiden);
      const fault = faultOfRecord(owner);
      if (fault) loaded.notices.push(`${fault} Remove it.`);
    }
  }
  if (given.config) add("the options", checkedLayer(given.config, "the options"), home.workspace);
  for (const name of Object.keys(given.config?.mcp?.servers ?? {})) loaded.serverFolders.delete(name);
  if (given.submitter) loaded.config = restrictedBy(loaded.config, given.submitter.settings);
  try {
    loaded.savedRules = rulesOfProject(home, read);
  } catch (error) {
    loaded.notices.push(`No saved rule applies: ${errorMessage(error)}`);
  }

  for (const [name, settings] of Object.entries(loaded.config.mcp.servers)) {
    const fault = settingsError(settings);
    if (fault) throw new FabricError("invalid_config", `Invalid config: mcp.servers.${name} ${fault}.`);
  }
  return loaded;
}
