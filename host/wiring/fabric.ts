import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { Provider } from "../../guest-types/action.js";
import { errorMessage } from "../../guest-types/errors.js";
import { MiB } from "../../guest-types/limits.js";
import { evaluate } from "../../kernel/evaluate.js";
import { SandboxPool } from "../../kernel/sandbox/pool.js";
import { onFirstUse } from "../../platform/async.js";
import { Inbox } from "../../platform/inbox.js";
import { stopIdleReaper } from "../../platform/process/orphans.js";
import { COUNCIL, workflowAgent } from "../../providers/agents/composition/helpers.js";
import { backgroundReporter } from "../../providers/agents/handoff/slot.js";
import { createAgentProviders } from "../../providers/agents/index.js";
import { createComponentsProvider } from "../../providers/components/index.js";
import { createHttpProvider } from "../../providers/http/index.js";
import { Mesh } from "../../providers/mesh/index.js";
import { createPiProvider } from "../../providers/pi/index.js";
import { createRunsProvider } from "../../providers/runs/index.js";
import { createStateProvider } from "../../providers/state/index.js";
import { createStore } from "../../providers/store/index.js";
import { createTasksProvider } from "../../providers/tasks/index.js";
import { createToolsProvider } from "../../providers/tools/index.js";
import { createWorkflowProvider } from "../../providers/workflow/index.js";
import { Home } from "../config/home.js";
import { LiveConfig } from "../config/live-config.js";
import { projectOf } from "../config/saved-rules.js";
import { QuestionFolder } from "../gate/approval/live-view/question-folder.js";
import { Gate } from "../gate/gate.js";
import { catchUp } from "../journal/backlog.js";
import { History } from "../journal/history.js";
import { Journal } from "../journal/journal.js";
import { Pruner } from "../journal/prune.js";
import { parseInput } from "../model/input.js";
import { Registry } from "../registry/registry.js";
import { Runs } from "../runs/control.js";
import { Executor } from "../runs/executor.js";
import { StartedRuns } from "../runs/started.js";
import { allStubs } from "../runs/stubs.js";
import { allDeclarations } from "../runs/surface.js";
import { approvalParts } from "./approvals.js";
import { authorityOf, scopeOf } from "./authority.js";
import { ConfiguredProviders } from "./components/configured.js";
import type { Fabric, FabricOptions } from "./fabric-types.js";
import { createHostServices } from "./host-services.js";
import { createLanguages } from "./languages.js";
import { memoryProvider } from "./memory/provider.js";
import { configConsumer } from "./reload.js";
import { TemporalRunner } from "./remote/runner.js";
import { residency } from "./resident.js";
import { schemaParts } from "./schema.js";
import { createTasks } from "./tasks.js";
import { toolDefinition } from "./tool.js";

/** The bundle's folder, which also holds the worker, the engine and the guest's image. */
export const ASSETS = dirname(fileURLToPath(import.meta.url));

const PREDICATE_MEMORY_BYTES = 16 * MiB;

export async function createFabric(options: FabricOptions = {}): Promise<Fabric> {
  const { onNotice = (message) => process.emitWarning(message, "FabricNotice") } = options;
  const home = new Home(options);
  const liveConfig = new LiveConfig(home, options, onNotice);
  const { config } = liveConfig;
  const scope = scopeOf(options, home);

  const views = new QuestionFolder(home);
  const reportedErrors = new Set<string>();
  const journal = new Journal(
    home,
    (error) => {
      if (!reportedErrors.has(errorMessage(error))) onNotice(errorMessage(error));
      reportedErrors.add(errorMessage(error));
    },
    scope,
  );
  journal.isWatched = () => views.isWatched();
  const store = createStore(home, config.journal);
  const pruner = new Pruner(journal, config.journal, store.prune);
  const history = new History(journal);
  const inbox = new Inbox(options.onResultWaiting);
  const registry = new Registry();
  const { allow = [], submitter, attempt } = options;
  attempt?.attach(history);
  const { modes, sandbox, disclosures, authorizer } = approvalParts(options, { liveConfig, history, views, onNotice });
  const mesh: Mesh = new Mesh({
    home,
    config,
    scope,
    project: () => projectOf(home),
    participant: submitter ? undefined : options.participant,
    onResultWaiting: options.onResultWaiting,
    onCheck: () => void agents.lookForWork(),
    checkPublish: (event, context) => agents.requireTokensToWake(event, context),
    onRootEvent: (event, data) => agents.onRootEvent(event, data),
    run: (id) => host.run(id),
    warn: journal.onTrouble,
  });
  const state = createStateProvider(home, journal.onTrouble);
  const schema = schemaParts({ config, state, history, registry, mesh, onNotice });
  const gate = new Gate(registry, authorizer, mesh, schema);
  const kernels = createLanguages(ASSETS, home, config);
  const authority = () => authorityOf(options, config, modes.sources, host);
  const setWorking = backgroundReporter(options.agents?.session);
  const remote = new TemporalRunner({
    ...{ history, config, authority, onNotice, attempt, setWorking },
    approve: (request, asking) => options.approve?.(request, asking) ?? "nobody",
    inTurn: (request, ask) => authorizer.inTurn(request, ask),
  });
  const executor = new Executor({
    home,
    config,
    registry,
    gate,
    history,
    inbox,
    languages: attempt?.sharedLanguages(config.executor) ?? kernels.languages,
    snapshots: attempt?.snapshots,
    remote,
    builtIns: () => unadapted,
    refreshConfig,
    // An attempt reads its new rows by their rowids, which pruning would make SQLite reuse.
    afterRun: () => void (attempt ?? pruner.pruneIfDue()),
  });
  const { shell = {} } = options;
  const { filterOutput = async (output) => output } = shell;
  const runs = new Runs(history, executor.active, inbox, disclosures, filterOutput, remote);
  const startedRuns = new StartedRuns(executor, runs, journal, inbox, setWorking);
  const inPiSession = options.agents?.session !== undefined;
  const tool = (kernel = config.executor.kernel) =>
    toolDefinition(registry, { ...config.executor, kernel }, modes, schema.limit);
  const host = createHostServices({ tool, registry, authorizer, gate, executor, history, inPiSession });
  // An actor's `validWhile` runs in a small sandbox of its own, whichever runtime the programs have.
  const predicates = new SandboxPool(ASSETS, PREDICATE_MEMORY_BYTES);
  const agents = createAgentProviders(
    {
      ...options.agents,
      ...host,
      config,
      inbox,
      directory: mesh,
      assets: ASSETS,
      residency: residency(ASSETS, home, config, options),
      approvals: () => modes.sources,
      isWorker: submitter !== undefined,
      deniesAgents: () =>
        config.schema.mode === "enforce" ||
        config.agents.maxDepth === 0 ||
        modes.ofRecorded("agents.create", "agent").mode === "deny",
      evaluate: (source, argument) => evaluate(predicates, source, argument),
    },
    mesh.agentActions,
  );
  const tasks = createTasks({ executor, history, disclosures, inbox, filterOutput });
  // These have names that are likely for a variable, and for a user's provider, which then replaces the built-in one.
  const replaceable: Provider[] = [
    store.provider,
    mesh.provider,
    createHttpProvider(sandbox.connect),
    createTasksProvider(tasks),
    createComponentsProvider(
      onFirstUse(async () => new (await import("./components/control.js")).Components(registry, configured, config)),
    ),
    ...(options.hostProviders ?? []),
    createWorkflowProvider(workflowAgent, (id) => executor.active.get(id)?.run),
    COUNCIL,
    state,
    schema.provider,
  ].map((provider) => Object.assign(provider, { hasCommonName: true }));
  const unadapted: Provider[] = [
    createPiProvider(shell, tasks),
    createToolsProvider(registry, (ref) => registry.only(ref)?.definition),
    createRunsProvider(runs, startedRuns),
    ...agents.providers,
    memoryProvider(ASSETS, journal, options.conversation),
    ...replaceable,
  ];
  const adapt = options.adapt ?? ((provider) => provider);
  const builtIn = unadapted.flatMap((provider) => adapt(provider) ?? []);
  for (const provider of builtIn) registry.add(provider, true);
  for (const provider of options.providers ?? []) register(provider);
  const configured = new ConfiguredProviders({ registry, executor, adapt, register, onNotice });
  const servers = options.mcpServers === false ? undefined : { home, config, modes, scope, assets: ASSETS, onNotice };
  // The actions under a replaceable name are not the same in every host.
  const fixedProviders = unadapted.filter((provider) => !replaceable.includes(provider));
  liveConfig.applyTo(
    configConsumer({ registry, fixedProviders, modes, authorizer, home, configured, servers, scope, allow }),
  );
  let closing: Promise<void> | undefined;
  let isWarmedUp = false;

  function refreshConfig(): void {
    if (!closing) liveConfig.refresh();
  }

  function register(provider: Provider): () => void {
    const hasItsName = ({ name }: Provider): boolean => name === provider?.name;
    return registry.replace(replaceable.some(hasItsName) ? builtIn.find(hasItsName) : undefined, provider);
  }

  async function close(): Promise<void> {
    agents.stopTakingWork();
    await Promise.all([executor.close(), tasks.close()]);
    await Promise.all([mesh.stopWork(), remote.close()]);
    const providers = registry.entries.map(async ({ provider }) => provider.close?.());
    const written = catchUp(journal.file).then(() => (attempt ? undefined : pruner.finish(options.handOverPruning)));
    await Promise.allSettled([kernels.close(), written, ...providers, configured.close()]);
    await Promise.all([mesh.close(), predicates.close(), journal.close(), store.close(), sandbox.close()]).finally(() =>
      home.close(),
    );
    await stopIdleReaper();
  }

  await schema.transactions.recover();
  await mesh.join();
  await agents.lookForWork();
  return {
    cwd: home.workspace,
    config,
    get restrictsCalls() {
      return modes.restrictsAnything || (scope ?? submitter) !== undefined || config.schema.mode === "enforce";
    },
    runs,
    startedRuns,
    remote,
    children: agents.children,
    get runningTasks() {
      return tasks.running;
    },
    participant: mesh.root,
    exec: (input, execOptions) => executor.exec(input, execOptions),
    call: async (ref, args, callOptions) => (await executor.call(ref, args, callOptions)).value,
    async check(input) {
      refreshConfig();
      const checked = await executor.check(parseInput(input));
      return ("problems" in checked && checked.problems) || [];
    },
    authority,
    undo: (runId) => runs.undo(runId),
    async declarations() {
      refreshConfig();
      return config.executor.kernel === "python" ? allStubs(registry) : allDeclarations(registry);
    },
    tool() {
      try {
        refreshConfig();
      } catch {
        // The next program is refused with this error, which is how the model learns of it.
      }
      return tool();
    },
    register,
    refuseDirectCall: schema.refuseDirectCall,
    takeResults: () => [...inbox.take(), ...mesh.takeResults()],
    warm() {
      if (closing) return;
      executor.language.warm();
      // Whatever is wrong, the first real program will report it.
      if (!isWarmedUp) executor.rehearse().catch(() => {});
      isWarmedUp = true;
    },
    close() {
      closing ??= close();
      return closing;
    },
  };
}
