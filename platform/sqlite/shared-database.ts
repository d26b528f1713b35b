import { existsSync } from "node:fs";
import pLimit from "p-limit";
import { sendSignal } from "../locks/signals.js";
import { Database } from "./database.js";

/** A database through which processes work together: changes keep their order, and wake the others once committed. */
export class SharedDatabase extends Database {
  readonly #inOrder = pLimit(1);
  readonly #signals = new Set<string>();

  /** Ask this before a read, so that the read neither creates the file nor uses one that has been removed. */
  get exists(): boolean {
    this.disconnectIfReplaced();
    return this.isOpen || existsSync(this.file);
  }

  /** Runs one transaction. Transactions keep the order of their calls, also while another process has the lock. */
  change<Result>(work: () => Result, signal?: AbortSignal): Promise<Result> {
    return this.#inOrder(async () => {
      let result: Result | undefined;
      signal?.throwIfAborted();
      await this.write(() => {
        result = work();
        return () => this.#sendSignals();
      }, signal);
      return result as Result;
    });
  }

  /** Sends a signal once the current transaction is committed. */
  signalAfterCommit(file: string): void {
    this.#signals.add(file);
  }

  override async close(): Promise<void> {
    await this.#inOrder(() => super.close());
  }

  #sendSignals(): void {
    for (const file of this.#signals) sendSignal(file);
    this.#signals.clear();
  }
}
