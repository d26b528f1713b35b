// Pi has no event after the last `tool_call` hook or before the first `tool_result` hook, and no hook can be sure of its
// place in the order. So the `execute` of Pi's tool objects is wrapped. That relies on Pi running the objects that it
// lists, which is verified for each call before the tool can start; otherwise the call is blocked.
import type { ExtensionAPI, ExtensionToolContext, ToolCallEvent } from "@earendil-works/pi-coding-agent";
import type { ToolResult } from "../../providers/extensions/tool-result.js";

const UNSUPPORTED =
  "Fabric cannot verify which arguments this version of Pi would run the tool with. Update fabric-exec.";

type PiTool = ExtensionToolContext["tools"][number];

export interface NestedCall {
  name: string;
  /** The object that is given to `executeTool`, by which Pi's events identify the call. */
  args: object;
  /** The id of the `fabric_exec` call that makes this call. */
  parentId: string;
  signal: AbortSignal;
  /** Runs in place of the tool, with the arguments as the last hook left them. */
  around?(input: unknown, execute: (input: unknown) => Promise<ToolResult>): Promise<ToolResult>;
  /** The tool must not start unless `around` runs. */
  requiresAround?: boolean;
}

/** Tracks Fabric's calls on their way through Pi. */
export class NestedCalls {
  readonly #byArgs = new Map<unknown, NestedCall>();
  /** An id may stand for several calls: Pi counts from 1 again once the `fabric_exec` call of a background run has returned. */
  readonly #byId = new Map<string, Set<NestedCall>>();
  readonly #ids = new WeakMap<NestedCall, string>();
  /** The calls for which Pi has picked a wrapped tool. */
  readonly #intercepted = new WeakSet<NestedCall>();
  readonly #wrapped = new WeakSet<PiTool>();

  constructor(pi: ExtensionAPI) {
    pi.on("tool_execution_start", ({ toolCallId, args }) => {
      const call = this.#byArgs.get(args);
      if (!call) return;
      this.#ids.set(call, toolCallId);
      this.#byId.set(toolCallId, (this.#byId.get(toolCallId) ?? new Set()).add(call));
    });
    pi.on("tool_call", (event) => (this.#mayRun(event) ? undefined : { block: true, reason: UNSUPPORTED }));
  }

  /** The call that a tool is being run for, if Fabric sent it. It does not rely on Pi passing the signal on unchanged. */
  find(toolCallId: string, toolName: string, signal: AbortSignal | undefined): NestedCall | undefined {
    const calls = this.#withId(toolCallId, toolName);
    const call = calls.length > 1 ? calls.find((one) => one.signal === signal) : calls[0];
    if (!call && calls.length > 1) throw new Error(UNSUPPORTED);
    return call;
  }

  async during<T>(call: NestedCall, ctx: ExtensionToolContext, send: () => Promise<T>): Promise<T> {
    const tool = call.around && ctx.tools.find(({ name }) => name === call.name);
    if (tool) this.#wrap(tool);
    this.#byArgs.set(call.args, call);
    try {
      return await send();
    } finally {
      this.#byArgs.delete(call.args);
      const id = this.#ids.get(call) ?? "";
      if (this.#byId.get(id)?.delete(call) && this.#byId.get(id)?.size === 0) this.#byId.delete(id);
    }
  }

  /** Pi makes new tool objects whenever a tool is registered, which may be while a call waits for its turn. */
  onToolsChanged(tools: readonly PiTool[]): void {
    const names = new Set([...this.#byArgs.values()].flatMap(({ name, around }) => (around ? name : [])));
    if (names.size > 0) for (const tool of tools) if (names.has(tool.name)) this.#wrap(tool);
  }

  #withId(toolCallId: string, toolName: string): NestedCall[] {
    return [...(this.#byId.get(toolCallId) ?? [])].filter(({ name }) => name === toolName);
  }

  #mayRun({ toolCallId, toolName, parentToolCallId }: ToolCallEvent): boolean {
    const calls = this.#withId(toolCallId, toolName);
    if (calls.length > 0) return calls.every((call) => !call.requiresAround || this.#intercepted.has(call));
    return ![...this.#byArgs.values()].some(({ parentId }) => parentId === parentToolCallId);
  }

  #wrap(tool: PiTool): void {
    if (this.#wrapped.has(tool)) return;
    this.#wrapped.add(tool);
    const { execute, prepareArguments = (args: unknown) => args } = tool;
    const wrappers: Pick<PiTool, "execute" | "prepareArguments"> = {
      execute: (id, input, signal, ...rest) => {
        const run = (args: unknown) => execute.call(tool, id, args, signal, ...rest);
        const around = this.find(id, tool.name, signal)?.around;
        return around ? (around(input, run as never) as ReturnType<typeof run>) : run(input);
      },
      // Pi calls `prepareArguments` before the hooks, on the same object whose `execute` it calls after them.
      prepareArguments: (args) => {
        const call = this.#byArgs.get(args);
        if (call) this.#intercepted.add(call);
        return prepareArguments.call(tool, args);
      },
    };
    if (Reflect.set(tool, "execute", wrappers.execute))
      Reflect.set(tool, "prepareArguments", wrappers.prepareArguments);
  }
}
