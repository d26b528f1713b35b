import type { ImagePart } from "./action.js";
import type { Catalog } from "./catalog.js";
import type { CommandSandbox } from "./commands.js";
import type { SchemaObject } from "./json-schema.js";
import type { Kernel } from "./kernels.js";
import type { Principal } from "./principal.js";
import type { Scope } from "./scope.js";
import type { TokenCount, Usage } from "./usage.js";

export interface HomePaths extends Readonly<Record<"path" | "workspace" | "workspaceKey", string>> {
  readonly owners: { readonly folder: string; self(): string; isAlive(owner: string): boolean };
  folder(...names: string[]): string;
  outputPath(runId: string): string;
}

/** A run as a provider sees it. One run always has the same handle. */
export interface RunHandle {
  readonly id: string;
  readonly principal: Principal | undefined;
  readonly agentBudget: number | undefined;
  readonly tokens: TokenCount;
  readonly hasEnded: boolean;
  readonly ended: Promise<{ status: string }>;
  /** Sends a child's late result to the run's listener. It is undefined if the run has no listener. */
  readonly announce: ((result: ToolAnswer & { id: string }) => void) | undefined;
  addUsage(usage: Usage): void;
  /** Counts the replayed calls that remembered this fact. */
  countReplayed(fact: unknown): number;
}

export type ToolAnswer = { text: string; images: ImagePart[] };
export type ExecAnswer = ToolAnswer & { runId: string; isError: boolean; denials: string[] };
/** `shown` is the action's view of `value`. */
export type CallAnswer = ToolAnswer & { value: unknown; shown: unknown; notes: string[]; isEmpty(): boolean };

/** What the host offers to a built-in provider. */
export interface HostServices {
  home: HomePaths;
  catalog: Catalog;
  scope: Scope | undefined;
  /** The gate judges a path in an aliased tree as the same path in its origin. */
  aliases: { add(path: string, origin: string): void; original(resource: string): string };
  /** `isOn` says whether the approval mode confines commands, if this machine can. */
  sandbox: Pick<CommandSandbox, "whyUnavailable"> & { isOn(): boolean };
  /** Rejects unless a call that runs elsewhere is allowed and, if need be, approved. Nothing is run or recorded. */
  authorize(by: Principal, ref: string, args: unknown, signal: AbortSignal): Promise<void>;
  exec(input: unknown, as: Principal, options: { signal: AbortSignal; nativeRefusal?: string }): Promise<ExecAnswer>;
  call(
    ref: string,
    args: unknown,
    as: Principal,
    options: { signal: AbortSignal; textOnly?: true },
  ): Promise<CallAnswer>;
  run(id: string): RunHandle | undefined;
  /** The ids of a run and of the runs that it resumes. */
  lineage(runId: string): Promise<string[]>;
  refreshActions(provider: string): Promise<{ names: string[]; error?: string }>;
  tool(kernel?: Kernel): { name: string; description: string; inputSchema: SchemaObject };
  resolveScope(scope: Scope, cwd: string): Scope;
  isTrusted(file: string, bytes: Uint8Array): boolean;
  warn(error: unknown): void;
}
