import { MAX_TIMER_MS } from "../../guest-types/limits.js";

export interface TimeLimits {
  timeoutMs: number;
  ceilingMs: number;
}

/**
 * A run's time. It stands still while something holds it and the program is only waiting, so a program's own
 * computing always counts. Its timer is what keeps Node alive while the run goes on.
 */
export class Deadline {
  #ownLeft: number;
  #ceilingLeft: number;
  #holds = 0;
  #holdsPastCeiling = 0;
  #computing = false;
  #since = performance.now();
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(
    private readonly limits: TimeLimits,
    private readonly onExpire: (limitMs: number) => void,
  ) {
    this.#ownLeft = limits.timeoutMs;
    this.#ceilingLeft = limits.ceilingMs;
    this.#change(() => {});
  }

  set computing(busy: boolean) {
    if (this.#holds === 0) this.#computing = busy;
    else this.#change(() => (this.#computing = busy));
  }

  /** Returns the way to let go. */
  hold(pastCeiling: boolean): () => void {
    const add = (step: number): void =>
      this.#change(() => {
        this.#holds += step;
        if (pastCeiling) this.#holdsPastCeiling += step;
      });
    add(1);
    return () => add(-1);
  }

  renew(): void {
    this.#change(() => (this.#ownLeft = this.limits.timeoutMs));
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  #counts(holds: number): boolean {
    return holds === 0 || this.#computing;
  }

  #change(apply: () => unknown): void {
    if (this.#stopped) return;
    const elapsed = performance.now() - this.#since;
    this.#since += elapsed;
    if (this.#counts(this.#holds)) this.#ownLeft -= elapsed;
    if (this.#counts(this.#holdsPastCeiling)) this.#ceilingLeft -= elapsed;
    apply();
    const own = this.#counts(this.#holds) || this.#ownLeft <= 0 ? this.#ownLeft : MAX_TIMER_MS;
    const ceiling = this.#counts(this.#holdsPastCeiling) ? this.#ceilingLeft : MAX_TIMER_MS;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(
      this.onExpire,
      Math.max(1, Math.min(own, ceiling)),
      own <= ceiling ? this.limits.timeoutMs : this.limits.ceilingMs,
    );
  }
}
