import type { Wait } from "../../model/ports.js";

/** Keeps a run's calls in order while one of them waits for something that its approval depends on. */
export class Preparations {
  readonly #latest = new WeakMap<object, Promise<void>>();

  after(run: object, own: Wait): Wait {
    const earlier = this.#latest.get(run);
    if (!own && !earlier) return undefined;
    const prepared = Promise.allSettled([earlier, own]).then(() => {
      if (this.#latest.get(run) === prepared) this.#latest.delete(run);
    });
    this.#latest.set(run, prepared);
    return prepared;
  }
}
