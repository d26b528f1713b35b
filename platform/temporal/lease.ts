// A worker's hold on one activity. A heartbeat stores its details durably, and the server refuses it once a later attempt
// has the activity. So one request both records an effect and proves that this worker may make it, with no history event.
// The SDK's own heartbeat cannot do that, since it is throttled and gives no answer.
import { FabricError } from "../../guest-types/errors.js";
import type { TemporalConnection } from "./connection.js";
import { LEASE_MS } from "./contract.js";

const BEAT_MS = 1000;
/** The server waits this long, so that a run which is being passed on takes no slot meanwhile. */
const RETRY_DELAY = { nanos: 500_000_000 };

export class Lease {
  readonly #lost = new AbortController();
  readonly #cancelled = new AbortController();
  /** Aborted once another worker may have the activity. */
  readonly lost = this.#lost.signal;
  readonly cancelled = this.#cancelled.signal;
  /** Aborted once the work should stop, for either reason. */
  readonly over = AbortSignal.any([this.lost, this.cancelled]);
  readonly #timer = setInterval(() => this.#keepAlive(), BEAT_MS / 4);
  /** When the last heartbeat that the server accepted was sent. Unlike a monotonic clock, it counts a machine's sleep. */
  #renewedAt = Date.now();
  #queue: Promise<unknown> = Promise.resolve();
  #queued = 0;

  /** `details` is what the last attempt has stored, and is sent again until `store` replaces it. */
  constructor(
    private readonly connection: TemporalConnection,
    private readonly taskToken: Uint8Array,
    private details: unknown,
  ) {}

  /** Throws unless the server is certain to count the activity as this worker's. */
  requireHeld(): void {
    if (Date.now() - this.#renewedAt >= LEASE_MS) this.#lose();
    this.lost.throwIfAborted();
  }

  store(details: unknown): Promise<void> {
    this.details = details;
    const { connection } = this;
    return this.#inTurn(async () => {
      const sentAt = Date.now();
      const answer = await connection.requestIfFound(({ workflowService }) =>
        workflowService.recordActivityTaskHeartbeat({ ...this.#task, details: connection.payloadsOf(details) }),
      );
      if (!answer) this.#lose();
      else this.#renewedAt = sentAt;
      if (answer?.cancelRequested) this.#cancelled.abort();
      this.requireHeld();
    });
  }

  complete(result: unknown): Promise<void> {
    return this.#end(({ workflowService }) =>
      workflowService.respondActivityTaskCompleted({ ...this.#task, result: this.connection.payloadsOf(result) }),
    );
  }

  /** Unless it is final, the activity is tried again with the details that were last stored. */
  fail(message: string, { isFinal = false } = {}): Promise<void> {
    const failure = { message, applicationFailureInfo: { nonRetryable: isFinal, nextRetryDelay: RETRY_DELAY } };
    return this.#end(({ workflowService }) => workflowService.respondActivityTaskFailed({ ...this.#task, failure }));
  }

  get #task(): { namespace: string; taskToken: Uint8Array } {
    return { namespace: this.connection.settings.namespace, taskToken: this.taskToken };
  }

  /** If the server does not get this, the lease runs out, and the activity is tried again. */
  async #end(send: Parameters<TemporalConnection["request"]>[0]): Promise<void> {
    clearInterval(this.#timer);
    await this.#inTurn(() => this.connection.request(send)).catch(() => {});
  }

  /** A heartbeat must not overtake an earlier one, whose older details would then be the stored ones. */
  #inTurn<Result>(send: () => Promise<Result>): Promise<Result> {
    this.#queued++;
    const sent = this.#queue.then(() => {
      this.lost.throwIfAborted();
      return send();
    });
    this.#queue = sent.catch(() => this.#lose()).finally(() => this.#queued--);
    return sent;
  }

  #keepAlive(): void {
    const silentMs = Date.now() - this.#renewedAt;
    if (silentMs >= LEASE_MS) this.#lose();
    else if (silentMs >= BEAT_MS && this.#queued === 0) this.store(this.details).catch(() => {});
  }

  #lose(): void {
    clearInterval(this.#timer);
    this.#lost.abort(new FabricError("cancelled", "This worker no longer holds the run."));
  }
}
