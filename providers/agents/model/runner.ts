// What the host needs of a program that can be a child agent, and what it lends that program's runner.
import type { ImagePart } from "../../../guest-types/action.js";
import type { SchemaObject } from "../../../guest-types/json-schema.js";
import type { Usage } from "../../../guest-types/usage.js";
import type { AgentReport, ModelInfo } from "./report.js";
import type { ThinkingBounds, ThinkingLevel } from "./thinking.js";
import type { Tuning } from "./tuning.js";

export type Capability =
  /** It puts each tool call to `judge` first. Without this, all of its `tools` must be approved at launch. */
  | "approvals"
  /** A write policy can rely on that. */
  | "confinement"
  | "steer"
  | "interrupt"
  /** It can go on with a conversation that has ended. */
  | "resume"
  | "thinking"
  | "exactModel"
  | "skills"
  | "seed"
  /** It honours `basePrompt` and `tuning`. */
  | "tuning"
  /** It offers `hostTools` to its model, as recursion needs. */
  | "hostTools";

export interface Skill {
  name: string;
  /** Its Markdown file. */
  path: string;
}

/** A process that speaks JSON lines. The host ends it, with its group, when the child ends. */
export interface RunnerProcess {
  send(message: unknown): void;
  /** Settles as `work` does, or rejects with the tail of stderr if the process ends first. */
  whileAlive<T>(work: Promise<T>): Promise<T>;
  /** Has another process group ended with this one. */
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
}

/** A tool that the child's model sees and the host runs. */
export interface HostTool {
  name: string;
  description: string;
  inputSchema: SchemaObject;
  /** Its line in the system prompt. */
  promptSnippet?: string;
  /** The tools that the model is not shown beside it. */
  hides?: string[];
  run(input: unknown, signal: AbortSignal): Promise<{ text: string; images: ImagePart[]; isError: boolean }>;
}

export interface Dialog {
  method: "select" | "confirm" | "input";
  title: string;
  message?: string;
  options?: string[];
  timeout?: number;
}

/** How a host tool is shown to a model. */
export type HostToolSpec = Omit<HostTool, "run">;

/** What a request comes to, once it is checked and narrowed. */
export interface LaunchSettings {
  model?: string;
  exactModel?: boolean;
  thinking?: ThinkingLevel;
  /** To be added to the runner's own. */
  systemPrompt: string;
  /** In place of the runner's own system prompt. */
  basePrompt?: string;
  tuning?: Tuning;
  /** The skills to list. Without it, the runner finds its own. */
  skills?: Skill[];
  extensions: boolean;
  /** The flags by which a parent Pi chose its extensions. */
  extensionFlags?: string[];
}

/** What stands between a child's call and its tool. */
export interface ExtensionState {
  /** An extension has replaced that tool. */
  isOverridden: boolean;
  hasProjectExtensions: boolean;
}

export interface Launch extends SpawnContext, LaunchSettings {
  id: string;
  name: string;
  /** Private to this child, and kept for its follow-ups. */
  folder: string;
  /** Without it, the runner's default. */
  tools: string[] | undefined;
  thinkingBounds: ThinkingBounds;
  hostTools: HostTool[];
  /** The conversation to go on with. */
  runnerSessionId: string | undefined;
  /** What the child has consumed before this launch. */
  earlierUsage: Usage;
  /** Aborts when the child is to end. */
  signal: AbortSignal;
  /**
   * Rejects unless the parent's policy, and if need be its approver, allows a call such as `pi.bash`.
   * `extended` is for a child that loads Pi's extensions.
   */
  judge(ref: string, args: unknown, signal?: AbortSignal, extended?: ExtensionState): Promise<void>;
  /** The runner's own rules have refused a call. */
  refused(reason: string): void;
  /** Puts an extension's dialog to the user. Undefined is no answer. */
  relay(dialog: Dialog): Promise<string | boolean | undefined>;
  /** Adds to the log. */
  log(text: string): void;
  toolStarted(name: string, input: unknown): void;
  toolEnded(output: string): void;
  /** The model has written a message. */
  said(text: string): void;
  spent(usage: Partial<Usage>): void;
  learned(facts: Pick<AgentReport, "model" | "thinking" | "runnerSessionId">): void;
  /** Ends the child as failed. */
  fail(error: string): void;
}

export interface Conversation {
  /** Sends a message, and gives the last answer once all steering is dealt with. Rejects if the model failed. */
  ask(message: string): Promise<string>;
  /** Called only during `ask`. */
  steer?(message: string): void;
  /** Makes `ask` settle soon, either way. */
  interrupt?(): void;
  close?(): void | Promise<void>;
}

export interface Runner {
  name: string;
  capabilities: readonly Capability[];
  /** Sought on PATH before launch. `install` says how to get it. `minimumVersion` is held against its `--version`. */
  program?: { name: string; install: string; minimumVersion?: string };
  /** The tools that it can give a child, by Pi's names. Without this, any name is passed on. */
  tools?: readonly string[];
  catalog?(place: SpawnContext): Promise<{ models: ModelInfo[]; skills?: Skill[] }>;
  start(launch: Launch): Promise<Conversation>;
}
