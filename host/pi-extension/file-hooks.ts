// Pi has no tools for `pi.exists`, `pi.stat`, `pi.move`, `pi.copy` and `pi.remove`. So that an extension which guards
// paths also covers them, each path is first sent through Pi's hooks as a `read` or a `write` probe.
import { join } from "node:path";
import type { Actions } from "../../guest-types/action.js";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import type { TreeChange } from "../../guest-types/files/tree-change.js";
import { absolutePath } from "../../platform/fs/paths.js";
import { yieldIfBusy } from "../../platform/scheduler/time-slices.js";
import { fileActions } from "../../providers/pi/files/actions.js";
import { spelledTarget, type TreeRequest } from "../../providers/pi/files/locations.js";
import type { CoreAction, CoreArgs } from "./core-results.js";
import type { Dispatcher } from "./dispatcher.js";
import { probeHooks } from "./hook-probe.js";
import type { ToolProxies } from "./tool-proxies.js";

type Access = { tool: "read" | "write"; path: string };

/** Every path of a change, spelled as the program spelled its root. */
function* accessesOf(request: TreeRequest, { source }: TreeChange): Generator<Access> {
  const target = spelledTarget(request);
  for (const { name } of source) {
    const within = (root: string): string => (name === "" ? root : join(root, name));
    if (request.kind !== "remove") yield { tool: "read", path: within(request.from) };
    if (request.kind !== "copy") yield { tool: "write", path: within(request.from) };
    if (target !== undefined) yield { tool: "write", path: within(target) };
  }
}

interface FileHookOptions {
  dispatcher: Dispatcher;
  proxies: ToolProxies;
  /** The real path of the session's folder, from which Pi reads relative paths. */
  cwd: string;
  /** Fabric's own action for a core tool, while that tool is on and not overridden. */
  ownTool(name: string): CoreAction | undefined;
}

export class FileHooks {
  readonly #actions: Record<string, CoreAction>;

  constructor(private readonly options: FileHookOptions) {
    const actions: Actions = fileActions((request, context) => async (change) => {
      for (const access of accessesOf(request, change)) await this.#probe(request.kind, access, context);
    });
    this.#actions = actions as Record<string, CoreAction>;
  }

  has(name: string): boolean {
    return Object.hasOwn(this.#actions, name);
  }

  /** An override may guard files or reach another machine, so an action needs Fabric's own tools for all of `countsAs`. */
  offered(): [name: string, action: CoreAction][] {
    return Object.entries(this.#actions).filter(([, { countsAs = [] }]) => countsAs.every(this.options.ownTool));
  }

  /** A change joins the file queue at once. It probes the hooks in its turn, once all its paths are known. */
  async run(name: string, args: CoreArgs, context: BuiltInContext, started: () => void): Promise<unknown> {
    const action = this.#actions[name] as CoreAction;
    if (action.risk === "read") {
      await this.#probe(name, { tool: "read", path: args.path as string }, context);
      await context.reauthorize();
    }
    const result = action.run?.(args, context);
    started();
    return result;
  }

  async #probe(name: string, { tool, path }: Access, context: BuiltInContext): Promise<void> {
    const { dispatcher, proxies, cwd, ownTool } = this.options;
    const denial = (reason: string): FabricError =>
      new FabricError("denied", `pi.${name} was denied, as a ${tool} of ${path}: ${reason}`);
    await yieldIfBusy();
    context.signal.throwIfAborted();
    const action = ownTool(tool);
    if (!action) throw denial(`${tool} is switched off or overridden in Pi.`);
    const sent = context.cwd === cwd ? path : absolutePath(path, context);
    const args = { path: sent, ...(tool === "write" && { content: "" }) };
    const message = `This ${tool} only checked a path for pi.${name}, and did nothing.`;
    const probe = { name: tool, action, args, message };
    const received = await probeHooks({ dispatcher, proxies }, probe, context).catch((error) => {
      throw errorCode(error) === "denied" ? denial(errorMessage(error)) : error;
    });
    if (!received || absolutePath(received.args.path as string, { cwd }) !== absolutePath(sent, { cwd }))
      throw denial("an extension in Pi redirects it.");
  }
}
