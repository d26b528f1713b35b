// `fabric_exec` as a model sees it, defined once for every adapter. Each character here is sent on every turn.
import type { Action, ImagePart } from "../guest-types/action.js";
import { oneLine } from "../guest-types/clip.js";
import { inlineArrayOf, propertiesOf, type SchemaObject, withoutAnnotations } from "../guest-types/json-schema.js";
import { ExecInputSchema } from "./input.js";
import type { Registry } from "./registry/registry.js";
import type { Shelf } from "./registry/shelf.js";
import { TOOL_NAME } from "./tool-name.js";

export { TOOL_NAME };

/** For all providers besides `pi` and `tools`. */
const PROVIDER_BUDGET_CHARS = 560;

export interface ToolDefinition {
  name: string;
  description: string;
  inputSchema: SchemaObject;
}

export type ToolContent = { type: "text"; text: string } | ImagePart;

/** As in `grep(pattern, path?, {glob, limit})`, where all within the braces is optional. */
function signature(name: string, { input, positional = [] }: Action<unknown>): string {
  const { required = [] } = input as SchemaObject;
  const inline = inlineArrayOf(input);
  const bare = positional.filter((field) => field !== "limit");
  const isRequired = (field: string): boolean =>
    required.includes(field) || (inline?.item.required ?? []).includes(field);
  const options = propertiesOf(input)
    .map(([field]) => field)
    .filter((field) => !bare.includes(field) && field !== inline?.key);
  return `${name}(${[...bare.map((field) => (isRequired(field) ? field : `${field}?`)), ...(options.length > 0 ? [`{${options.join(",")}}`] : [])].join(", ")})`;
}

function coreLines(core: Shelf | undefined): string[] {
  const entries = [...(core?.byName.values() ?? [])];
  const giving = (isText: boolean): string =>
    entries
      .filter(({ action }) => ((action.output as SchemaObject)?.type === "string") === isText)
      .map(({ path, action }) => signature(path, action))
      .join("; ");
  return [
    giving(true) && `These give a string: ${giving(true)}`,
    giving(false) && `These give {ok, output}: ${giving(false)}`,
  ].filter(Boolean);
}

/** A provider that lists its actions on demand is only named, so that the text never changes when it connects. */
function providerLine(shelves: Shelf[]): string[] {
  const labels = shelves.map(({ path }) => path);
  const length = (): number => labels.join(", ").length;
  for (const [index, { path, lazy, byProperty, provider }] of shelves.entries()) {
    const names = lazy ? [] : [...byProperty.keys()];
    const share = (PROVIDER_BUDGET_CHARS - length()) / Math.min(2, shelves.length - index);
    const detail =
      names.length > 0
        ? `.{${names.join(",")}}`
        : provider.description
          ? ` (${oneLine(provider.description, 50)})`
          : "";
    const shorter = names.length > 0 ? ` (${names.length} actions)` : "";
    labels[index] = path + ([detail, shorter].find((text) => text.length <= share) ?? "");
  }
  while (length() > PROVIDER_BUDGET_CHARS) labels.pop();
  const more = labels.length < shelves.length ? " and more" : "";
  return shelves.length > 0 ? [`Also: ${labels.join(", ")}${more}.`] : [];
}

export function toolDefinition({ shelves }: Registry): ToolDefinition {
  const description = [
    "Run a TypeScript program: the body of an async function, type-checked first, with no imports, fs or fetch. You see only what it returns, so do many steps in one program and return little. Await every call; use Promise.all for independent ones.",
    ...coreLines(shelves.find(({ path }) => path === "pi")),
    'Search first, then read only that range. Long results are cut unless `full`; no match gives "". A nonzero exit throws unless `settle`; `timeout` is in seconds.',
    "Put multi-line or quote-heavy text in `payloads` and use it as π.key.",
    ...providerLine(shelves.filter(({ path }) => path !== "pi" && path !== "tools")),
    "Find actions and their schemas with tools.search(query) and tools.describe(ref); tools.call({ref, args}) calls one by ref.",
  ].join("\n");
  return { name: TOOL_NAME, description, inputSchema: withoutAnnotations(ExecInputSchema) as SchemaObject };
}

/** An outcome or a late result, as the parts of a tool's answer. */
export function toolContent({ text, images }: { text: string; images: ImagePart[] }): ToolContent[] {
  return [{ type: "text", text }, ...images];
}
