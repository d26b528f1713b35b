import { randomInt } from "node:crypto";
import type { ImagePart, Provider, Workspace } from "../../guest-types/action.js";
import { LIMITS } from "../../guest-types/limits.js";
import type { Principal } from "../../guest-types/principal.js";
import type { Usage } from "../../guest-types/usage.js";
import type { Home } from "../config/home.js";
import { History } from "../journal/history.js";
import type { Journal } from "../journal/journal.js";
import { Recorder } from "../journal/recorder.js";
import type { Replay } from "../recovery/replay.js";
import { ReadTracker } from "../runs/stale-reads/read-tracker.js";
import type { Call } from "./call.js";
import type { Deadline } from "./deadline.js";
import type { ExecInput } from "./input.js";
import type { Conflict, Ending, RunEvent } from "./outcome.js";
import { ViewableResults } from "./viewable-results.js";

/** The state of one program, or of one direct call. It ends once: the first cause wins. */
export class Run {
  readonly startedAt = Date.now();
  /** Sorts by time. */
  readonly id =
    this.startedAt.toString(36) +
    randomInt(36 ** 5)
      .toString(36)
      .padStart(5, "0");
  readonly workspace: Workspace;
  readonly recorder: Recorder;
  readonly reads: ReadTracker;
  readonly ended: Promise<Ending>;
  readonly calls: Call[] = [];
  readonly logs: string[] = [];
  readonly notes = new Set<string>();
  readonly images: ImagePart[] = [];
  readonly conflicts: Conflict[] = [];
  /** Large arguments are repaired in steps. The program's next call waits for these, so as not to overtake. */
  readonly repairs: Promise<unknown>[] = [];
  readonly remembered = new Map<Provider, unknown[]>();
  readonly viewable = new ViewableResults();
  input: ExecInput = {};
  /** Whoever started it uses the outcome's text and not its value. */
  wantsTextOnly = false;
  /** The seed of its random values and the times that it read, as in `ReplayInputs`. */
  seed: number[] = [];
  clock: number[] = [];
  deadline: Deadline | undefined;
  replay: Replay | undefined;
  ending: Ending | undefined;
  usage: Usage | undefined;
  readonly #imageCalls: number[] = [];
  readonly #origin = performance.now();
  readonly #onEnd: ((ending: Ending) => void)[] = [];

  constructor(
    readonly home: Home,
    journal: Journal,
    readonly listener: ((event: RunEvent) => void) | undefined,
    readonly principal?: Principal,
  ) {
    this.workspace = { cwd: principal?.cwd ?? home.workspace, runId: this.id };
    this.recorder = new Recorder(journal, this);
    this.reads = new ReadTracker(this, new History(journal));
    this.ended = new Promise((resolve) => this.onEnd(resolve));
  }

  get elapsedMs(): number {
    return performance.now() - this.#origin;
  }

  /** A background run's value is there for `runs.wait`. */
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
      // A fault in whoever watches must not change the run.
    }
  }

  rememberedBy(provider: Provider): unknown[] {
    const facts = this.remembered.get(provider) ?? [];
    this.remembered.set(provider, facts);
    return facts;
  }

  /** Only its place tells the reader which call an image is from, so they keep the calls' order, whichever ends first. */
  attach(image: ImagePart, callIndex: number): boolean {
    const at = this.#imageCalls.findLastIndex((index) => index <= callIndex) + 1;
    this.#imageCalls.splice(at, 0, callIndex);
    this.images.splice(at, 0, image);
    if (this.images.length > LIMITS.imagesPerRun) {
      this.images.pop();
      this.#imageCalls.pop();
      this.notes.add(`Only the first ${LIMITS.imagesPerRun} images are attached.`);
    }
    return at < LIMITS.imagesPerRun;
  }
}
