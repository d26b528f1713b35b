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
/** A part of a long list only shows what kind of actions there are. */
const MAX_PART_LIST_CHARS = 200;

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

/** As many of the names as there is room for. */
function nameList(names: string[], room: number): string {
  const whole = `.{${names.join(",")}}`;
  if (whole.length <= room) return whole;
  const count = ` (${names.length} actions)`;
  const cut = whole.lastIndexOf(",", Math.min(room, MAX_PART_LIST_CHARS) - count.length - ",…}".length);
  return cut > 0 ? `${whole.slice(0, cut)},…}${count}` : count;
}

/** A provider that lists its actions on demand is only named, so that the text never changes when it connects. */
function providerLine(shelves: Shelf[]): string[] {
  let room = PROVIDER_BUDGET_CHARS;
  const named = shelves.filter(({ path }) => {
    const fits = path.length + ", ".length <= room;
    if (fits) room -= path.length + ", ".length;
    return fits;
  });
  const labels = named.map(({ path, lazy, byProperty, provider: { description } }, index) => {
    const names = lazy ? [] : [...byProperty.keys()];
    const share = Math.floor(room / Math.min(2, named.length - index));
    const detail = names.length > 0 ? nameList(names, share) : description ? ` (${oneLine(description, 50)})` : "";
    if (detail.length > share) return path;
    room -= detail.length;
    return path + detail;
  });
  return shelves.length > 0 ? [`Also: ${labels.join(", ")}${named.length < shelves.length ? " and more" : ""}.`] : [];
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
