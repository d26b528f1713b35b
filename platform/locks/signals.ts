// Wakes another process without a daemon: it watches a file, and the sender writes to that file after its commit.
// A signal carries nothing, so a lost or doubled one does no harm.
import { watch, writeFileSync } from "node:fs";
import { onAbort } from "../async.js";
import { tryOr } from "../try-or.js";
import { chownToFolderOwner } from "./owners.js";

/** A watch can miss a write, as on a network file system or past the system's limit on watches. */
const SLOW_CHECK_MS = 2000;

/** Does nothing if nobody listens. */
export function sendSignal(file: string): void {
  tryOr(() => writeFileSync(file, "!", { flag: "r+" }), undefined);
}

/** Calls `onSignal` after each signal, and now and then without one. It does not keep Node alive. */
export class SignalListener {
  readonly #waiting = new Set<() => void>();
  readonly #stop: () => void;

  constructor(
    readonly file: string,
    private readonly onSignal?: () => void,
  ) {
    const watcher = tryOr(() => {
      writeFileSync(file, "", { flag: "a", mode: 0o600 });
      chownToFolderOwner(file);
      return watch(file, { persistent: false }, () => this.wake()).on("error", () => {});
    }, undefined);
    const timer = setInterval(() => this.wake(), SLOW_CHECK_MS).unref();
    this.#stop = () => {
      watcher?.close();
      clearInterval(timer);
    };
  }

  wake(): void {
    this.onSignal?.();
    for (const resolve of this.#waiting) resolve();
  }

  /** Resolves at the next signal, after `timeoutMs`, or when `signal` aborts. */
  next(timeoutMs: number, signal: AbortSignal | undefined): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        stopListening();
        this.#waiting.delete(finish);
        resolve();
      };
      const timer = setTimeout(finish, timeoutMs);
      const stopListening = onAbort(signal, finish);
      this.#waiting.add(finish);
    });
  }

  close(): void {
    this.#stop();
  }
}
