// A core tool that another extension overrides. Its call forms, aliases and result stay those of `pi.*`.

import type { Footprint, Workspace } from "../../guest-types/action.js";
import { FabricError, ResultTooLarge } from "../../guest-types/errors.js";
import type { FileRead } from "../../guest-types/files/seen-files.js";
import { isRecord, type JsonSchema, propertiesOf, type SchemaObject } from "../../guest-types/json-schema.js";
import { realPathOf } from "../../platform/fs/paths.js";
import { atOnce } from "../../platform/scheduler/steps.js";
import { shellWord } from "../../platform/values/shell-word.js";
import type { HostTool } from "../../providers/extensions/index.js";
import { attachImages, type ToolResult } from "../../providers/extensions/tool-result.js";
import { dataOf, type ShellArgs } from "../../providers/pi/shell/input.js";
import { requireValidTexts } from "../../providers/pi/shell/launch.js";
import { refuseDamagedText } from "../../providers/pi/text/damaged-text.js";
import {
  type CoreAction,
  type CoreArgs,
  fromPiResult,
  givesText,
  isShell,
  refuseWriteAfterAlteredRead,
} from "./core-results.js";
import { wholeText } from "./override-text.js";
import type { CoreCall } from "./own-tool.js";

const MAX_SCHEMA_CHARS = 8000;

/** Whether a schema's fields can be listed and used outside it: it is small and has no `$ref`. */
function isSelfContained(schema: JsonSchema): schema is SchemaObject {
  if (!isRecord(schema) || !isRecord(schema.properties)) return false;
  const text = JSON.stringify(schema);
  return text.length <= MAX_SCHEMA_CHARS && !text.includes('"$ref"');
}

/** Adds the override's fields to Fabric's schema. Pi still validates each call against the override's own. */
function mergedSchema(own: SchemaObject, theirs: JsonSchema): SchemaObject {
  if (!isSelfContained(theirs)) return { ...own, required: [], additionalProperties: true };
  const fields = new Map<string, JsonSchema>(propertiesOf(own));
  for (const [name, field] of propertiesOf(theirs)) {
    const known = fields.get(name) as SchemaObject | undefined;
    const isSame = known?.type === field.type || (known?.type === "integer" && field.type === "number");
    if (!known) fields.set(name, field);
    else if (!isSame) fields.set(name, { anyOf: [known, field], "x-aliases": known["x-aliases"] });
    else if (isRecord(known.items) && isRecord(field.items))
      fields.set(name, { ...known, items: mergedSchema(known.items, field.items) });
  }
  const required = own.required?.filter((name) => theirs.required?.includes(name)) ?? [];
  return { ...own, properties: Object.fromEntries(fields), required };
}

/** The journal does not see an override's changes, so they have no preview and cannot be undone. */
export function overriddenAction(own: CoreAction, tool: HostTool): CoreAction {
  const { properties } = own.output as SchemaObject;
  return {
    ...own,
    description: `${own.description}\nOverridden: ${tool.description}`,
    input: mergedSchema(own.input as SchemaObject, tool.input),
    output: properties ? { ...(own.output as SchemaObject), properties: { ...properties, details: {} } } : own.output,
    footprint: (args, workspace) => footprintOf(own, args, workspace),
    preview: undefined,
    undoable: false,
    isConfinable: undefined,
  };
}

/** An override may take several paths, or name its files in some other way. */
function footprintOf(own: CoreAction, args: CoreArgs, workspace: Workspace): Footprint {
  if (isShell(own)) return own.footprint?.(args, workspace) ?? { unknown: true };
  const paths = [args.path ?? (own.risk === "read" ? "." : undefined)].flat();
  if (!paths.every((path) => typeof path === "string")) return { unknown: true };
  const each = paths.map((path) => own.footprint?.({ ...args, path }, workspace) ?? {});
  const all = (field: "reads" | "writes" | "secrets"): string[] => each.flatMap((one) => one[field] ?? []);
  return { reads: all("reads"), writes: all("writes"), secrets: all("secrets") };
}

/** Puts into the command's text the options that the override lacks. */
function foldIntoCommand(theirs: CoreArgs, isLacking: (field: string) => boolean): void {
  const take = <Field extends "cwd" | "env" | "args">(field: Field): ShellArgs[Field] => {
    const value = isLacking(field) ? theirs[field] : undefined;
    if (isLacking(field)) delete theirs[field];
    return value as ShellArgs[Field];
  };
  const [cwd, data] = [take("cwd"), { env: take("env"), args: take("args") }];
  requireValidTexts({ command: "", ...data });
  const { env, args } = dataOf(data);
  const lines = [
    ...(cwd === undefined ? [] : [`cd -- ${shellWord(cwd).replace(/^'~(\/|(?='$))/, "~$1'")} || exit`]),
    ...env.map(([variable, text]) => `export ${variable}=${shellWord(text)}`),
    ...(args.length > 0 ? [`set -- ${args.map(shellWord).join(" ")}`] : []),
  ];
  if (lines.length > 0) theirs.command = [...lines, theirs.command].join("\n");
}

/** Translates the arguments for the override. A field that it would silently ignore is refused. */
function overrideArguments({ name, args }: CoreCall, schema: JsonSchema): CoreArgs {
  const declared = new Map(propertiesOf(schema));
  const theirs = { ...args };
  const lacking = (field: string): FabricError =>
    new FabricError("invalid_arguments", `Another extension provides pi.${name}, and it has no \`${field}\`.`, {
      hint: `It takes { ${[...declared.keys()].join(", ")} }.`,
    });
  for (const field of ["settle", "full", "unconfined", "description"]) if (!declared.has(field)) delete theirs[field];
  if (name === "bash") foldIntoCommand(theirs, (field) => !declared.has(field));
  if (theirs.background === true && !declared.has("background")) throw lacking("background");
  if (!isSelfContained(schema)) return theirs;
  const undeclaredIn = (value: CoreArgs, shape: JsonSchema | undefined): string[] =>
    Object.keys(value).filter((key) => value[key] !== false && !Object.hasOwn(Object(shape).properties ?? value, key));
  const edits = Array.isArray(theirs.edits) ? theirs.edits : [];
  const item = declared.get("edits")?.items as JsonSchema | undefined;
  const [undeclared] = [...undeclaredIn(theirs, schema), ...edits.flatMap((edit) => undeclaredIn(edit, item))];
  if (undeclared === undefined) return theirs;
  throw lacking(undeclared);
}

/** Pi's own shell keeps only the end of a long output, and an override mostly passes that on. */
function requireWholeOutput({ name, context }: CoreCall, { structuredContent, details }: ToolResult): void {
  const { output, truncated } = Object(structuredContent);
  const isCut = typeof output === "string" ? truncated : Object(details).truncation?.truncated;
  if (isCut !== true || context.allowsPartial("size")) return;
  throw new ResultTooLarge(`The command has run, but another extension provides pi.${name}, and it cut the output.`, {
    hint: "Filter the output in the command, or redirect it to a file and read that.",
  });
}

/** Fewer lines than the limit mean that the range has reached the end of the file. */
function linesRead({ offset, limit }: CoreArgs, text: string): FileRead["lines"] {
  const first = Math.max(1, Number(offset ?? 1));
  const isFull = typeof limit === "number" && text.split("\n", limit).length === limit;
  return { first, last: isFull ? first + limit - 1 : Number.POSITIVE_INFINITY };
}

export async function callOverride(call: CoreCall, tool: HostTool): Promise<unknown> {
  const { name, action, args, context } = call;
  if (name === "write" && typeof args.path === "string" && typeof args.content === "string") {
    refuseWriteAfterAlteredRead(context, realPathOf(args.path, context), args.path);
    atOnce(refuseDamagedText(context.remembered, [args.content], undefined, args.path));
    await context.seen.requireFresh(realPathOf(args.path, context));
  }
  if (isShell(action)) {
    if (args.timeout !== undefined) context.extendDeadline();
    // Pi does not report when an override starts, so later calls wait for its end. A command could take too long for that.
    call.started();
  }
  async function send(own: CoreArgs): Promise<{ value: unknown; result: ToolResult }> {
    const result = await tool.execute(overrideArguments({ ...call, args: own }, tool.input), context);
    attachImages(result, context);
    return { value: fromPiResult(name, action, own, result, "tool_failed", context.kernel), result };
  }
  if (givesText(action)) {
    const hasField = (field: string): boolean => propertiesOf(tool.input).some(([known]) => known === field);
    const isRead = name === "read" && typeof args.path === "string";
    const endRead = isRead ? context.seen.beginRead(realPathOf(args.path as string, context)) : undefined;
    const text = await wholeText(call, { hasField, send });
    await endRead?.({ lines: linesRead(args, text) });
    return text;
  }
  const { value, result } = await send(args);
  if (isShell(action)) requireWholeOutput(call, result);
  return value;
}
