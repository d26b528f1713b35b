import { errorMessage, FabricError } from "../../guest-types/errors.js";
import { isRecord, propertiesOf, type SchemaObject, setOwn } from "../../guest-types/json-schema.js";
import { readSmallFile } from "../../platform/fs/small-file.js";
import { messageOf, pointerOf, violationsOf } from "../../platform/schema/validate.js";
import { type Config, type ConfigLayer, ConfigSchema } from "./schema.js";

type Tree = Record<string, unknown>;

/** Sections merge key by key. A setting with a default is one value, or a table that merges entry by entry. */
export function isSection(schema: SchemaObject): boolean {
  return schema.properties !== undefined && !("default" in schema);
}

function defaultsOf(schema: SchemaObject): unknown {
  if (!isSection(schema)) return structuredClone(schema.default);
  return Object.fromEntries(propertiesOf(schema).map(([key, child]) => [key, defaultsOf(child)]));
}

function withoutRequired(schema: SchemaObject): SchemaObject {
  if (!isSection(schema)) return schema;
  const properties = Object.fromEntries(propertiesOf(schema).map(([key, child]) => [key, withoutRequired(child)]));
  return { ...schema, required: [], properties };
}

const LayerSchema = withoutRequired(ConfigSchema);

function merge(schema: SchemaObject, below: unknown, above: unknown): unknown {
  if (above === undefined) return below;
  if (!isRecord(below) || !isRecord(above)) return above;
  if (!isSection(schema)) return { ...below, ...above };
  const merged: Tree = {};
  for (const [key, child] of propertiesOf(schema)) setOwn(merged, key, merge(child, below[key], above[key]));
  return merged;
}

export function defaultConfig(): Config {
  return defaultsOf(ConfigSchema) as Config;
}

export function overlay(config: Config, layer: ConfigLayer | undefined): Config {
  return merge(ConfigSchema, config, layer) as Config;
}

const builtIn = new WeakSet<object>();

/** Exempts a type-checked layer of this package from validation, which takes about 15 ms the first time. */
export function builtInLayer(layer: ConfigLayer): ConfigLayer {
  builtIn.add(layer);
  return layer;
}

export function checkedLayer(layer: unknown, source: string): ConfigLayer {
  const violations = builtIn.has(layer as object) ? undefined : violationsOf(LayerSchema, layer);
  if (!violations) return layer as ConfigLayer;
  const faults = violations.slice(0, 10).map((violation) => {
    const key = pointerOf(violation).slice(1).replaceAll("/", ".") || "the config";
    if (key === "mcpServers") return 'mcpServers is not a setting (here they go in {"mcp": {"servers": ...}})';
    return `${key} ${messageOf(violation, "is not a setting")}`;
  });
  throw new FabricError("invalid_config", `Invalid config in ${source}: ${faults.join("; ")}.`);
}

/** A file's bytes, or undefined if there is no such file. */
export function readIfPresent(file: string): Buffer | undefined {
  try {
    return readSmallFile(file);
  } catch (error) {
    throw new FabricError("invalid_config", errorMessage(error));
  }
}

export function parseJsonFile(bytes: Buffer, file: string): unknown {
  try {
    return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes).trim() || "{}");
  } catch (error) {
    const fault = error instanceof SyntaxError ? `valid JSON: ${error.message}` : "UTF-8 text. Save it as UTF-8.";
    throw new FabricError("invalid_config", `${file} is not ${fault}`);
  }
}
