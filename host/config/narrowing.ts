import { isDeepStrictEqual } from "node:util";
import { propertiesOf, type SchemaObject } from "../../guest-types/json-schema.js";
import { isSection } from "./layers.js";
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
