/**
 * Keeps one run's calls starting in the order in which they were made, however long Pi's hooks take over each.
 * Reads need no order among themselves.
 */
export class CallOrder {
  #lastEffect: Promise<unknown> = Promise.resolve();
  #readsSince: Promise<unknown>[] = [];

  /** A call may be sent to Pi once `turn` resolves. It must call `started` when it has started or has failed to. */
  join(isEffect: boolean): { turn: Promise<unknown>; started(): void } {
    let started!: () => void;
    const start = new Promise<void>((resolve) => (started = resolve));
    const turn = isEffect ? Promise.all([this.#lastEffect, ...this.#readsSince.splice(0)]) : this.#lastEffect;
    if (isEffect) this.#lastEffect = start;
    else this.#readsSince.push(start);
    return { turn, started };
  }
}
