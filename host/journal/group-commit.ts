import { setImmediate as nextTurn } from "node:timers/promises";
import { yieldIfBusy } from "../../platform/scheduler/time-slices.js";

/** Enough to make a commit's cost slight. A killed process leaves at most this many written down that never began. */
const GROUP_SIZE = 32;

/** Lets what arrives together share a commit, and then go on in the order of arrival. */
export class GroupCommit<Item> {
  readonly #waiting: { item: Item; resolve(): void; reject(error: unknown): void }[] = [];

  constructor(private readonly commit: (items: Item[]) => Promise<void> | void) {}

  get isEmpty(): boolean {
    return this.#waiting.length === 0;
  }

  /** An item that only `ignoresFailure` goes on even if the commit fails. */
  join(item: Item, ignoresFailure = false): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#waiting.push({ item, resolve, reject: ignoresFailure ? () => resolve() : reject }) === 1)
        queueMicrotask(() => void this.#drain());
    });
  }

  async #drain(): Promise<void> {
    for (;;) {
      const group = this.#waiting.slice(0, GROUP_SIZE);
      let failure: { error: unknown } | undefined;
      try {
        const committing = this.commit(group.map(({ item }) => item));
        if (committing) await committing;
      } catch (error) {
        failure = { error };
      }
      for (const { resolve, reject } of group) {
        this.#waiting.shift();
        if (failure) reject(failure.error);
        else resolve();
        if (this.isEmpty) return;
        // The wait also lets it begin, so that its time counts before the next is let go.
        await yieldIfBusy();
      }
      await nextTurn();
    }
  }
}
