import { setImmediate as nextTurn } from "node:timers/promises";
import { yieldIfBusy } from "../../platform/scheduler/time-slices.js";

/** A group this large makes a commit cheap. A killed process leaves at most this many calls recorded but not begun. */
const GROUP_SIZE = 32;

/** Commits items that arrive together in one transaction, then releases their callers in the order of arrival. */
export class GroupCommit<Item> {
  readonly #waiting: { item: Item; resolve(): void; reject(error: unknown): void }[] = [];

  constructor(private readonly commit: (items: Item[]) => Promise<void> | void) {}

  get isEmpty(): boolean {
    return this.#waiting.length === 0;
  }

  /** With `ignoresFailure`, the item only keeps its place in the order, and is released even if the commit fails. */
  join(item: Item, ignoresFailure = false): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ item, resolve, reject: ignoresFailure ? () => resolve() : reject });
      if (this.#waiting.length === 1) queueMicrotask(() => void this.#drain());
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
        // The await also lets the released call start, so that its time counts before the next is released.
        await yieldIfBusy();
      }
      await nextTurn();
    }
  }
}
