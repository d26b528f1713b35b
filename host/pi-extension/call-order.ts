/**
 * Keeps one run's calls starting in the order in which they were made, however long Pi's hooks take over each.
 * Reads need no order among themselves.
 */
export class CallOrder {
  #lastEffect: Promise<unknown> = Promise.resolve();
  #readsSince: Promise<unknown>[] = [];

  /** The call may go to Pi after `turn`, and must call `started` once it has started or never will. */
  join(isEffect: boolean): { turn: Promise<unknown>; started(): void } {
    let started!: () => void;
    const start = new Promise<void>((resolve) => (started = resolve));
    const turn = isEffect ? Promise.all([this.#lastEffect, ...this.#readsSince.splice(0)]) : this.#lastEffect;
    if (isEffect) this.#lastEffect = start;
    else this.#readsSince.push(start);
    return { turn, started };
  }
}
