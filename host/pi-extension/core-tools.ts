import type { ToolDefinition, ToolInfo, ToolLoadout } from "@earendil-works/pi-coding-agent";
import type { Actions } from "../../guest-types/action.js";
import type { BuiltInContext, BuiltInProvider } from "../../guest-types/built-in.js";
import { TOOL_NAME } from "../../guest-types/tool-name.js";
import { realLocation } from "../../platform/fs/paths.js";
import type { OutputFilter, ShellSettings } from "../../platform/process/shell.js";
import type { HostTool } from "../../providers/extensions/index.js";
import { CallOrder } from "./call-order.js";
import { withAbsolutePaths } from "./child-calls.js";
import type { CoreAction, CoreArgs } from "./core-results.js";
import type { Dispatcher } from "./dispatcher.js";
import { FileHooks } from "./file-hooks.js";
import { filterByHooks } from "./hook-probe.js";
import { callOverride, overriddenAction } from "./override.js";
import { callOwnTool, knownFields, proxyFor } from "./own-tool.js";
import type { PiHost } from "./pi-host.js";
import { ToolProxies } from "./tool-proxies.js";

const SEARCH_TOOLS = ["grep", "find", "ls"];

/**
 * Pi leaves the search tools inactive to keep its prompt short, which is no reason to keep them from programs. A flag
 * or a setting can still switch them off. Those that `--exclude-tools` or a plain `--tools` list removes are not in Pi.
 */
function searchToolsLeftOn({ pi, agent }: PiHost): Set<string> {
  const { noTools, noBuiltinTools, tools = [] } = agent.parseArgs(process.argv.slice(2));
  const { defaultTools } = pi.getSettings();
  const chosen = Array.isArray(defaultTools) ? defaultTools.map(String) : undefined;
  const replacesDefaults = chosen?.length === 0 || chosen?.some((entry) => !/^[+-]/.test(entry));
  if (noTools || noBuiltinTools || replacesDefaults) return new Set();
  return new Set(SEARCH_TOOLS.filter((name) => ![...(chosen ?? []), ...tools].includes(`-${name}`)));
}

function builtInTools({ pi, agent }: PiHost, cwd: string, { shellPath, commandPrefix }: ShellSettings) {
  return [
    agent.createReadToolDefinition(cwd, { autoResizeImages: pi.getSettings().images?.autoResize ?? true }),
    agent.createBashToolDefinition(cwd, { shellPath, commandPrefix }),
    agent.createPowerShellToolDefinition(cwd),
    agent.createEditToolDefinition(cwd),
    agent.createWriteToolDefinition(cwd),
    agent.createGrepToolDefinition(cwd),
    agent.createFindToolDefinition(cwd),
    agent.createLsToolDefinition(cwd),
  ] as ToolDefinition[];
}

/** `pi.*` inside Pi: the core tools that Pi has enabled, each called through Pi's hooks. */
export class CoreTools {
  readonly proxies: ToolProxies;
  readonly filterOutput: OutputFilter;
  /** The available tools by name: each is an override, or undefined where Fabric's own handler runs. */
  offered = new Map<string, ToolInfo | undefined>();
  readonly #own: Record<string, CoreAction>;
  readonly #files: FileHooks;
  readonly #cwd: string;
  /** Search tools that programs get although Pi leaves them inactive. */
  readonly #searchTools: Set<string>;
  /** Each run's call order. The key is the run's list of remembered facts, which lives as long as the run. */
  readonly #orders = new WeakMap<object, CallOrder>();

  constructor(
    private readonly host: PiHost,
    private readonly dispatcher: Dispatcher,
    { core, cwd, shell, refresh }: { core: BuiltInProvider; cwd: string; shell: ShellSettings; refresh(): void },
  ) {
    this.#cwd = realLocation(cwd);
    this.#searchTools = searchToolsLeftOn(host);
    const definitions = builtInTools(host, cwd, shell).map((tool) => proxyFor(tool, dispatcher.calls));
    const ownTool = (name: string) => (this.offered.has(name) && !this.offered.get(name) ? this.#own[name] : undefined);
    const wanted = (): ToolDefinition[] =>
      definitions
        .filter(({ name }) => ownTool(name))
        .map((tool) => ({ ...tool, exposure: this.#searchTools.has(tool.name) ? "codemode" : "direct" }));
    this.proxies = new ToolProxies(host.pi, wanted, refresh);
    this.filterOutput = filterByHooks({ dispatcher, proxies: this.proxies });
    this.#files = new FileHooks({ dispatcher, proxies: this.proxies, cwd: this.#cwd, ownTool });
    this.#own = Object.fromEntries(Object.entries(core.actions).filter(([name]) => !this.#files.has(name)));
  }

  has(name: string): boolean {
    return Object.hasOwn(this.#own, name);
  }

  /** Updates `offered` from Pi's current tools, and returns whether it changed. */
  update({ declared, callable }: ToolLoadout, tools: Map<string, ToolInfo>): boolean {
    const among = (list: readonly { name: string }[], name: string): boolean => list.some((tool) => tool.name === name);
    const isOverride = ({ name, sourceInfo }: ToolInfo): boolean =>
      ![`builtin:${name}`, tools.get(TOOL_NAME)?.sourceInfo.path].includes(sourceInfo.path);
    // An override of `read` may guard files or reach another machine, and a local search would bypass it.
    const readsLocally = among(callable, "read") && !isOverride(tools.get("read") as ToolInfo);
    const before = this.offered;
    this.offered = new Map();
    for (const name of Object.keys(this.#own)) {
      const tool = tools.get(name);
      if (!tool) continue;
      // A tool that has been active once is inactive later only because somebody switched it off.
      if (among(declared, name)) this.#searchTools.delete(name);
      const isOn = isOverride(tool)
        ? among(callable, name)
        : among(declared, name) || (this.#searchTools.has(name) && readsLocally);
      if (isOn) this.offered.set(name, isOverride(tool) ? tool : undefined);
    }
    const isSame = ([name, tool]: [string, ToolInfo | undefined]): boolean =>
      before.has(name) && before.get(name)?.parameters === tool?.parameters;
    return before.size !== this.offered.size || ![...this.offered].every(isSame);
  }

  actions(): Actions {
    const actions = [...this.offered].map(([name, override]) => {
      const own = this.#own[name] as CoreAction;
      const shape = override ? overriddenAction(own, this.#asHostTool(override, own)) : own;
      const tool = override && this.#asHostTool(override, shape);
      return [
        name,
        { ...shape, run: (args: CoreArgs, context: BuiltInContext) => this.#run(name, tool, args, context) },
      ];
    });
    const files = this.#files.offered().map(([name, action]) => {
      const run = (args: CoreArgs, context: BuiltInContext) =>
        this.#inOrder(action, context, (started) => this.#files.run(name, args, context, started));
      return [name, { ...action, run }];
    });
    return Object.fromEntries([...actions, ...files]);
  }

  #asHostTool(tool: ToolInfo, action: CoreAction): HostTool {
    return this.dispatcher.hostTool(tool, (rewritten) => knownFields(action, rewritten));
  }

  async #run(name: string, override: HostTool | undefined, given: CoreArgs, context: BuiltInContext): Promise<unknown> {
    const action = this.#own[name] as CoreAction;
    const args = withAbsolutePaths(action, given, context, this.#cwd);
    return this.#inOrder(action, context, (started) => {
      const call = { name, action, args, context, started };
      if (override) return callOverride(call, override);
      const onRedactedEdit = (): void => {
        const parent = this.dispatcher.parentCalls.get(context.runId);
        if (parent) parent.hasRedactedEdit = true;
      };
      const send = () => this.dispatcher.send(name, args, context);
      const filterOutput = (text: string) => this.filterOutput(text, { ...context, command: `${args.command}` });
      return this.proxies.during(() => callOwnTool(this.host, { ...call, onRedactedEdit, filterOutput }, send));
    });
  }

  async #inOrder({ risk }: CoreAction, context: BuiltInContext, run: (started: () => void) => Promise<unknown>) {
    const order = this.#orders.get(context.remembered) ?? new CallOrder();
    this.#orders.set(context.remembered, order);
    const { turn, started } = order.join(risk !== "read");
    try {
      await turn;
      return await run(started);
    } finally {
      started();
    }
  }
}
