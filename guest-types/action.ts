import type { Static, TSchema } from "@sinclair/typebox";
import type { JsonSchema } from "./json-schema.js";
import type { Kernel } from "./kernels.js";
import type { RegisteredWork, WorkRegistration } from "./mesh/work.js";

export const RISKS = ["read", "write", "execute", "network", "agent"] as const;
export type Risk = (typeof RISKS)[number];

/** What a call reads and writes, as `<namespace>:<name>`. A file is `fs:` and its real path; a folder's tree ends in `/**`. */
export interface Footprint {
  reads?: readonly string[];
  writes?: readonly string[];
  /** The call may also touch anything else, as a shell command may. */
  unknown?: boolean;
  /** The call is no effect, although its risk is not `read`: an HTTP GET, say. It is still approved by its risk. */
  changesNothing?: boolean;
  /** What the call accesses beyond this workspace, other than files: another workspace's run, say. */
  outside?: readonly string[];
  /** The call reads whether its files exist and their size, but not their content. */
  metadataOnly?: boolean;
  /** Those of `reads` that are secret files although their own paths do not say so, as the target of a `.env` link is. */
  secrets?: readonly string[];
}

export interface ImagePart {
  type: "image";
  mimeType: string;
  /** Base64. */
  data: string;
}

export interface Workspace {
  /** The real path of the folder that relative paths start from. */
  readonly cwd: string;
  /** The run that makes the call. */
  readonly runId?: string;
}

export interface PreviewContext extends Workspace {
  /** Names the files below a folder that the diff covers. The call is refused if one changes before it is made. */
  noteShown(paths: readonly string[]): Promise<void>;
}

export interface CallContext extends Workspace {
  /** Aborts when the call is cancelled or its run ends. */
  readonly signal: AbortSignal;
  readonly runId: string;
  /** What this provider's calls have remembered so far in this run, in order. */
  readonly remembered: readonly unknown[];
  /** Keeps plain data for the rest of the run. */
  remember(fact: unknown): void;
  /** Makes another call through the gate, as part of the same run. */
  call(ref: string, args?: unknown): Promise<unknown>;
  /**
   * For a handler that is about to act on other arguments than it was given. They are validated and approved as
   * this call's own, and come back canonical. It rejects if they are refused.
   */
  amend(args: unknown): Promise<unknown>;
  /** Adds to the footprint's `outside` what only the handler could find out. It asks nobody: `amend` does. */
  widen(outside: readonly string[]): void;
  /** Adds an image to the run's outcome. */
  attach(image: ImagePart): void;
  /** Tells whoever watches the run what the call is doing. `renewsDeadline` restarts the deadline, up to `executor.maxTimeoutMs`. */
  progress(message: string, options?: { renewsDeadline: boolean }): void;
  /**
   * Stops the run's deadline from counting while this call works, for calls with a time limit of their own.
   * The run still ends at `executor.maxTimeoutMs`, unless `pastMaximum` is set.
   */
  extendDeadline(options?: { pastMaximum: boolean }): void;
  /**
   * Runs `work` while no other call, in any process, changes anything at, above or below these real paths. Read a file
   * and change it inside one `work`, and make no call from there that changes it too.
   */
  whileLocked<T>(paths: readonly string[], work: (hasWaited: boolean) => Promise<T>): Promise<T>;
  /**
   * Whether the handler may return only as much as the action's `view` needs. That is never so if the program looks at
   * the result. To save time it is so only if the host does not look at it either.
   */
  allowsPartial(reason: "speed" | "size"): boolean;
  /** Lists work of the provider's own in the project's directory, where agents can see, steer and stop it. */
  readonly participants: { register(work: WorkRegistration): RegisteredWork };
}

export interface ViewContext {
  /** The language of the program. */
  readonly kernel: Kernel;
  /** What this call's handler remembered. */
  readonly remembered: readonly unknown[];
  /** Writes a text to a file that the model may read, and gives its path. It throws if that fails. */
  save(text: string): string;
}

/** A schema of zod, valibot, arktype or another library that follows https://standardschema.dev. */
export type StandardSchema = { readonly "~standard": object };
export type AnySchema = JsonSchema | StandardSchema;

export interface Action<Args = never, Schema = JsonSchema> {
  description: string;
  risk: Risk;
  input: Schema;
  output?: Schema;
  /** A third party wrote the schemas, so one that cannot be read checks nothing, and is not refused. */
  hasForeignSchemas?: boolean;
  /** Whether this call is asked about, even if its risk is allowed. */
  needsApproval?(args: Args): boolean | PromiseLike<boolean>;
  /** The fields that may be given as bare arguments, in order. An options object may follow them. */
  positional?: readonly string[];
  /** Without a footprint, the call may touch anything. */
  footprint?(args: Args, workspace: Workspace): Footprint;
  /** The footprint's paths are real and absolute, or name a symlink that the action itself acts on. The gate then resolves none. */
  hasRealPaths?: boolean;
  /** A unified diff of what the call would change, for whoever is asked to approve it. */
  preview?(args: Args, context: PreviewContext): string | undefined | Promise<string | undefined>;
  /**
   * What the model is shown in place of a result that a program returns as it came. If both are records, a field that is
   * returned alone is shown as the same field of the view. It must not change the result.
   */
  // biome-ignore lint/suspicious/noExplicitAny: `output` is optional, so the result has no static type
  view?(result: any, args: Args, context: ViewContext): unknown;
  /** What went wrong, for a result that means failure. The program still gets it, but a resumed run makes the call again. */
  failure?(result: never): string | undefined;
  run?(args: Args, context: CallContext): unknown;
}

export type Actions = Readonly<Record<string, Action<never, AnySchema>>>;

export interface Provider {
  /** The global by which programs reach the provider. Dots nest it, as in `mcp.github`. */
  name: string;
  description: string;
  /** A function is called only for programs that name the provider. It returns a new object when the set changes. */
  actions: Actions | (() => Promise<Actions>);
  /** The refs or providers that it calls. A component waits for those that are not optional. */
  requires?: readonly (string | { ref: string; optional?: boolean })[];
  close?(): void | Promise<void>;
}

// biome-ignore lint/suspicious/noExplicitAny: a plain JSON Schema carries no static type, and its handler must still compile
type StaticOf<Schema> = Schema extends TSchema ? Static<Schema> : any;
export type ArgsOf<S> = S extends { "~standard": { types?: { output: infer Args } } } ? Args : StaticOf<S>;

type Defined<Schema> = Action<ArgsOf<Schema>, AnySchema>;

/** The one definition from which an action's validator, aliases, call forms, declaration and docs are derived. */
export function defineAction<S extends AnySchema>(definition: Omit<Defined<S>, "input"> & { input: S }): Defined<S> {
  return definition;
}

/** An action as `tools.describe` shows it. */
export interface ActionInfo {
  ref: string;
  provider: string;
  name: string;
  description: string;
  risk: Risk;
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
}
