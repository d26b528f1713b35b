import { randomInt } from "node:crypto";
import type { CallContext, ImagePart, Provider, Workspace } from "../../guest-types/action.js";
import { isAcceptedByModels } from "../../guest-types/files/images.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { formatBytes, LIMITS } from "../../guest-types/limits.js";
import type { Principal } from "../../guest-types/principal.js";
import type { Usage } from "../../guest-types/usage.js";
import { oneLine } from "../../platform/values/clip.js";
import { PlainCopier } from "../../platform/values/plain-value.js";
import { isTokenReading, TokenLedger } from "../../platform/workflow/token-ledger.js";
import type { Home } from "../config/home.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { Call, CallOwner } from "./call.js";
import type { Deadline } from "./deadline.js";
import { type ExecInput, TOOL_ADVICE } from "./input.js";
import type { Conflict, Ending, RunEvent } from "./outcome.js";
import type { ReadLog, Replayer, RunLog, SnapshotLog } from "./ports.js";
import type { Attempt } from "./takeover.js";
import { ViewableResults } from "./viewable-results.js";

/** Ids sort by start time. */
export function newRunId(startedAt: number): string {
  const suffix = randomInt(36 ** 5).toString(36);
  return startedAt.toString(36) + suffix.padStart(5, "0");
}

/** Where a run comes from that `runs.start` has started. It is plain data. */
export interface RunParent {
  /** The starter's id. */
  id: string;
  /** The number of starters above the run. */
  depth: number;
  kernel: Kernel;
}

/** The state of one program, or of one direct call. It ends once: the first cause wins. */
export class Run implements CallOwner {
  startedAt = Date.now();
  readonly id: string;
  /** It goes on with a run that the journal has already. */
  readonly isTakeover: boolean;
  readonly workspace: Workspace;
  readonly recorder: RunLog;
  readonly reads: ReadLog;
  readonly snapshots: SnapshotLog;
  readonly ended: Promise<Ending>;
  readonly calls: Call<Run>[] = [];
  readonly logs: string[] = [];
  readonly notes = new Set<string>();
  readonly images: ImagePart[] = [];
  readonly conflicts: Conflict[] = [];
  readonly remembered = new Map<Provider, unknown[]>();
  readonly viewable = new ViewableResults();
  readonly tokens = new TokenLedger();
  input: ExecInput = {};
  parent: RunParent | undefined;
  /** See `ExecOptions`. It holds for the runs that this one starts too. */
  nativeRefusal: string | undefined;
  /** The caller uses the outcome's text and not its value. */
  wantsTextOnly = false;
  advice = TOOL_ADVICE;
  /** The random seed and the clock readings, which a resumed run reuses. See `ReplayInputs`. */
  seed: number[] = [];
  clock: number[] = [];
  deadline: Deadline | undefined;
  replay: Replayer | undefined;
  attempt: Attempt | undefined;
  ending: Ending | undefined;
  usage: Usage | undefined;
  /** The returned value as its text shows it, with views in place of results. */
  shownValue: unknown;
  readonly #imageCalls: number[] = [];
  #origin = performance.now();
  /** The language of its program, in which advice is worded too. */
  kernel: Kernel = "typescript";
  readonly #onEnd: ((ending: Ending) => void)[] = [];

  constructor(
    readonly home: Home,
    readonly listener: ((event: RunEvent) => void) | undefined,
    readonly principal: Principal | undefined,
    ports: {
      recorder(run: Run): RunLog;
      reads(run: Run): ReadLog;
      snapshots(run: Run): SnapshotLog;
      takenOverId?: string;
    },
  ) {
    this.id = ports.takenOverId ?? newRunId(this.startedAt);
    this.isTakeover = ports.takenOverId !== undefined;
    this.workspace = { cwd: principal?.cwd ?? home.workspace, runId: this.id };
    this.recorder = ports.recorder(this);
    this.reads = ports.reads(this);
    this.snapshots = ports.snapshots(this);
    this.ended = new Promise((resolve) => this.onEnd(resolve));
  }

  get elapsedMs(): number {
    return performance.now() - this.#origin;
  }

  /** Makes its times count from its first start. */
  backdate(startedAt: number): void {
    this.#origin -= this.startedAt - startedAt;
    this.startedAt = startedAt;
  }

  /** A background run is never text-only, since `runs.wait` gives its value. */
  get isTextOnly(): boolean {
    return this.wantsTextOnly && !this.input.background;
  }

  onEnd(action: (ending: Ending) => void): void {
    this.#onEnd.push(action);
  }

  end(ending: Ending): void {
    if (this.ending) return;
    this.ending = ending;
    this.deadline?.stop();
    for (const action of this.#onEnd) action(ending);
    for (const call of this.calls) call.abort();
  }

  cancel(message: string): void {
    this.end({ status: "cancelled", error: { code: "cancelled", message } });
  }

  emit(event: RunEvent): void {
    try {
      const result: unknown = this.listener?.(event);
      if (result instanceof Promise) result.catch(() => {});
    } catch {
      // A listener's error must not change the run.
    }
  }

  rememberedBy(provider: Provider): unknown[] {
    const facts = this.remembered.get(provider) ?? [];
    this.remembered.set(provider, facts);
    return facts;
  }

  remember(call: Call, fact: unknown): void {
    call.facts ??= [];
    call.facts.push(new PlainCopier().copy(fact));
    this.rememberedBy((call.action as RegisteredAction).provider).push(fact);
    // Replayed calls remember their facts too, so resuming a program does not renew its `tokenBudget`.
    if (isTokenReading(fact)) this.tokens.note(fact);
  }

  allowsPartial(call: Call, reason: Parameters<CallContext["allowsPartial"]>[0]): boolean {
    const isAllowed = call.isOnlyReturned && (reason === "size" || this.isTextOnly);
    call.isPartial ||= isAllowed;
    return isAllowed;
  }

  attach(call: Call, { ...image }: ImagePart): void {
    if (typeof image.data !== "string") throw new TypeError("An image needs its `data` as a string in base64.");
    if (!isAcceptedByModels(image)) {
      const what = `${oneLine(`${image.mimeType}`, 40)}, ${formatBytes(image.data.length)}`;
      this.notes.add(`An image from ${call.ref} (${what}) is not attached, since models do not accept it.`);
      return;
    }
    // Only an image's position tells the reader which call it is from, so images keep the order of the calls.
    const at = this.#imageCalls.findLastIndex((index) => index <= call.index) + 1;
    this.#imageCalls.splice(at, 0, call.index);
    this.images.splice(at, 0, image);
    if (this.images.length > LIMITS.imagesPerRun) {
      this.images.pop();
      this.#imageCalls.pop();
      this.notes.add(`Only the first ${LIMITS.imagesPerRun} images are attached.`);
    }
    if (at < LIMITS.imagesPerRun) call.images = [...(call.images ?? []), image];
  }
}
