// The interface between the host and a runner, which runs a child agent in a program such as Pi.
import type { ImagePart } from "../../../guest-types/action.js";
import type { SchemaObject } from "../../../guest-types/json-schema.js";
import type { EventData } from "../../../guest-types/mesh/directory.js";
import type { Usage } from "../../../guest-types/usage.js";
import type { AgentReport, ModelInfo } from "./report.js";
import type { ThinkingBounds, ThinkingLevel } from "./thinking.js";
import type { Tuning } from "./tuning.js";

export type Capability =
  /** The runner calls `judge` before each tool call. Otherwise all of its `tools` must be approved at launch. */
  | "approvals"
  /** No tool call bypasses `judge`, so a write policy can be enforced. */
  | "confinement"
  /** Whenever the launch has a `shell`, the runner gives its `bash` calls to that. Otherwise they are only judged. */
  | "sandbox"
  | "steer"
  /** A runner with `answersOnce` takes follow-ups while it answers. Any other runner takes them without this. */
  | "followUp"
  /** The runner can park an idle run, and resume it. */
  | "sleep"
  | "persona"
  | "interrupt"
  /** The runner can continue a conversation that has ended. */
  | "resume"
  | "thinking"
  | "exactModel"
  | "skills"
  | "seed"
  | "compact"
  /** The runner keeps a Pi session file, and calls `concludeTurn` when a host tool's result asks for that. */
  | "handoff"
  /** The runner applies `basePrompt` and `tuning`. */
  | "tuning"
  /** The runner offers `hostTools` to its model, which recursion needs. */
  | "hostTools";

export interface Skill {
  name: string;
  /** The path of the skill's Markdown file. */
  path: string;
}

export interface RunnerCatalog {
  models: ModelInfo[];
  skills?: Skill[];
  /** The tools that it has here, if they depend on what is installed. `mcp__server__*` is a whole MCP server. */
  tools?: string[];
}

/** A process that speaks JSON lines. The host ends it, with its group, when the child ends. */
export interface RunnerProcess {
  send(message: unknown): void;
  /** Settles as `work` does, or rejects with the tail of stderr if the process ends first. */
  whileAlive<T>(work: Promise<T>): Promise<T>;
  /** Registers another process group, which the host then kills together with this one. */
  adopt(groupId: number): void;
}

export interface SpawnContext {
  cwd: string;
  env: NodeJS.ProcessEnv;
  /** Starts the runner's `program`. A line whose start matches `ignored` is not read. */
  spawn<Message>(
    args: string[],
    onMessage: (message: Message) => void,
    env?: NodeJS.ProcessEnv,
    ignored?: RegExp,
  ): RunnerProcess;
  /** Runs the runner's `program` to its end, with `input` on stdin. `failure` describes an exit other than 0. */
  runOnce(args: string[], input: string): Promise<{ stdout: string; failure?: string }>;
}

/** A tool that the child's model sees and the host runs. */
export interface HostTool {
  name: string;
  description: string;
  inputSchema: SchemaObject;
  /** The tool's line in the system prompt. */
  promptSnippet?: string;
  /** The tools to hide from the model while this one is offered. */
  hides?: string[];
  /** With `needsConclusion`, the runner calls the launch's `concludeTurn` once this turn's results are in its session. */
  run(
    input: unknown,
    signal: AbortSignal,
  ): Promise<{ text: string; images: ImagePart[]; isError: boolean; needsConclusion?: boolean }>;
}

/** What a handoff leaves in its caller's conversation. */
export interface TurnConclusion {
  /** It replaces the program's result. */
  result?: { completed: boolean };
  /** A hidden message that follows the result. */
  message?: { customType: string; content: string };
}

export interface CommandResult {
  /** What to show the model: the output, shortened if it is long, and why the command failed. */
  text: string;
  output: string;
  exitCode: number;
}

/** Runs a child's commands as the host's `pi.bash`, so that the sandbox confines them. */
export interface HostShell {
  /** What the model must know about the sandbox, for the tool's description. */
  guidance: string;
  /** The fields to add to the tool's `command` and `timeout`. */
  fields: Record<string, SchemaObject>;
  /** Rejects if the command is denied, times out or is aborted. */
  run(input: unknown, signal: AbortSignal): Promise<CommandResult>;
}

export interface Dialog {
  method: "select" | "confirm" | "input";
  title: string;
  message?: string;
  options?: string[];
  timeout?: number;
}

/** The part of a host tool that a model sees. */
export type HostToolSpec = Omit<HostTool, "run">;

/** The runner's settings from a request, after validation and narrowing. */
export interface LaunchSettings {
  model?: string;
  exactModel?: boolean;
  persona?: string;
  thinking?: ThinkingLevel;
  /** Text to append to the runner's own system prompt. */
  systemPrompt: string;
  /** Text that replaces the runner's own system prompt. */
  basePrompt?: string;
  tuning?: Tuning;
  /** The skills to list. If absent, the runner discovers its own. */
  skills?: Skill[];
  extensions: boolean;
  /** The flags by which a parent Pi chose its extensions. */
  extensionFlags?: string[];
}

/** How a child's Pi extensions could affect one of its tool calls. */
export interface ExtensionState {
  /** An extension has replaced the tool that is called. */
  isOverridden: boolean;
  hasProjectExtensions: boolean;
}

export interface Launch extends SpawnContext, LaunchSettings {
  id: string;
  name: string;
  /** A folder that is private to this child, and is kept for its follow-ups. */
  folder: string;
  /** The tools to offer. Undefined means the runner's default. */
  tools: string[] | undefined;
  thinkingBounds: ThinkingBounds;
  hostTools: HostTool[];
  /** Present if the runner declares `sandbox`, and the child's commands are to be confined. */
  shell: HostShell | undefined;
  /** The id of the conversation to continue. */
  runnerSessionId: string | undefined;
  /** The locator of the hosted run to attach to. */
  locator: unknown;
  /** Throws unless the locator was stored. Undefined removes it. */
  saveLocator(locator: unknown): void;
  /** The child's usage before this launch. */
  earlierUsage: Usage;
  /** This signal aborts when the child must end. */
  signal: AbortSignal;
  /**
   * Rejects unless the parent's policy, and if need be its approver, allows a call such as `pi.bash`.
   * `extended` is for a child that loads Pi's extensions.
   */
  judge(ref: string, args: unknown, signal?: AbortSignal, extended?: ExtensionState): Promise<void>;
  /** Carries out the handoff that a program of this turn has scheduled. */
  concludeTurn(signal: AbortSignal): Promise<TurnConclusion>;
  /** Reports that the runner's own rules have refused a call. */
  refused(reason: string): void;
  /** Shows an extension's dialog to the user. Gives undefined if nobody answers. */
  relay(dialog: Dialog): Promise<string | boolean | undefined>;
  /** Appends to the child's log. `role` marks words of the model's that are no turn of their own. */
  log(text: string, role?: "assistant" | "note"): void;
  toolStarted(name: string, input: unknown): void;
  toolEnded(output: string, outcome?: { tool?: string; isError?: boolean }): void;
  /** Reports a message from the model, which counts as a turn. */
  said(text: string): void;
  /** Reports that the model has been given a message from `ask` or `steer`, which makes its receipt true sooner. */
  heard(message: string): void;
  /** Reports a lifecycle event, such as `pi.turn_end`, to the child's subscribers. */
  emit(event: string, data?: EventData): void;
  spent(usage: Partial<Usage>): void;
  learned(facts: Pick<AgentReport, "model" | "thinking" | "runnerSessionId" | "sleeping" | "outcome">): void;
  /** Ends the child as failed. */
  fail(error: string): void;
}

export interface Conversation {
  /** Sends a message, and gives the last answer once all steering is answered. Rejects if the model failed. */
  ask(message: string, images?: ImagePart[]): Promise<string>;
  /** The host calls this only during `ask`. If it gives a promise that rejects, the message was not delivered. */
  steer?(message: string): unknown;
  /** Like `steer`, for the capability `followUp`. */
  followUp?(message: string): unknown;
  setSleeping?(isSleeping: boolean): Promise<unknown>;
  /** Summarizes the conversation. The host never calls this during `ask`. */
  compact?(instructions: string): Promise<void>;
  /** Makes `ask` resolve or reject soon. */
  interrupt?(): void;
  close?(): void | Promise<void>;
}

export interface Runner {
  name: string;
  capabilities: readonly Capability[];
  /** The executable to find on PATH. `install` says how to get it; `minimumVersion` is compared with `--version`. */
  program?: { name: string; install: string; minimumVersion?: string };
  /** The tools that the runner can give a child, by Pi's names. If absent, any name is passed on. */
  tools?: readonly string[];
  /** If present, the runner cannot hold a child to a list of tools for this reason, and such a list is refused. */
  whyNoToolList?: string;
  /** The host calls `ask` only once for a child, so it corrects no answer and queues no follow-up. */
  answersOnce?: boolean;
  catalog?(place: SpawnContext): Promise<RunnerCatalog>;
  start(launch: Launch): Promise<Conversation>;
}
