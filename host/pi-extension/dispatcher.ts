import { isDeepStrictEqual } from "node:util";
import type { ExtensionAPI, ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import type { CallContext } from "../../guest-types/action.js";
import { oneLine } from "../../guest-types/clip.js";
import { FabricError } from "../../guest-types/errors.js";
import { type ToolResult, textOf } from "../../providers/extensions/tool-result.js";
import { cancellation } from "../runs/call.js";

const PROGRESS_CHARS = 200;

/** The `fabric_exec` call on whose behalf a run calls Pi's tools. */
export interface Caller {
  ctx: ExtensionToolContext;
  /** The last of those tools, or a hook that blocked it, asked Pi to end its turn. */
  terminate?: boolean;
}

/** Hands calls to Pi's `executeTool`, where other extensions' hooks see them. */
export class Dispatcher {
  readonly callers = new Map<string, Caller>();
  /** For work that has outlived its run. */
  latest: Caller | undefined;
  readonly #inFlight = new Set<CallContext>();
  readonly #watchers = new WeakMap<object, (input: unknown) => void>();
  readonly #watchersById = new Map<string, (input: unknown) => void>();

  /** `argumentsMatter` says whether a call might be refused for other arguments than those that were let through. */
  constructor(
    pi: ExtensionAPI,
    private readonly argumentsMatter: () => boolean,
  ) {
    pi.on("tool_execution_start", ({ toolCallId, args }) => {
      const watcher = this.#watchers.get(args);
      if (watcher) this.#watchersById.set(toolCallId, watcher);
    });
    pi.on("tool_call", ({ toolCallId, input }) => void this.#watchersById.get(toolCallId)?.(input));
    pi.on("tool_execution_end", ({ toolCallId }) => void this.#watchersById.delete(toolCallId));
    // A hook or a tool is asking the user, whose time is not the program's.
    pi.on("ui_prompt_start", () => {
      for (const context of this.#inFlight) context.extendDeadline();
    });
  }

  /** Rejects if the tool was never started. */
  async send(name: string, args: unknown, context: CallContext, signal = context.signal): Promise<ToolResult> {
    const caller = this.callers.get(context.runId) ?? this.latest;
    if (!caller) throw new FabricError("unavailable", "Pi's tools can be called only once a program has run.");
    const onUpdate = (partial: Pick<ToolResult, "content">): void => {
      const text = textOf({ content: partial.content ?? [] }).trimEnd();
      if (text) context.progress(oneLine(text.slice(text.lastIndexOf("\n") + 1), PROGRESS_CHARS));
    };
    this.#inFlight.add(context);
    const { result, isError, durationMs } = await caller.ctx
      .executeTool(name, args, { signal, onUpdate })
      .finally(() => this.#inFlight.delete(context));
    caller.terminate = result.terminate;
    if (!isError || durationMs !== undefined) return { ...result, content: result.content ?? [], isError };
    throw signal.aborted ? cancellation() : refusal(name, textOf(result));
  }

  /**
   * For a tool that Fabric does not run itself. If a hook rewrites the arguments, the call is stopped before the tool
   * starts, and sent again once the gate has let the new ones through.
   */
  async sendApproved(name: string, args: unknown, context: CallContext, toOwn = (own: unknown) => own) {
    if (!this.argumentsMatter()) return this.send(name, args, context);
    const first = await this.#sendIf(name, args, args, context);
    if ("content" in first) return first;
    await context.amend(toOwn(first.rewritten));
    const second = await this.#sendIf(name, args, first.rewritten, context);
    if ("content" in second) return second;
    throw new FabricError("denied", `A hook in Pi changed the arguments of ${name} again after they were approved.`);
  }

  async #sendIf(name: string, args: unknown, expected: unknown, context: CallContext) {
    const stop = new AbortController();
    const signal = AbortSignal.any([context.signal, stop.signal]);
    const sent = { ...(args as object) };
    let [input, rewritten]: unknown[] = [];
    this.#watchers.set(sent, (seen) => (input = seen));
    // No hook can be sure to run last. Pi looks at the signal between the last hook and the tool.
    Object.defineProperty(signal, "aborted", {
      get() {
        const final = input;
        input = undefined;
        if (final !== undefined && !isDeepStrictEqual(final, expected)) {
          rewritten = final;
          stop.abort();
        }
        return context.signal.aborted || stop.signal.aborted;
      },
    });
    return this.send(name, sent, context, signal).catch((error) => {
      if (rewritten === undefined || context.signal.aborted) throw error;
      return { rewritten };
    });
  }
}

/** Pi gives only a text for a call that it did not start. */
function refusal(name: string, text: string): FabricError {
  if (text === `Tool ${name} not found`) return new FabricError("unavailable", `${name} is switched off in Pi.`);
  if (text.startsWith("Validation failed"))
    return new FabricError("invalid_arguments", text.split("\n\nReceived arguments:")[0] as string);
  return new FabricError("denied", `${name} was blocked in Pi: ${text}`);
}
