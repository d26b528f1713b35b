import type { CallContext, FileChange, Footprint, ImagePart, Risk } from "../../guest-types/action.js";
import { clip, oneLine } from "../../guest-types/clip.js";
import { type ErrorData, FabricError } from "../../guest-types/errors.js";
import type { Disclosure } from "../../guest-types/files/disclosure.js";
import { isAcceptedByModels } from "../../guest-types/images.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { formatBytes } from "../../guest-types/limits.js";
import { keysOf } from "../../guest-types/many-keys.js";
import { PlainCopier } from "../../guest-types/plain-value.js";
import { type Access, hasEffect } from "../../guest-types/resources.js";
import type { FileVersion } from "../../platform/fs/file-version.js";
import { realFootprint } from "../gate/real-footprint.js";
import type { StoredCall } from "../journal/records.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { CallOutcome, CallRecord } from "./outcome.js";
import type { Run } from "./run.js";

const SUMMARY_CHARS = 80;
const RECORDED_ERROR_CHARS = 500;
const UNKNOWN: Footprint = { unknown: true };

export function cancellation(): FabricError {
  return new FabricError("cancelled", "The call was cancelled.");
}

/** The program gets an error, yet the call counts as done, so that nobody makes it again. */
export class LostResult extends FabricError {
  constructor(readonly call: Call) {
    super("result_lost", `${call.ref} was carried out, but its result is too large, too deeply nested or unreadable.`, {
      hint: "Do not repeat it. To go on without the result, catch this error.",
    });
  }
}

/** One call, from its arrival to its end. The gate fills it in stage by stage. */
export class Call implements Access {
  action: RegisteredAction | undefined;
  risk: Risk = "read";
  args: unknown;
  /** What its handler acts on in place of `args`, by which a resumed run still knows the call. */
  amendedArgs: unknown;
  footprint: Footprint = {};
  summary = "";
  outcome: CallOutcome = "running";
  /** Its handler was entered, so it may have had its effect. */
  started = false;
  /** The change to files that it announced, and its result if that is made. */
  change: (Pick<FileChange, "isMade"> & { result: unknown }) | undefined;
  replayed = false;
  transient = false;
  /** Its result is at most passed on as the run's value. */
  isOnlyReturned = false;
  /** Its result may hold only what its view needs. */
  isPartial = false;
  approval: CallRecord["approval"];
  /** What its result holds beyond its footprint. */
  discloses: Disclosure[] | undefined;
  /** Content that awaits approval. With `isAlone`, the call itself needs none any more. */
  undisclosed: { content: readonly Disclosure[]; isAlone: boolean } | undefined;
  error: ErrorData | undefined;
  /** Held, like `args`, only until the journal has it. */
  result: { value?: unknown } | undefined;
  facts: unknown[] | undefined;
  images: ImagePart[] | undefined;
  versions: StoredCall["versions"];
  readonly index: number;
  readonly #startMs: number;
  #durationMs = 0;
  #controller: AbortController | undefined;
  #aborted = false;
  #outside: readonly string[] | undefined;
  #releases: (() => void)[] | undefined;

  /** `bytes` is the rough size of the arguments, and later of the result too. */
  constructor(
    readonly run: Run,
    public ref: string,
    public bytes: number,
    readonly parent?: Call,
  ) {
    this.index = run.calls.push(this) - 1;
    this.#startMs = run.elapsedMs;
  }

  /** Made on first use, since most calls never look at it. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#aborted) this.#controller.abort(cancellation());
    return this.#controller.signal;
  }

  get aborted(): boolean {
    return this.#aborted;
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
      durationMs: rounded(this.#durationMs),
    };
    if (error) record.error = { code: error.code, message: clip(error.message, RECORDED_ERROR_CHARS) };
    if (approval) record.approval = approval;
    if (replayed) record.replayed = true;
    if (parent) record.parent = parent.index;
    return record;
  }

  setAction(entry: RegisteredAction): void {
    this.action = entry;
    this.ref = entry.ref;
    this.risk = entry.definition.risk;
  }

  setArguments(args: unknown): void {
    this.args = args;
    const fields = isRecord(args) ? args : { args };
    const main =
      fields[this.action?.definition.positional?.[0] ?? ""] ??
      fields[keysOf(fields).find((key) => typeof fields[key] !== "object") ?? ""];
    if (main !== undefined && typeof main !== "object") this.summary = oneLine(`${main}`, SUMMARY_CHARS);
    this.transient = this.action?.definition.transient?.(args) ?? false;
    this.updateFootprint();
  }

  /** Works out the footprint from the file system as it is now. */
  updateFootprint(): void {
    const { workspace } = this.run;
    const declared = this.action?.definition.footprint?.(this.amendedArgs ?? this.args, workspace) ?? UNKNOWN;
    this.footprint = this.action?.definition.hasRealPaths ? declared : realFootprint(declared, workspace);
    if (this.#outside) this.widen(this.#outside);
  }

  allowsPartial(reason: Parameters<CallContext["allowsPartial"]>[0]): boolean {
    const isAllowed = this.isOnlyReturned && (reason === "too large" || this.run.isTextOnly);
    this.isPartial ||= isAllowed;
    return isAllowed;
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

  /** Has `release` called when this call ends. */
  onEnd(release: (() => void) | undefined): void {
    if (!release) return;
    if (this.outcome === "running") this.#releases = [...(this.#releases ?? []), release];
    else release();
  }

  /** False if it had ended already. */
  end(outcome: CallOutcome): boolean {
    if (this.outcome !== "running") return false;
    this.outcome = outcome;
    this.#durationMs = this.run.elapsedMs - this.#startMs;
    for (const release of this.#releases ?? []) release();
    return true;
  }

  /** Lets go of its data, which may be large. */
  releaseData(): void {
    this.args = this.amendedArgs = this.result = undefined;
    if (this.change) this.change.result = undefined;
    this.error = this.error && this.record.error;
  }

  remember(fact: unknown): void {
    this.facts ??= [];
    this.facts.push(new PlainCopier().copy(fact));
    this.run.rememberedBy((this.action as RegisteredAction).provider).push(fact);
  }

  /** The journal keeps these, so that a resumed run knows what this one had seen. */
  noteVersion(version: FileVersion, how: "read" | "changed"): void {
    this.versions ??= {};
    this.versions[how] ??= [];
    this.versions[how].push(version);
  }

  attach({ ...image }: ImagePart): void {
    if (typeof image.data !== "string") throw new TypeError("An image needs its `data` as a string in base64.");
    if (!isAcceptedByModels(image)) {
      const what = `${oneLine(`${image.mimeType}`, 40)}, ${formatBytes(image.data.length)}`;
      this.run.notes.add(`An image from ${this.ref} (${what}) is not attached, since models do not accept it.`);
    } else if (this.run.attach(image, this.index)) this.images = [...(this.images ?? []), image];
  }
}

function rounded(milliseconds: number): number {
  return Math.round(milliseconds * 100) / 100;
}
