import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { Provider } from "../../guest-types/action.js";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import { Compiler } from "../../kernel/compile/compiler.js";
import { NativeRuntime } from "../../kernel/native/runtime.js";
import { SandboxPool } from "../../kernel/sandbox/pool.js";
import { dismissReaper, killWithHost } from "../../platform/process/orphans.js";
import { ProcessGroups } from "../../platform/process/process-groups.js";
import type { ShellSettings } from "../../platform/process/shell.js";
import { createPiProvider } from "../../providers/pi/index.js";
import { createRunsProvider, type UndoReport } from "../../providers/runs/index.js";
import { createToolsProvider } from "../../providers/tools/index.js";
import { checkAllowed, checkConfigPatterns } from "../config/check-patterns.js";
import { Home } from "../config/home.js";
import { type ConfigVersion, LiveConfig } from "../config/live-config.js";
import type { Config, ConfigLayer } from "../config/schema.js";
import { type Approve, Authorizer } from "../gate/authorizer.js";
import { Disclosures } from "../gate/disclosures.js";
import { Gate } from "../gate/gate.js";
import { Modes } from "../gate/modes.js";
import { resolveScope, type Scope } from "../gate/scope.js";
import { WorkspaceBoundary } from "../gate/workspace-boundary.js";
import { catchUp } from "../journal/backlog.js";
import { History } from "../journal/history.js";
import { Journal } from "../journal/journal.js";
import { type PruneJob, Pruner } from "../journal/prune.js";
import { Inbox, type LateResult } from "../model/inbox.js";
import { type ExecInput, parseInput } from "../model/input.js";
import type { Outcome, RunError } from "../model/outcome.js";
import { knownActions } from "../registry/known-actions.js";
import { Registry } from "../registry/registry.js";
import { Runs } from "../runs/control.js";
import { type ExecOptions, Executor } from "../runs/executor.js";
import { runRecords } from "../runs/run-records.js";
import { Runtimes } from "../runs/runtimes.js";
import { allDeclarations } from "../runs/surface.js";
import { warmUp } from "../runs/warm-up.js";
import { type AgentOptions, type Children, wireAgents } from "./agents.js";
import { McpServers } from "./mcp-servers.js";
import { type Conversation, memoryProvider } from "./memory/provider.js";
import { wireStore } from "./store/wiring.js";
import { type ToolDefinition, toolDefinition } from "./tool.js";

/** The bundle's folder, which also holds the worker, the engine and the guest's image. */
export const ASSETS = dirname(fileURLToPath(import.meta.url));

export interface FabricOptions {
  /** The workspace. The default is the current folder. */
  cwd?: string;
  /** The default is `$FABRIC_EXEC_HOME`, or `~/.fabric-exec`. */
  home?: string;
  /** Above every config file. */
  config?: ConfigLayer;
  /** Below every config file. */
  defaults?: ConfigLayer;
  providers?: readonly Provider[];
  /** Gets each built-in provider, and gives the one to use in its place, or undefined for none. */
  adapt?: (builtIn: Provider) => Provider | undefined;
  /** Answers for the calls whose mode is `ask`. Without it they are denied. */
  approve?: Approve;
  /** Lets `approve` have a question open for each run. By default it has one at a time. */
  runsAskApart?: boolean;
  /** False leaves `mcp.*` to the host: neither `mcp.servers` nor `.mcp.json` is used. */
  mcpServers?: boolean;
  /** Risks, `outside`, ref patterns or `all`, for which `ask` is answered with yes. */
  allow?: readonly string[];
  /** Real paths of the host's own settings. Writes to them are guarded like those to Fabric's. */
  protectedPaths?: readonly string[];
  /** Confines every call to these grants. */
  scope?: Scope;
  shell?: ShellSettings;
  /** The conversation that is going on, for `memory.*`. It is asked at each call. */
  conversation?: () => Conversation | undefined;
  agents?: AgentOptions;
  /** Hears what the user should know, such as settings that are ignored. The default is a process warning. */
  onNotice?: (message: string) => void;
  /** Makes late results wait for `takeResults`, and is called when there is one. */
  onResultWaiting?: () => void;
  /** Set by the CLI. `close` then gives it the pruning that would take more than a moment, and does not wait. */
  handOverPruning?: (job: PruneJob) => void;
}

export interface Fabric {
  readonly cwd: string;
  /** The settings in force. They follow the config files from one program to the next. */
  readonly config: Readonly<Config>;
  /** Whether any approval is other than `allow`, or a scope is set. */
  readonly restrictsCalls: boolean;
  readonly runs: Pick<Runs, "list" | "get" | "show" | "wait" | "stop">;
  readonly children: Children;
  /** Never rejects: every fault of the program or the input is an outcome. */
  exec(input: ExecInput | Record<string, unknown>, options?: ExecOptions): Promise<Outcome>;
  /** One action, through the same gate. Rejects on failure. */
  call(ref: string, args?: unknown, options?: ExecOptions): Promise<unknown>;
  /** What `exec` would refuse this input for. Nothing runs. */
  check(input: ExecInput): Promise<RunError[]>;
  /** Takes back a run's changes to files; by default those of the last run that made any. */
  undo(runId?: string): Promise<UndoReport>;
  /** The TypeScript declarations of every action. */
  declarations(): Promise<string>;
  /** `fabric_exec` as a tool for a model. Its text changes only when the providers do. */
  tool(): ToolDefinition;
  /** Adds a provider, and returns the way to remove it. */
  register(provider: Provider): () => void;
  /** The late results that nobody has had yet. */
  takeResults(): LateResult[];
  /** Starts the checker and the runtime ahead of the first program. */
  warm(): void;
  /** Cancels what runs, and leaves no process behind. */
  close(): Promise<void>;
}

export async function createFabric(options: FabricOptions = {}): Promise<Fabric> {
  const { onNotice = (message) => process.emitWarning(message, "FabricNotice") } = options;
  const home = new Home(options);
  const liveConfig = new LiveConfig(home, options, onNotice);
  const { config } = liveConfig;
  const scope = options.scope === undefined ? undefined : resolveScope(options.scope, home.workspace);

  const troubles = new Set<string>();
  const journal = new Journal(
    home,
    (error) => {
      if (!troubles.has(errorMessage(error))) onNotice(errorMessage(error));
      troubles.add(errorMessage(error));
    },
    scope,
  );
  const store = wireStore(home, config.journal);
  const pruner = new Pruner(journal, config.journal, store.prune);
  const history = new History(journal);
  const inbox = new Inbox(options.onResultWaiting);
  const registry = new Registry();
  const { allow = [], protectedPaths = [] } = options;
  const modes = new Modes(allow);
  const boundary = new WorkspaceBoundary(home, {
    morePlaces: () => [...liveConfig.version.files.map(dirname), ...protectedPaths],
  });
  const disclosures = new Disclosures(home.path, runRecords(history));
  const authority = new Authorizer(modes, boundary, disclosures, scope, options.approve, options.runsAskApart);
  const gate = new Gate(registry, authority);
  const compiler = new Compiler(ASSETS, () => config.executor.checkTimeoutMs);
  const runtimes = new Runtimes(config.executor, ({ runtime, memoryLimitBytes }) =>
    runtime === "native"
      ? new NativeRuntime(ASSETS, memoryLimitBytes, home.workspace, new ProcessGroups(killWithHost))
      : new SandboxPool(ASSETS, memoryLimitBytes),
  );
  const executor = new Executor({
    home,
    config,
    registry,
    gate,
    history,
    inbox,
    compiler,
    runtimes,
    refreshConfig,
    afterRun: () => void pruner.pruneIfDue(),
  });
  const runs = new Runs(history, executor.active, inbox, disclosures);
  const lent = { home, config, scope, registry, authority, executor, journal, inbox };
  const agents = wireAgents({ ...options.agents, ...lent, assets: ASSETS, shell: options.shell });
  const unadapted = [
    createPiProvider(killWithHost, options.shell),
    createToolsProvider(registry),
    createRunsProvider(runs),
    ...agents.providers,
    memoryProvider(ASSETS, journal, options.conversation),
    store.provider,
  ];
  const adapt = options.adapt ?? ((provider) => provider);
  const builtIn = unadapted.flatMap((provider) => adapt(provider) ?? []);
  for (const provider of builtIn) registry.add(provider, true);
  for (const provider of options.providers ?? []) register(provider);
  const removals = new Set<Promise<unknown>>();
  const servers = new McpServers({ home, config, modes, scope, assets: ASSETS, onNotice, install });
  let closing: Promise<void> | undefined;
  liveConfig.applyTo(prepareConfig);

  function prepareConfig(version: ConfigVersion): () => void {
    if (scope && version.config.executor.runtime === "native") {
      throw new FabricError("invalid_config", "A scope cannot confine the native runtime.", {
        hint: 'Set executor.runtime to "quickjs".',
      });
    }
    // A user's provider may replace `store`, so its actions are not the same in every host.
    const known = knownActions(
      registry,
      unadapted.filter((provider) => provider !== store.provider),
    );
    version.notices.push(...checkConfigPatterns(version.approvalLayers, known), ...checkAllowed(allow, known));
    return () => {
      modes.update(version.approvalLayers);
      if (options.mcpServers !== false) servers.update(version);
      authority.revokeGrants((ref) => {
        const entry = registry.only(ref);
        return !entry || modes.of(entry).mode === "deny";
      });
    };
  }

  function refreshConfig(): void {
    if (!closing) liveConfig.refresh();
  }

  /** Adds an MCP server. Once removed it takes no new calls, and is closed when the runs that may be using it have ended. */
  function install(server: Provider): () => void {
    const provider = adapt(server);
    if (!provider) return () => {};
    registry.add(provider, true);
    return () => {
      registry.remove(provider);
      const removal: Promise<unknown> = Promise.all([...executor.active.values()].map(({ finished }) => finished))
        .then(() => provider.close?.())
        .catch((error) => onNotice(errorMessage(error)))
        .finally(() => removals.delete(removal));
      removals.add(removal);
    };
  }

  function register(provider: Provider): () => void {
    // `store` is a likely name for a user's provider, which then replaces the built-in one.
    const replaced = builtIn.find(({ name }) => name === store.provider.name && name === provider?.name);
    if (replaced) registry.remove(replaced);
    registry.add(provider);
    return () => registry.remove(provider);
  }

  async function close(): Promise<void> {
    await executor.close();
    const providers = registry.shelves.map(async ({ provider }) => provider.close?.());
    const written = catchUp(journal.file).then(() => pruner.finish(options.handOverPruning));
    await Promise.allSettled([compiler.close(), runtimes.close(), written, ...providers, ...removals]);
    await Promise.all([journal.close(), store.close()]).finally(() => home.close());
    await dismissReaper();
  }
  let isWarmedUp = false;

  return {
    cwd: home.workspace,
    config,
    get restrictsCalls() {
      return modes.restrictsAnything || scope !== undefined;
    },
    runs,
    children: agents.children,
    exec: (input, execOptions) => executor.exec(input, execOptions),
    call: (ref, args, callOptions) => executor.call(ref, args, callOptions),
    async check(input) {
      refreshConfig();
      const { code = "", payloads = {} } = parseInput(input);
      const checked = await executor.check(code, Object.keys(payloads));
      return ("problems" in checked && checked.problems) || [];
    },
    undo: (runId) => runs.undo(runId),
    async declarations() {
      refreshConfig();
      return allDeclarations(registry);
    },
    tool() {
      try {
        refreshConfig();
      } catch {
        // The next program is refused with this error, which is how the model learns of it.
      }
      return toolDefinition(registry);
    },
    register,
    takeResults: () => inbox.take(),
    warm() {
      if (closing) return;
      compiler.warm();
      runtimes.current.warm();
      // Whatever is wrong, the first real program will report it.
      if (!isWarmedUp) warmUp(executor, runtimes).catch(() => {});
      isWarmedUp = true;
    },
    close() {
      closing ??= close();
      return closing;
    },
  };
}
