import type { Provider } from "../../guest-types/action.js";
import type { UndoReport } from "../../guest-types/run-control.js";
import type { Scope } from "../../guest-types/scope.js";
import type { LateResult } from "../../platform/inbox.js";
import type { ShellSettings } from "../../platform/process/shell.js";
import type { AgentOptions } from "../../providers/agents/dependencies.js";
import type { Children } from "../../providers/agents/index.js";
import type { Conversation } from "../../providers/memory/protocol.js";
import type { ParticipantOptions } from "../../providers/mesh/dependencies.js";
import type { RootParticipant } from "../../providers/mesh/index.js";
import type { Config, ConfigLayer } from "../config/schema.js";
import type { History } from "../journal/history.js";
import type { PruneJob } from "../journal/prune.js";
import type { Approve } from "../model/approval.js";
import type { ExecInput } from "../model/input.js";
import type { Outcome, RunError } from "../model/outcome.js";
import type { SnapshotLog } from "../model/ports.js";
import type { Run } from "../model/run.js";
import type { BackgroundRunner } from "../runs/background-runner.js";
import type { Runs } from "../runs/control.js";
import type { ExecOptions } from "../runs/executor.js";
import type { LanguageSettings, Languages } from "../runs/languages.js";
import type { StartedRuns } from "../runs/started.js";
import type { RunnerOptions } from "./remote/runner.js";
import type { Authority } from "./remote/submitter.js";
import type { ToolDefinition } from "./tool.js";

export interface AttemptParts extends NonNullable<RunnerOptions["attempt"]> {
  recordsFolder: string;
  /** Gives the worker's own languages, if they have these settings. */
  sharedLanguages(settings: LanguageSettings): Languages | undefined;
  snapshots?(run: Run): SnapshotLog;
  attach(history: History): void;
}

export interface FabricOptions {
  /** The workspace. The default is the current folder. */
  cwd?: string;
  /** The default is `$FABRIC_EXEC_HOME`, or `~/.fabric-exec`. */
  home?: string;
  /** Settings that override every config file. */
  config?: ConfigLayer;
  /** Settings that every config file overrides. */
  defaults?: ConfigLayer;
  providers?: readonly Provider[];
  /** Set by an adapter: built-in providers that only it has. One of `providers` with the same name replaces it. */
  hostProviders?: readonly Provider[];
  /** Gets each built-in provider, and gives the one to use in its place, or undefined for none. */
  adapt?: (builtIn: Provider) => Provider | undefined;
  /** Answers for the calls whose mode is `ask`. Without it they are denied. */
  approve?: Approve;
  /** Lets `approve` have a question open for each run. By default it has one at a time. */
  runsAskApart?: boolean;
  /** False leaves `mcp.*` to the host: neither `mcp.servers` nor `.mcp.json` is used. */
  mcpServers?: boolean;
  /** Risks, `outside`, ref patterns or `all`, for which `ask` is answered with yes; or `sandbox`, to confine commands. */
  allow?: readonly string[];
  /** Real paths of the host's own settings. Writes to them are guarded like those to Fabric's. */
  protectedPaths?: readonly string[];
  /** Confines every call to these grants. */
  scope?: Scope;
  /** Set by a worker: each call also needs this authority, and `approve` answers only for it. */
  submitter?: Authority;
  /** Set by a worker, for the Fabric that makes one attempt at a run. */
  attempt?: AttemptParts;
  shell?: ShellSettings;
  /** Gives the current conversation, for `memory.*`. It is called for each call. */
  conversation?: () => Conversation | undefined;
  agents?: AgentOptions;
  /** Joins the project's directory as a root, whose mail comes from `takeResults`. */
  participant?: ParticipantOptions;
  /** Receives what the user should know, such as settings that are ignored. The default is a process warning. */
  onNotice?: (message: string) => void;
  /** Makes late results wait for `takeResults`, and is called when there is one. For mail it has no argument. */
  onResultWaiting?: (result?: LateResult) => void;
  /** Set by the CLI. `close` then gives it the pruning that would take more than a moment, and does not wait. */
  handOverPruning?: (job: PruneJob) => void;
}

export interface Fabric {
  readonly cwd: string;
  /** The settings in force. They follow the config files from one program to the next. */
  readonly config: Readonly<Config>;
  /** Whether any approval is other than `allow`, or a scope is set, or `schema.mode` is `enforce`. */
  readonly restrictsCalls: boolean;
  readonly runs: Pick<Runs, "list" | "get" | "show" | "wait" | "stop" | "startedBy">;
  /** The runs that programs have started in this Fabric with `runs.start`. `close` cancels them. */
  readonly startedRuns: Readonly<Pick<StartedRuns, "active" | "settled" | "stop">>;
  /** For the host: the runs on Temporal. */
  readonly remote: Pick<BackgroundRunner, "has" | "pending" | "answer">;
  readonly children: Children;
  /** The number of background commands that are running. `close` ends them. */
  readonly runningTasks: number;
  readonly participant: RootParticipant;
  /** Never rejects: every fault of the program or the input is an outcome. */
  exec(input: ExecInput | Record<string, unknown>, options?: ExecOptions): Promise<Outcome>;
  /** Calls one action through the same gate. Rejects on failure. */
  call(ref: string, args?: unknown, options?: ExecOptions): Promise<unknown>;
  /** What `exec` would refuse this input for. Nothing runs. */
  check(input: ExecInput): Promise<RunError[]>;
  /** For the host: what its programs may do, or why their calls cannot leave this process. */
  authority(): Promise<Authority | { reason: string }>;
  /** Takes back a run's changes to files; by default those of the last run that made any. */
  undo(runId?: string): Promise<UndoReport>;
  /** The TypeScript declarations of every action. */
  declarations(): Promise<string>;
  /** `fabric_exec` as a tool for a model. Its text changes only when the providers do. */
  tool(): ToolDefinition;
  /** Adds a provider, and returns the function that removes it. */
  register(provider: Provider): () => void;
  /** For a host whose model has other tools too: why `schema.mode` forbids a call of this one, if it does. */
  refuseDirectCall(tool: string): string | undefined;
  /** Returns the late results and messages that have not been delivered yet. */
  takeResults(): LateResult[];
  /** Starts the checker and the runtime ahead of the first program. */
  warm(): void;
  /** Cancels what runs, and leaves no process behind. */
  close(): Promise<void>;
}
