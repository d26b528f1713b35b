import { isDeepStrictEqual } from "node:util";
import type { ExtensionAPI, ExtensionToolContext, ToolInfo } from "@earendil-works/pi-coding-agent";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { cancellation, errorMessage, FabricError } from "../../guest-types/errors.js";
import type { SchemaObject } from "../../guest-types/json-schema.js";
import { oneLine } from "../../platform/values/clip.js";
import { PlainCopier } from "../../platform/values/plain-value.js";
import type { HostTool } from "../../providers/extensions/index.js";
import { type ToolResult, textOf } from "../../providers/extensions/tool-result.js";
import { type NestedCall, NestedCalls } from "./nested-calls.js";
import { OriginalResult, withoutContent } from "./redaction.js";

const PROGRESS_CHARS = 200;

/** The `fabric_exec` call on whose behalf a run calls Pi's tools. */
export interface ParentCall {
  ctx: ExtensionToolContext;
  toolCallId: string;
  /** Whether a hook redacted text in the lines around one of the run's edits. */
  hasRedactedEdit?: boolean;
  /** Whether the last tool that the run called, or a hook that blocked it, asked Pi to end its turn. */
  terminate?: boolean;
}

export type DispatchContext = Pick<BuiltInContext, "runId" | "signal" | "progress" | "extendDeadline">;

/** Hands calls to Pi's `executeTool`, where other extensions' hooks see them. */
export class Dispatcher {
  readonly parentCalls = new Map<string, ParentCall>();
  /** The most recent `fabric_exec` call. Work that has outlived its run calls tools on behalf of this one. */
  latest: ParentCall | undefined;
  readonly #inFlight = new Set<DispatchContext>();
  readonly calls: NestedCalls;

  /** `argumentsMatter` says whether the gate might refuse a call once a hook has changed its approved arguments. */
  constructor(
    pi: ExtensionAPI,
    private readonly argumentsMatter: () => boolean,
  ) {
    this.calls = new NestedCalls(pi);
    // While a hook or a tool waits for the user, the program's deadline is paused.
    pi.on("ui_prompt_start", () => {
      for (const context of this.#inFlight) context.extendDeadline();
    });
  }

  /** `toActionArgs` turns arguments that a hook has rewritten into the action's. */
  hostTool(tool: ToolInfo, toActionArgs?: (rewritten: unknown) => unknown): HostTool {
    return {
      // Pi leaves a hidden tool's guidelines out of its prompt.
      description: [tool.description, ...(tool.promptGuidelines ?? [])].join("\n"),
      input: tool.parameters as SchemaObject,
      output: tool.outputSchema as SchemaObject | undefined,
      readOnly: tool.annotations?.readOnlyHint === true,
      source: tool.sourceInfo,
      execute: (args, context) => this.#sendApproved(tool.name, args, context, toActionArgs),
    };
  }

  /** Rejects if the tool was never started. */
  async send(
    name: string,
    given: unknown,
    context: DispatchContext,
    interception: Pick<NestedCall, "around" | "requiresAround"> = {},
  ): Promise<ToolResult> {
    const parent = this.parentCalls.get(context.runId) ?? this.latest;
    if (!parent) throw new FabricError("unavailable", "Pi's tools can be called only once a program has run.");
    const onUpdate = (partial: Pick<ToolResult, "content">): void => {
      const text = textOf({ content: partial.content ?? [] }).trimEnd();
      if (text) context.progress(oneLine(text.slice(text.lastIndexOf("\n") + 1), PROGRESS_CHARS));
    };
    const { signal } = context;
    // Hooks change arguments in place, and the approved ones are needed to detect that.
    const args = new PlainCopier().copy(given) as object;
    const call = { name, args, signal, parentId: parent.toolCallId, ...interception };
    this.#inFlight.add(context);
    const { result, isError, durationMs } = await this.calls
      .during(call, parent.ctx, () => parent.ctx.executeTool(name, args, { signal, onUpdate }))
      .finally(() => this.#inFlight.delete(context));
    parent.terminate = result.terminate;
    if (!isError || durationMs !== undefined) return { ...result, content: result.content ?? [], isError };
    throw signal.aborted ? cancellation() : refusal(name, textOf(result));
  }

  /**
   * Calls a tool that Fabric does not run itself. Arguments that a hook has rewritten pass the gate again before the tool
   * starts, and what a hook removes from the result's content is removed from the rest of the result.
   */
  async #sendApproved(name: string, args: unknown, context: BuiltInContext, toActionArgs = (given: unknown) => given) {
    // A child agent has limits of its own.
    const requiresAround = context.agent !== undefined || this.argumentsMatter();
    let original: OriginalResult | undefined;
    let denial: { error: unknown } | undefined;
    const approved = async (input: unknown): Promise<unknown> => {
      // A hook that kept the object could change it later.
      const final = structuredClone(input);
      if (!isDeepStrictEqual(final, args)) await context.amend(toActionArgs(final));
      return final;
    };
    const around: NestedCall["around"] = async (input, execute) => {
      const final = !requiresAround
        ? input
        : await approved(input).catch((error) => {
            denial = { error };
            throw error;
          });
      const result = await execute(final).catch((error) => {
        original = new OriginalResult(name, { content: [{ type: "text", text: errorMessage(error) }], isError: true });
        throw error;
      });
      original = new OriginalResult(name, result);
      return original.forHooks;
    };
    const final = await this.send(name, args, context, { around, requiresAround });
    if (denial) throw denial.error;
    // Without the original there is no telling what a hook removed.
    const { result, isRedacted } = original?.afterHooks(final) ?? {
      result: { ...final, details: withoutContent(final.details), structuredContent: undefined },
      isRedacted: true,
    };
    // Partial output passes no hook, and the trace keeps a call's last progress line.
    if (isRedacted) context.progress("");
    return result;
  }
}

/** Pi reports a call that it did not start only as text, so the cause has to be read from that text. */
function refusal(name: string, text: string): FabricError {
  if (text === `Tool ${name} not found`) return new FabricError("unavailable", `${name} is switched off in Pi.`);
  if (text.startsWith("Validation failed"))
    return new FabricError("invalid_arguments", text.split("\n\nReceived arguments:")[0] as string);
  return new FabricError("denied", `${name} was blocked in Pi: ${text}`);
}
