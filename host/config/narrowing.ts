import { isDeepStrictEqual } from "node:util";
import { propertiesOf, type SchemaObject } from "../../guest-types/json-schema.js";
import { isSection, overlay } from "./layers.js";
import { type Config, type ConfigLayer, ConfigSchema, MODES, type Mode } from "./schema.js";

type Tree = Record<string, unknown>;

interface Narrowed {
  layer: ConfigLayer;
  /** The project's rules but for `allow`. One that equals the user's mode is kept, since it outranks the user's patterns. */
  approvals: NonNullable<ConfigLayer["approvals"]>;
  /** The dotted keys of the settings that would have widened something. */
  ignored: string[];
}

function isNarrower(schema: SchemaObject, current: unknown, wanted: unknown): boolean {
  if (!schema["x-narrows"]) return false;
  return schema.enum
    ? schema.enum.indexOf(wanted) >= schema.enum.indexOf(current)
    : (wanted as number) <= (current as number);
}

function withoutAllow<Table extends object>(table: Table): Table {
  return Object.fromEntries(Object.entries(table).filter(([, mode]) => mode !== "allow")) as Table;
}

function restricting(schema: SchemaObject, values: Tree): Tree {
  const entries = propertiesOf(schema).filter(([, child]) => isSection(child) || child["x-narrows"]);
  return Object.fromEntries(
    entries.map(([key, child]) => [key, isSection(child) ? restricting(child, values[key] as Tree) : values[key]]),
  );
}

/** The settings by which a submitter restricts a worker, apart from approvals and the sandbox's paths. */
export function restrictionsOf(config: Config): ConfigLayer {
  const { executor, agents, thinking, schema }: ConfigLayer = restricting(ConfigSchema, config);
  // Only their names, since a command may hold a secret.
  const names = Object.keys(config.schema.trustedCommands).map((name) => [name, { command: name }]);
  return { executor, agents, thinking, schema: { ...schema, trustedCommands: Object.fromEntries(names) } };
}

/** Gives the stricter of each setting. Of lists, it keeps what both have. */
export function restrictedBy(config: Config, submitter: ConfigLayer): Config {
  const narrowed = overlay(config, narrowingPart(submitter, config).layer);
  const { read = [], write = [] } = submitter.sandbox ?? config.sandbox;
  narrowed.sandbox = {
    read: [...config.sandbox.read, ...config.sandbox.write].filter((path) => [...read, ...write].includes(path)),
    write: config.sandbox.write.filter((path) => write.includes(path)),
  };
  const isShared = ([name]: [string, unknown]): boolean => Object.hasOwn(submitter.schema?.trustedCommands ?? {}, name);
  const trustedCommands = Object.fromEntries(Object.entries(config.schema.trustedCommands).filter(isShared));
  return { ...narrowed, schema: { ...narrowed.schema, trustedCommands } };
}

/** The part of an untrusted project's config that takes effect on top of the user's. */
export function narrowingPart(project: ConfigLayer, current: Config): Narrowed {
  const ignored: string[] = [];

  function keep(schema: SchemaObject, wanted: Tree, present: Tree, prefix: string): Tree {
    const kept: Tree = {};
    for (const [key, child] of propertiesOf(schema)) {
      const value = wanted[key];
      if (value === undefined || isDeepStrictEqual(value, present[key])) continue;
      if (isSection(child)) kept[key] = keep(child, value as Tree, present[key] as Tree, `${prefix}${key}.`);
      else if (isNarrower(child, present[key], value)) kept[key] = value;
      else ignored.push(prefix + key);
    }
    return kept;
  }

  const { refs = {}, ...approvals } = project.approvals ?? {};
  const layer = keep(ConfigSchema, { ...project, approvals }, current, "");
  const patterns = Object.entries(refs);
  const isLooser = (mode: Mode): boolean =>
    mode === "allow" || (mode === "sandbox" && MODES.indexOf(current.approvals.execute) > MODES.indexOf(mode));
  for (const [pattern, mode] of patterns)
    if (isLooser(mode)) ignored.push(`approvals.refs[${JSON.stringify(pattern)}]`);
  return { layer, ignored, approvals: { ...withoutAllow(approvals), refs: withoutAllow(refs) } };
}
