// The members that only Fabric's own providers use. The package does not export them, so they may change in any release.
import type { Action, ArgsOf, CallContext, Provider, Workspace } from "./action.js";
import type { CommandLaunch, ConfinedLaunch } from "./commands.js";
import type { Disclosure, SearchFilter } from "./files/disclosure.js";
import type { BackUp } from "./files/overwrite.js";
import type { SeenFiles } from "./files/seen-files.js";
import type { TreeChange, TreeNode, TreeSide } from "./files/tree-change.js";
import type { JsonSchema } from "./json-schema.js";
import type { Kernel, Wording } from "./kernels.js";
import type { Principal } from "./principal.js";
import type { ResumeRules } from "./resume-rules.js";

/** A file's bytes before and after a change. `before` is undefined for a new file. */
export interface FileChange {
  path: string;
  before: Uint8Array | undefined;
  after: Uint8Array;
  /** Identifies a file that has other hard links. */
  linkId?: string;
  /** The outermost folder that the change creates. */
  createsFolder?: string;
  /** How many bytes at the start and at the end of `after` are as in `before`, and so need not be kept twice. */
  shared?: [head: number, tail: number];
  /** Called once the journal has the change, which may be before the journal is synced. */
  onRecorded?(): void;
  /** Asked once the call is aborted, and the answer must be final. Without it, such a change stays in doubt. */
  isMade?(): boolean | Promise<boolean>;
}

/** A move, copy or removal, with a function that reads each of its files. */
export interface AnnouncedTree extends TreeChange, Pick<FileChange, "isMade"> {
  content(side: TreeSide, node: TreeNode): Iterable<Uint8Array>;
}

export interface BuiltInContext extends CallContext {
  readonly kernel: Kernel;
  /** The child agent that makes the call. Its commands get `env`, and groups that it adopts end with it. */
  readonly agent?: Pick<Principal, "id" | "env" | "adopt">;
  /** How long ago this call first began, if it runs again in a run that was taken over. Otherwise 0. */
  readonly waitedMs: number;
  /** For a handler that has waited. If the footprint has changed meanwhile, the call is approved again, or this rejects. */
  reauthorize(): Promise<void> | undefined;
  /** Records that the result holds this content. Unless `isApproved`, it gets the approval for that, or rejects. */
  disclose(content: readonly Disclosure[], options?: { isApproved: boolean }): Promise<void> | undefined;
  /** Whether `disclose` would need no approval for this content. */
  mayDisclose(content: Disclosure): boolean;
  /** What a search of this folder, given by its real path, must leave out. It throws if no search may enter the folder. */
  searchFilter(root: string): SearchFilter;
  /**
   * Makes a file's earlier content durable, so that the change can be undone. Await it before the change.
   * `result` is what the call gives once the change is made, in case the process dies just then.
   */
  beforeChange(change: FileChange | AnnouncedTree, result: unknown): Promise<void>;
  /** Backs up a file before a write in place, which a crash could leave half made. */
  readonly backUp: BackUp;
  /** Guards against writes that would replace someone else's change. */
  readonly seen: SeenFiles;
  /** A fresh path, private to the user, for output that is too long to return. */
  outputPath(): string;
  /** Whether the program may read a property of this name from the call's result. */
  readsProperty(name: string): boolean;
  /** Shows the end of what the call has printed so far to whoever watches the run. */
  showOutput(tail: string): void;
  /** Present if the call was admitted on the condition that its command is confined. Start only what this gives. */
  readonly confine?: (launch: CommandLaunch) => Promise<ConfinedLaunch>;
}

/** Stands in a target's text for a part that is known only when the call runs, such as a variable's value. */
export const UNKNOWN_TEXT = "\0";

/** What rules such as `pi.bash(git status*)` are matched against. */
export interface RuleTargets {
  /** A rule must allow each of these: the simple commands of a command line, say, or the origin of a request. */
  texts: readonly string[];
  /** Rules that restrict also match these, such as `rm x` for `sudo /bin/rm x`. */
  implied?: readonly string[];
  /** The file resources that the call reads and writes besides, as a redirection does. */
  reads?: string[];
  writes?: string[];
  /** Part of the call cannot be judged from its arguments, so no rule allows it. */
  isOpaque?: boolean;
  /** The patterns that a question offers, which together allow the call. */
  suggestions: readonly string[];
}

export interface BuiltInAction<Args = never> extends Action<Args> {
  pythonDescription?: string;
  /** The action's only effect is the one change that it announces with `beforeChange`. */
  undoable?: boolean;
  /** The provider's actions whose work this one does too. A rule or a list of tools that names those holds for it. */
  countsAs?: readonly string[];
  /**
   * True for a call that has no lasting effect but through the calls that it makes. Those are asked about in its place.
   * A resumed run makes it anew, and replays them as if the program had made them.
   */
  transient?(args: Args): boolean;
  /** Its risk lies in the calls that it makes, which are asked about in its place. Unlike a transient call, it is replayed. */
  isApprovedByNestedCalls?: boolean;
  /** What the call does is not kept beyond its conversation's turn or process, so a resumed run makes it anew. */
  isNeverReplayed?: boolean;
  /** Forwards the call to another action: the gate authorizes and records that call in its place. */
  forward?(args: Args): { ref: string; args: unknown };
  /** A loop in the guest. A function after the arguments, unseen by the host, gets each `item`; the call gives `output`. */
  visitor?: { loop: "pages"; item: JsonSchema; output: JsonSchema };
  /** Programs also reach the action through this web global, which adapts its arguments and result. */
  guestGlobal?: "fetch";
  /** Marks a workflow helper. `declare` gets the types of its input and output, and gives its members' declarations. */
  helper?: {
    adapter?: "parallel" | "pipeline" | "log" | "budget" | "display";
    /** Programs may also use it by its name alone. */
    isGlobal?: boolean;
    declare?(input: string, output: string): string[];
  };
  /** Where the schema takes a number, the handler may get an integer past 2^53 as a string of its digits. */
  takesLongIntegers?: boolean;
  /** The arguments with their credentials masked. Only the handler gets the real ones. */
  redact?(args: Args): unknown;
  /** Whether the call can run in the sandbox. Its handler must then honour `context.confine`. */
  isConfinable?(args: Args): boolean;
  /** Lets rules test the call's arguments. The gate asks only if a rule or a question needs it. */
  ruleTargets?(args: Args, workspace: Workspace): RuleTargets | Promise<RuleTargets>;
  /** A `session` answer covers only the `texts` of this call's `ruleTargets`. */
  isApprovedByTarget?: boolean;
  /** Why the text between a rule's parentheses is not valid, if it is not. */
  faultOfRule?(text: string): string | undefined;
  run?(args: Args, context: BuiltInContext): unknown;
}

export interface BuiltInProvider extends Provider, Pick<Action, "hasForeignSchemas"> {
  pythonDescription?: string;
  /** Warnings for the reader of a completed run, given what was remembered and the text of the returned value. */
  caveats?(remembered: readonly unknown[], shown: string, kernel: Kernel): string[];
  /** What to tell a program that asks for an action by a name that the provider lacks. */
  advice?: readonly (readonly [names: RegExp, advice: string | Wording])[];
  /** Its name is a likely one for a variable, so the check refuses its use as a plain value. */
  hasCommonName?: boolean;
  /** Another global on which models look for this provider's actions. A call there throws a hint. */
  mistakenRoot?: string;
  loadResumeRules?(): Promise<ResumeRules>;
}

export function defineBuiltInAction<Schema extends JsonSchema>(
  definition: Omit<BuiltInAction<ArgsOf<Schema>>, "input"> & { input: Schema },
): BuiltInAction<ArgsOf<Schema>> {
  return definition;
}
