// Decides when a run takes a snapshot and when it compares it. The code for both is loaded at the first command.
import type { Access } from "../../../guest-types/resources.js";
import { onFirstUse } from "../../../platform/async.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import { StepQueue } from "../../../platform/scheduler/time-slices.js";
import type { History } from "../../journal/history.js";
import { markers } from "../../journal/snapshot-files.js";
import type { Call } from "../../model/call.js";
import type { SnapshotLog, Wait } from "../../model/ports.js";

/** After this long without a command the snapshot is compared, so that a person's later edits are not the run's. */
const IDLE_MS = 1000;

const loadPending = onFirstUse(() => import("./pending.js"));

export function isCommand({ risk, footprint }: Access): boolean {
  return risk === "execute" && footprint.unknown === true;
}

/** Records what the commands of killed runs changed, if there are any such runs. It never rejects. */
export function recoverSnapshots(history: History): Wait {
  const { home, onTrouble } = history.journal;
  if (markers(home, "killed").length === 0) return undefined;
  return loadPending()
    .then(({ compareKilled }) => compareKilled(history))
    .catch(onTrouble);
}

/** Commands that follow one another closely share one snapshot. */
export class CommandSnapshots implements SnapshotLog {
  readonly #queue = new StepQueue();
  #hadEffect = false;
  #running = 0;
  #hasTried = false;
  #compare: (() => Promise<void>) | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(private readonly history: History) {}

  starting(call: Call): Wait {
    if (!call.isEffect && this.#queue.isEmpty) return undefined;
    return this.#queue.add(this.#prepare(call)) ?? undefined;
  }

  finish(): Wait {
    return this.#queue.add(this.#close()) ?? undefined;
  }

  *#prepare(call: Call): Steps<undefined> {
    if (!call.isEffect || call.aborted) return;
    // A killed run's changes must come before this run's in the journal.
    const recovering = this.#hadEffect ? undefined : recoverSnapshots(this.history);
    this.#hadEffect = true;
    if (recovering) yield recovering;
    if (!isCommand(call)) return;
    clearTimeout(this.#idleTimer);
    this.#running++;
    call.onEnd(() => {
      if (--this.#running === 0) this.#idleTimer = setTimeout(() => void this.finish(), IDLE_MS).unref();
    });
    if (this.#hasTried) return;
    yield loadPending().then(async ({ takeSnapshot }) => (this.#compare = await takeSnapshot(this.history, call)));
    // A snapshot that failed is not tried again for each command, unless this command's cancellation ended it.
    this.#hasTried = this.#compare !== undefined || !call.aborted;
  }

  *#close(): Steps<undefined> {
    clearTimeout(this.#idleTimer);
    const comparing = this.#compare?.();
    [this.#compare, this.#hasTried] = [undefined, false];
    if (comparing) yield comparing;
  }
}
