import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { Provider } from "../guest-types/action.js";
import { errorMessage, FabricError } from "../guest-types/errors.js";
import { Compiler } from "../kernel/compile/compiler.js";
import { NativeRuntime } from "../kernel/native/runtime.js";
import { dismissReaper, killWithHost } from "../kernel/orphans.js";
import { SandboxPool } from "../kernel/sandbox/pool.js";
import { createPiProvider } from "../providers/pi/index.js";
import { ProcessGroups } from "../providers/pi/process-groups.js";
import type { ShellSettings } from "../providers/pi/shell.js";
import { createRunsProvider, type UndoReport } from "../providers/runs/index.js";
import { createToolsProvider } from "../providers/tools/index.js";
import { type AgentOptions, type Children, wireAgents } from "./agents/wiring.js";
import { loadConfig } from "./config/load.js";
import type { Config, ConfigLayer } from "./config/schema.js";
import { type Approve, Authority } from "./gate/authority.js";
import { Disclosures } from "./gate/disclosures.js";
import { Gate } from "./gate/gate.js";
import { Modes } from "./gate/modes.js";
import { Boundary } from "./gate/outside.js";
import { resolveScope, type Scope } from "./gate/scope.js";
import { Home } from "./home.js";
import { type ExecInput, parseInput } from "./input.js";
import { catchUp } from "./journal/backlog.js";
import { History } from "./journal/history.js";
import { Journal } from "./journal/journal.js";
import { pruner } from "./journal/prune.js";
import { mcpProviders } from "./mcp-servers.js";
import { type Conversation, memoryProvider } from "./memory/provider.js";
import type { Outcome, RunError } from "./outcome.js";
import { Registry } from "./registry/registry.js";
import { allDeclarations } from "./registry/surface.js";
import { rehearse } from "./rehearsal.js";
import { Runs } from "./runs/control.js";
import { type ExecOptions, Executor } from "./runs/executor.js";
import { Inbox, type LateResult } from "./runs/inbox.js";
import { runRecords } from "./runs/run-records.js";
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
}

export interface Fabric {
  readonly cwd: string;
  readonly config: Readonly<Config>;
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
  const { config, cautions, notices } = loadConfig(home, options);
  const { runtime: runtimeName, memoryLimitBytes, checkTimeoutMs } = config.executor;
  const scope = options.scope === undefined ? undefined : resolveScope(options.scope, home.workspace);
  if (scope && runtimeName === "native") {
    throw new FabricError("invalid_config", "A scope cannot confine the native runtime.", {
      hint: 'Set executor.runtime to "quickjs".',
    });
  }
  for (const notice of notices) onNotice(notice);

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
  const prune = pruner(journal, config.journal, store.prune);
  const history = new History(journal);
  const inbox = new Inbox(options.onResultWaiting);
  const registry = new Registry();
  const modes = new Modes(config.approvals, cautions, options.allow ?? []);
  const disclosures = new Disclosures(home.path, runRecords(history));
  const authority = new Authority(modes, new Boundary(home), disclosures, scope, options.approve, options.runsAskApart);
  const gate = new Gate(registry, authority);
  const compiler = new Compiler(ASSETS, checkTimeoutMs);
  const runtime =
    runtimeName === "native"
      ? new NativeRuntime(ASSETS, memoryLimitBytes, home.workspace, new ProcessGroups(killWithHost))
      : new SandboxPool(ASSETS, memoryLimitBytes);
  const executor = new Executor({
    home,
    config,
    registry,
    gate,
    history,
    inbox,
    compiler,
    runtime,
    afterRun: () => void prune(),
  });
  const runs = new Runs(history, executor.active, inbox, disclosures);
  const lent = { home, config, scope, registry, authority, executor, journal, inbox };
  const agents = wireAgents({ ...options.agents, ...lent, assets: ASSETS, shell: options.shell });
  const builtIn = [
    createPiProvider(killWithHost, options.shell),
    createToolsProvider(registry),
    createRunsProvider(runs),
    ...agents.providers,
    ...(options.mcpServers === false ? [] : mcpProviders({ home, config, modes, scope, assets: ASSETS, onNotice })),
    memoryProvider(ASSETS, journal, options.conversation),
    store.provider,
  ].flatMap((provider) => (options.adapt ? (options.adapt(provider) ?? []) : provider));
  for (const provider of builtIn) registry.add(provider, true);
  for (const provider of options.providers ?? []) register(provider);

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
    const written = catchUp(journal.file).then(prune);
    await Promise.allSettled([compiler.close(), runtime.close(), written, ...providers]);
    await Promise.all([journal.close(), store.close()]);
    await dismissReaper();
  }
  let isRehearsed = false;
  let closing: Promise<void> | undefined;

  return {
    cwd: home.workspace,
    config,
    runs,
    children: agents.children,
    exec: (input, execOptions) => executor.exec(input, execOptions),
    call: (ref, args, callOptions) => executor.call(ref, args, callOptions),
    async check(input) {
      const { code = "", payloads = {} } = parseInput(input);
      const checked = await executor.check(code, Object.keys(payloads));
      return ("problems" in checked && checked.problems) || [];
    },
    undo: (runId) => runs.undo(runId),
    declarations: () => allDeclarations(registry),
    tool: () => toolDefinition(registry),
    register,
    takeResults: () => inbox.take(),
    warm() {
      if (closing) return;
      compiler.warm();
      runtime.warm();
      // Whatever is wrong, the first real program will report it.
      if (!isRehearsed) rehearse(executor, runtime).catch(() => {});
      isRehearsed = true;
    },
    close() {
      closing ??= close();
      return closing;
    },
  };
}
