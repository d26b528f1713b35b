// A core tool that another extension overrides. Its call forms, aliases and result stay those of `pi.*`.
import type { Footprint, Workspace } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { isRecord, type JsonSchema, propertiesOf, type SchemaObject } from "../../guest-types/json-schema.js";
import type { HostTool } from "../../providers/extensions/index.js";
import { attachImages, type ToolResult, textOf } from "../../providers/extensions/tool-result.js";
import { refuseArtifacts } from "../../providers/pi/ledger.js";
import { realPathOf } from "../../providers/pi/paths.js";
import {
  type CoreAction,
  type CoreArgs,
  fromPiResult,
  givesText,
  isShell,
  refuseUnfaithfulWrite,
  rememberUnfaithfulRead,
} from "./core-results.js";
import type { CoreCall } from "./own-tool.js";

const MAX_SCHEMA_CHARS = 8000;
/** How Pi's tools, on which most overrides are built, say that there is more. */
const CUT_NOTICE = /(?:^|\n\n)(\[[^[\]\n]*(?:offset=|limit)[^[\]\n]*\])$/;

/** Whether its fields can be listed, and make sense apart from it. */
function isPlain(schema: JsonSchema): schema is SchemaObject {
  if (!isRecord(schema) || !isRecord(schema.properties)) return false;
  const text = JSON.stringify(schema);
  return text.length <= MAX_SCHEMA_CHARS && !text.includes('"$ref"');
}

/** Pi still validates each call against the override's own schema. */
function widened(own: SchemaObject, theirs: JsonSchema): SchemaObject {
  if (!isPlain(theirs)) return { ...own, required: [], additionalProperties: true };
  const fields = new Map<string, JsonSchema>(propertiesOf(own));
  for (const [name, field] of propertiesOf(theirs)) {
    const known = fields.get(name) as SchemaObject | undefined;
    const isSame = known?.type === field.type || (known?.type === "integer" && field.type === "number");
    if (!known) fields.set(name, field);
    else if (!isSame) fields.set(name, { anyOf: [known, field], "x-aliases": known["x-aliases"] });
    else if (isRecord(known.items) && isRecord(field.items))
      fields.set(name, { ...known, items: widened(known.items, field.items) });
  }
  const required = own.required?.filter((name) => theirs.required?.includes(name)) ?? [];
  return { ...own, properties: Object.fromEntries(fields), required };
}

/** Its changes are made out of the journal's sight, so they have no preview and cannot be undone. */
export function overriddenAction(own: CoreAction, tool: HostTool): CoreAction {
  const { properties } = own.output as SchemaObject;
  return {
    ...own,
    description: `${own.description}\nOverridden: ${tool.description}`,
    input: widened(own.input as SchemaObject, tool.input),
    output: properties ? { ...(own.output as SchemaObject), properties: { ...properties, details: {} } } : own.output,
    footprint: (args, workspace) => footprintOf(own, args, workspace),
    preview: undefined,
    undoable: false,
  };
}

/** An override may take several paths, or name its files in some other way. */
function footprintOf(own: CoreAction, args: CoreArgs, workspace: Workspace): Footprint {
  if (isShell(own)) return own.footprint?.(args, workspace) ?? { unknown: true };
  const paths = [args.path ?? (own.risk === "read" ? "." : undefined)].flat();
  if (!paths.every((path) => typeof path === "string")) return { unknown: true };
  const each = paths.map((path) => own.footprint?.({ ...args, path }, workspace) ?? {});
  return { reads: each.flatMap(({ reads = [] }) => reads), writes: each.flatMap(({ writes = [] }) => writes) };
}

/** The arguments in the override's terms. A field that it would pass over in silence is refused. */
function theirArguments({ name, args }: CoreCall, schema: JsonSchema): CoreArgs {
  const declared = new Map(propertiesOf(schema));
  const theirs = { ...args };
  for (const field of ["settle", "full"]) if (!declared.has(field)) delete theirs[field];
  if (name === "bash" && typeof args.cwd === "string" && !declared.has("cwd")) {
    const quoted = `'${args.cwd.replaceAll("'", "'\\''")}'`.replace(/^'~(\/|(?='$))/, "~$1'");
    theirs.command = `cd -- ${quoted} || exit\n${args.command}`;
    delete theirs.cwd;
  }
  if (!isPlain(schema)) return theirs;
  const strays = (value: CoreArgs, shape: JsonSchema | undefined): string[] =>
    Object.keys(value).filter((key) => value[key] !== false && !Object.hasOwn(Object(shape).properties ?? value, key));
  const edits = Array.isArray(theirs.edits) ? theirs.edits : [];
  const item = declared.get("edits")?.items as JsonSchema | undefined;
  const [stray] = [...strays(theirs, schema), ...edits.flatMap((edit) => strays(edit, item))];
  if (stray === undefined) return theirs;
  throw new FabricError("invalid_arguments", `Another extension provides pi.${name}, and it has no \`${stray}\`.`, {
    hint: `It takes { ${[...declared.keys()].join(", ")} }.`,
  });
}

function noteCut({ name, args, context }: CoreCall, result: ToolResult): void {
  const notice = CUT_NOTICE.exec(textOf(result).slice(-1000))?.[1];
  const capped = Object(result.details).truncation?.truncated === true;
  if (args.full && (capped || (notice && args.limit === undefined))) {
    throw new FabricError(
      "limit_exceeded",
      `Another extension provides pi.${name}, and it cut the result despite \`full\`.`,
      {
        hint: "Get it in parts, with `offset` or `limit`.",
      },
    );
  }
  const warning = capped || name !== "read" ? `pi.${name} was cut short and ended in a notice.` : undefined;
  if (notice) context.remember({ notice, warning });
  if (capped && name === "read" && typeof args.path === "string")
    rememberUnfaithfulRead(context, realPathOf(args.path, context));
}

export async function callOverride(call: CoreCall, tool: HostTool): Promise<unknown> {
  const { name, action, args, context } = call;
  if (name === "write" && typeof args.path === "string" && typeof args.content === "string") {
    refuseUnfaithfulWrite(context, realPathOf(args.path, context), args.path);
    refuseArtifacts(context.remembered, args.content, undefined, args.path);
  }
  if (isShell(action)) {
    if (args.timeout !== undefined) context.extendDeadline();
    // When an override starts cannot be seen. Only a command is too long to wait for to its end.
    call.started();
  }
  const result = await tool.execute(theirArguments(call, tool.input), context);
  attachImages(result, context);
  if (givesText(action) && !result.isError) noteCut(call, result);
  return fromPiResult(name, action, args, result, "tool_failed");
}
