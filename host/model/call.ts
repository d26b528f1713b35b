import type { Footprint, ImagePart, Risk, Workspace } from "../../guest-types/action.js";
import type { FileChange } from "../../guest-types/built-in.js";
import type { Confinement } from "../../guest-types/commands.js";
import { cancellation, type ErrorData, FabricError } from "../../guest-types/errors.js";
import type { Disclosure } from "../../guest-types/files/disclosure.js";
import { isRecord } from "../../guest-types/json-schema.js";
import type { CallView, Principal } from "../../guest-types/principal.js";
import { type Access, hasEffect } from "../../guest-types/resources.js";
import type { FileVersion } from "../../platform/fs/file-version.js";
import { clip, oneLine } from "../../platform/values/clip.js";
import { keysOf } from "../../platform/values/many-keys.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { Deadline } from "./deadline.js";
import type { CallOutcome, CallRecord } from "./outcome.js";

const SUMMARY_CHARS = 80;
const RECORDED_ERROR_CHARS = 500;

export type CallResult = { value?: unknown };

/** The part of a run that its calls and their approval need. */
export interface CallOwner {
  readonly id: string;
  readonly workspace: Workspace;
  readonly principal: Principal | undefined;
  readonly calls: Call[];
  readonly elapsedMs: number;
  readonly deadline?: Deadline;
  readonly attempt?: { nextIndex(): number };
  readonly reads?: { noteShown(paths: readonly string[]): Promise<void> };
}

/** The program gets an error, yet the call counts as done, so that nobody makes it again. */
export class LostResult extends FabricError {
  constructor(
    readonly call: Call,
    reason = "is too large, too deeply nested or unreadable",
  ) {
    super("result_lost", `${call.ref} was carried out, but its result ${reason}.`, {
      hint: "Do not repeat it. To go on without the result, catch this error.",
    });
  }
}

/** One call, from its arrival to its end. The gate fills it in stage by stage. */
export class Call<Owner extends CallOwner = CallOwner> implements Access {
  action: RegisteredAction | undefined;
  risk: Risk = "read";
  args: unknown;
  /** The arguments that the handler acts on, if it changed them. Replay still matches the call by `args`. */
  amendedArgs: unknown;
  /** What the action's Standard Schema made of the arguments, which need not be plain data. */
  parsed: { args: unknown } | undefined;
  /** The action wants this call confirmed, whatever its mode. */
  needsApproval = false;
  footprint: Footprint = {};
  summary = "";
  outcome: CallOutcome = "running";
  /** The handler was entered, so the call may have had its effect. */
  started = false;
  /** The file change that the handler announced, and the call's result should that change be made. */
  change: (Pick<FileChange, "isMade"> & { result: unknown }) | undefined;
  replayed = false;
  transient = false;
  /** The program does not inspect the result; at most it returns it. */
  isOnlyReturned = false;
  /** The program that makes the call itself. */
  program: { readsProperty(name: string): boolean } | undefined;
  /** The result may hold only what the action's view needs. */
  isPartial = false;
  approval: CallRecord["approval"];
  /** The call runs outside Fabric, which only authorizes it. */
  isExternal = false;
  /** What its command may touch, if it is to run in the sandbox. It is final once the call has started. */
  confinement: Confinement | undefined;
  /** The content that the result holds beyond the footprint. */
  discloses: Disclosure[] | undefined;
  /** Content that awaits approval. With `isCallApproved`, the call itself needs no more. */
  pendingDisclosure: { content: readonly Disclosure[]; isCallApproved: boolean } | undefined;
  error: ErrorData | undefined;
  /** The result is held, like `args`, only until the journal has it. */
  result: CallResult | undefined;
  facts: unknown[] | undefined;
  images: ImagePart[] | undefined;
  versions: { read?: FileVersion[]; changed?: FileVersion[] } | undefined;
  isAwaitingApproval = false;
  /** An earlier attempt wrote its record, which stands. */
  isRecorded = false;
  /** How long ago an earlier attempt made this call, which was still open when that attempt ended. */
  waitedMs = 0;
  /** Tells the replay of a run that was taken over that this call of the program has no recorded answer. */
  onUnanswered: (() => void) | undefined;
  /** Its place in `run.calls`. */
  readonly position: number;
  #index: number | undefined;
  #startMs: number;
  #durationMs: number | undefined;
  #controller: AbortController | undefined;
  #aborted = false;
  #outside: readonly string[] | undefined;
  #releases: (() => void)[] | undefined;

  /** `bytes` is the rough size of the arguments, and later of the result too. */
  constructor(
    readonly run: Owner,
    public ref: string,
    public bytes: number,
    readonly parent?: Call<Owner>,
  ) {
    this.position = run.calls.push(this) - 1;
    this.#startMs = run.elapsedMs;
  }

  /** Its number in the journal. That differs from `position` only in a run that was taken over. */
  get index(): number {
    this.#index ??= this.run.attempt?.nextIndex() ?? this.position;
    return this.#index;
  }

  /** Makes this the call that an earlier attempt recorded. */
  continueRecord({ index, startMs, durationMs }: CallRecord, hasEnded: boolean): void {
    this.isRecorded = true;
    this.waitedMs = Math.max(0, this.#startMs - startMs);
    this.#index = index;
    this.#startMs = startMs;
    if (hasEnded) this.#durationMs = durationMs;
  }

  /** The signal is created on first use, since most calls never read it. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#aborted) this.#controller.abort(cancellation());
    return this.#controller.signal;
  }

  get aborted(): boolean {
    return this.#aborted;
  }

  get isConfined(): boolean {
    return this.started && this.confinement !== undefined;
  }

  get isEffect(): boolean {
    return !this.transient && hasEffect(this);
  }

  /** For a cancelled call: it is certain that the call had no effect, and never will. */
  get hadNoEffect(): boolean {
    if (!this.started) return true;
    return this.action?.definition.undoable === true && (!this.change || this.change.isMade !== undefined);
  }

  get record(): CallRecord {
    const { index, ref, risk, outcome, summary, error, approval, replayed, parent } = this;
    const record: CallRecord = {
      index,
      ref,
      risk,
      outcome,
      summary,
      startMs: rounded(this.#startMs),
      durationMs: rounded(this.#durationMs ?? 0),
    };
    if (error) record.error = { code: error.code, message: clip(error.message, RECORDED_ERROR_CHARS) };
    if (approval) record.approval = approval;
    if (this.isConfined) record.confined = true;
    if (replayed) record.replayed = true;
    if (this.action?.definition.helper?.adapter === "display") record.displayOnly = true;
    if (parent) record.parent = parent.index;
    return record;
  }

  /** Only for a call whose action is resolved. */
  get view(): CallView {
    const { ref, risk, args, footprint } = this;
    const { path, name, provider, definition } = this.action as RegisteredAction;
    const { countsAs = [] } = definition;
    const [inProgram, isHelper] = [!!this.program, !!definition.helper];
    return { ref, path, provider: provider.name, name, risk, countsAs, args, footprint, inProgram, isHelper };
  }

  setAction(action: RegisteredAction): void {
    this.action = action;
    this.ref = action.ref;
    this.risk = action.definition.risk;
  }

  /** The arguments for the action's footprint, preview and view. */
  get actionArgs(): unknown {
    return this.parsed ? this.parsed.args : (this.amendedArgs ?? this.args);
  }

  setArguments(args: unknown): void {
    this.args = this.action?.definition.redact?.(args) ?? args;
    const fields = isRecord(args) ? args : { args };
    const main =
      fields[this.action?.definition.positional?.[0] ?? ""] ??
      fields[keysOf(fields).find((key) => typeof fields[key] !== "object") ?? ""];
    if (main !== undefined && typeof main !== "object") this.summary = oneLine(`${main}`, SUMMARY_CHARS);
    this.transient = this.action?.definition.transient?.(args) ?? false;
  }

  /** Keeps the outside resources that `widen` has added. An effect that has started stays one, whatever it is amended to. */
  setFootprint(footprint: Footprint): void {
    const staysEffect = footprint.changesNothing && this.started && this.isEffect;
    this.footprint = staysEffect ? { ...footprint, changesNothing: false } : footprint;
    if (this.#outside) this.widen(this.#outside);
  }

  widen(outside: readonly string[]): void {
    this.#outside = [...new Set([...(this.footprint.outside ?? []), ...outside])];
    this.footprint = { ...this.footprint, outside: this.#outside };
  }

  disclose(content: readonly Disclosure[]): void {
    this.discloses ??= [];
    for (const one of content) this.discloses.push(one);
  }

  abort(): void {
    if (this.#aborted || this.outcome !== "running") return;
    this.#aborted = true;
    this.#controller?.abort(cancellation());
  }

  /** Calls `release` when this call ends, or now if it has ended. */
  onEnd(release: (() => void) | undefined): void {
    if (!release) return;
    if (this.outcome === "running") this.#releases = [...(this.#releases ?? []), release];
    else release();
  }

  /** Returns false if the call had already ended. */
  end(outcome: CallOutcome): boolean {
    if (this.outcome !== "running") return false;
    this.outcome = outcome;
    this.#durationMs ??= this.run.elapsedMs - this.#startMs;
    for (const release of this.#releases ?? []) release();
    return true;
  }

  /** Drops the arguments and the result, which may be large. */
  releaseData(): void {
    this.args = this.amendedArgs = this.parsed = this.result = undefined;
    if (this.change) this.change.result = undefined;
    this.error = this.error && this.record.error;
  }

  /** The journal keeps these, so that a resumed run knows what this one had seen. */
  noteVersion(version: FileVersion, how: "read" | "changed"): void {
    this.versions ??= {};
    this.versions[how] ??= [];
    this.versions[how].push(version);
  }
}

function rounded(milliseconds: number): number {
  return Math.round(milliseconds * 100) / 100;
}
