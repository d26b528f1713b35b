// Converts between the values of `pi.*` and the results of Pi's core tools, which hooks see and overrides return.

import type { BuiltInAction, BuiltInContext } from "../../guest-types/built-in.js";
import { errorMessage, FabricError, toErrorData } from "../../guest-types/errors.js";
import { isRecord, type SchemaObject } from "../../guest-types/json-schema.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { clip } from "../../platform/values/clip.js";
import { type ToolResult, textOf } from "../../providers/extensions/tool-result.js";
import { CommandStopped, commandFailure, type Streams } from "../../providers/pi/shell/failure.js";

export type CoreAction = BuiltInAction<CoreArgs>;
export type CoreArgs = Record<string, unknown>;
export type HandlerOutcome = { value: unknown } | { error: unknown };

// Pi's own tools and their overrides give these facts only as text.
const EXIT_STATUS = /(?:^|\n\n)Command exited with code (\d+)$/;
const EMPTY_PLACEHOLDER = /^(?:\(no output\)|\(empty directory\)|No matches found|No files found matching pattern)$/;
export const ERROR_CHARS = 8192;

export function isShell({ risk }: CoreAction): boolean {
  return risk === "execute";
}

export function givesText({ output }: CoreAction): boolean {
  return (output as SchemaObject).type === "string";
}

export function textResult(text: string, isError: boolean, more?: Partial<ToolResult>): ToolResult {
  return { content: [{ type: "text", text }], details: undefined, isError, ...more };
}

/** A nonzero exit is an error to Pi, with `settle` or without. */
export function toPiResult(action: CoreAction, outcome: HandlerOutcome, seconds: number): ToolResult {
  if ("value" in outcome && givesText(action)) return textResult(outcome.value as string, false);
  const data = "value" in outcome ? outcome.value : toErrorData(outcome.error).details;
  const { output, details, exitCode = "value" in outcome ? 0 : undefined } = Object(data);
  if (exitCode === undefined) {
    const { error } = outcome as { error: unknown };
    const hasOutput = error instanceof CommandStopped && output !== "";
    return textResult(hasOutput ? `${output}\n\n${error.status}` : errorMessage(error), true);
  }
  const copy = details ? { ...details } : undefined;
  if (!isShell(action)) return textResult(output, false, { details: copy });
  const text = exitCode === 0 ? output : `${output && `${output}\n\n`}Command exited with code ${exitCode}`;
  const structuredContent = { output, truncated: false, exit_code: exitCode, wall_time_seconds: seconds };
  return textResult(text, exitCode !== 0, { details: copy, structuredContent });
}

/** The parts of a result that can reach the program. Comparing them shows whether a hook changed it. */
export function visibleParts(result: ToolResult) {
  const { output, exit_code } = Object(result.structuredContent);
  return {
    text: textOf(result),
    isError: result.isError,
    details: { ...(result.details as object) },
    output,
    exit_code,
  };
}

/** Converts from the result alone, so that nothing a hook removed comes back. `code` is the error code of a failure. */
export function fromPiResult(
  name: string,
  action: CoreAction,
  args: CoreArgs,
  result: ToolResult,
  code: string,
  kernel: Kernel,
  streams?: Streams,
): unknown {
  const text = textOf(result);
  const structured = Object(result.structuredContent);
  const details = isRecord(result.details) && Object.keys(result.details).length > 0 ? result.details : null;
  const plain = (shown: string): string => (name !== "read" && EMPTY_PLACEHOLDER.test(shown) ? "" : shown);
  const output = isShell(action) && typeof structured.output === "string" ? structured.output : undefined;
  if (!result.isError) {
    if (givesText(action)) return plain(text);
    return {
      ok: true,
      ...streams,
      output: output ?? plain(text),
      details,
      ...(args.settle === true && { exitCode: 0 }),
    };
  }
  const exitCode = isShell(action) ? Number(structured.exit_code ?? EXIT_STATUS.exec(text)?.[1] ?? 0) : 0;
  if (exitCode === 0 && code === "command_timeout") {
    const cut = Math.max(0, text.lastIndexOf("\n\n"));
    const output = text.slice(0, cut);
    throw new FabricError(code, commandFailure(output, clip(text.slice(cut).trim(), ERROR_CHARS), kernel), {
      details: { ...streams, output },
    });
  }
  if (exitCode === 0) throw new FabricError(code, clip(text, ERROR_CHARS) || `pi.${name} failed.`);
  const printed = output ?? plain(text.replace(EXIT_STATUS, ""));
  const message = commandFailure(printed, `Command exited with code ${exitCode}`, kernel);
  if (args.settle) return { ok: false, ...streams, output: printed, details, exitCode, error: message };
  throw new FabricError("command_failed", message, { details: { exitCode, ...streams, output: printed } });
}

/** Notes that the program was given something other than the text of this file, by its real path. */
export function rememberAlteredRead(context: BuiltInContext, file: string): void {
  context.remember({ unfaithful: file });
}

export function hasAlteredRead({ remembered }: BuiltInContext, file: string): boolean {
  return remembered.some((fact) => (fact as { unfaithful?: string }).unfaithful === file);
}

export function refuseWriteAfterAlteredRead(context: BuiltInContext, file: string, path: unknown): void {
  if (!hasAlteredRead(context, file)) return;
  const message = `Writing ${path} could destroy some of it: another extension changed what this run read of it.`;
  throw new FabricError("data_loss", message, { hint: "Change it in place with pi.edit." });
}
