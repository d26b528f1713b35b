import type { Outcome } from "../model/outcome.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { Activity } from "./progress.js";

/** One use of the tool. From revision 2026-07-28 on it may span several requests, with a question between each two. */
export class ToolCall {
  readonly outcome: Promise<Outcome>;
  readonly activity = new Activity();
  runId: string | undefined;
  questionsAsked = 0;
  /** Whether the run has ended, or gone to a worker. A background run ends later than its outcome is given. */
  hasEnded = false;
  readonly #cancellation = new AbortController();

  constructor(fabric: Fabric, input: Record<string, unknown>) {
    this.outcome = fabric
      .exec(input, {
        textOnly: true,
        // A server has one client, and the protocol does not tell that client's conversations apart.
        conversation: fabric,
        signal: this.#cancellation.signal,
        onEvent: (event) => {
          this.runId ??= event.runId;
          this.hasEnded ||= event.type === "run_ended";
          this.activity.onEvent(event);
        },
      })
      .then((outcome) => {
        this.hasEnded ||= fabric.remote.pending.includes(outcome.runId);
        return outcome;
      });
  }

  get cancelled(): boolean {
    return this.#cancellation.signal.aborted;
  }

  readonly cancel = (): void => this.#cancellation.abort();
}
