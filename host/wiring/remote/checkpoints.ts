// Sends an attempt's new rows to Temporal. A checkpoint that the server has accepted is what the next attempt starts from.
import pLimit from "p-limit";
import { cancellation, type ErrorData } from "../../../guest-types/errors.js";
import type { Step } from "../../../platform/temporal/contract.js";
import type { Lease } from "../../../platform/temporal/lease.js";
import { closeLog, LogWriter } from "../../../platform/temporal/log.js";
import type { RunWorkflows } from "../../../platform/temporal/workflows.js";
import type { NewRows } from "../../journal/remote/rows.js";
import { appendAll, type Checkpoint, type LogRecord } from "./records.js";
import type { RunCheckout } from "./run-checkout.js";

export class Checkpoints {
  /** What the next checkpoint holds besides the log. */
  describe: () => Omit<Checkpoint, "log">;
  /** Set once the attempt has its journal. */
  sources: { rows: NewRows; checkout?: RunCheckout } | undefined;
  readonly #log: LogWriter<LogRecord>;
  readonly #inTurn = pLimit(1);
  #stored: Checkpoint;
  #waiting: Promise<void> | undefined;
  #lastDescription = "";
  /** After a failure the log may lack rows, so nothing more is stored. */
  #failure: { error: unknown } | undefined;

  constructor(
    private readonly workflows: RunWorkflows<Checkpoint>,
    private readonly id: string,
    private readonly lease: Lease,
    stored: Checkpoint,
  ) {
    const { log, ...rest } = stored;
    this.#stored = stored;
    this.#log = new LogWriter(workflows.connection, id, log);
    this.describe = () => rest;
  }

  /** Resolves once the server has all that the journal has now. Callers that arrive together share one request. */
  save(): Promise<void> {
    this.#waiting ??= this.#write(async () => {
      this.#waiting = undefined;
      // The run's end goes only with the last step, or a later attempt would write a second one.
      if (this.sources?.rows.hasRunEnded) return;
      const { length } = this.#log.state;
      const checkpoint = await this.#next([]);
      const { log, spentMs = 0, ...rest } = checkpoint;
      const description = JSON.stringify([rest, Math.floor(spentMs / 5000)]);
      if (log.length === length && description === this.#lastDescription) return;
      this.#lastDescription = description;
      await this.lease.store({ checkpoint: await this.workflows.seal(this.id, checkpoint) });
      this.#stored = checkpoint;
    });
    return this.#waiting;
  }

  /** Stores the rest, and ends the attempt. */
  finish(step: Omit<Step, "checkpoint">, last: LogRecord[] = []): Promise<void> {
    return this.#write(async () => {
      const checkpoint = await this.#next(last, step.isLast ? "nothing" : "all");
      const sealed = await this.workflows.seal(this.id, { ...checkpoint, stalls: 0, lockOwners: [], liveOutput: {} });
      this.lease.requireHeld();
      if (step.isLast) await closeLog(this.workflows.connection, this.id, checkpoint.log);
      await this.lease.complete({ ...step, checkpoint: sealed });
    });
  }

  /** Goes back to what the server last accepted, and counts this attempt there. With an error, that ends the run. */
  giveUp(error: ErrorData | undefined): Promise<void> {
    return this.#inTurn(async () => {
      this.#failure ??= { error: cancellation() };
      const checkpoint = await this.workflows.seal(this.id, { ...this.#stored, error });
      await (error ? this.lease.complete({ checkpoint, isLast: true }) : this.lease.store({ checkpoint }));
    });
  }

  #write(work: () => Promise<void>): Promise<void> {
    return this.#inTurn(async () => {
      if (this.#failure) throw this.#failure.error;
      await work().catch((error) => {
        this.#failure = { error };
        throw error;
      });
    });
  }

  /** The tree is captured after the rows are chosen, so that it has the effect of every call that they show as ended. */
  async #next(last: LogRecord[], capture: "changes" | "all" | "nothing" = "changes"): Promise<Checkpoint> {
    const rows = this.sources?.rows.take() ?? [];
    const description = this.describe();
    const tree = capture === "nothing" ? [] : await this.sources?.checkout?.capture({ isWhole: capture === "all" });
    await appendAll(this.#log, rows, tree ?? [], last);
    return { ...description, log: this.#log.state };
  }
}
