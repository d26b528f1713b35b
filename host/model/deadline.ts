import { MAX_TIMER_MS } from "../../guest-types/limits.js";

export interface TimeLimits {
  timeoutMs: number;
  ceilingMs: number;
}

/**
 * A run's deadline. It is paused while something holds it and the program is only waiting, so a program's own
 * computing always counts. Its timer is what keeps Node alive while the run goes on.
 */
export class Deadline {
  #timeoutLeft: number;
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
    spentMs = 0,
  ) {
    this.#timeoutLeft = limits.timeoutMs - spentMs;
    this.#ceilingLeft = limits.ceilingMs;
    this.#update(() => {});
  }

  get spentMs(): number {
    const isCounting = !this.#stopped && this.#isCounting(this.#holds);
    return this.limits.timeoutMs - this.#timeoutLeft + (isCounting ? performance.now() - this.#since : 0);
  }

  set computing(busy: boolean) {
    if (this.#holds === 0) this.#computing = busy;
    else this.#update(() => (this.#computing = busy));
  }

  /** Pauses the deadline, and returns the function that resumes it. */
  hold(pastCeiling: boolean): () => void {
    const add = (step: number): void =>
      this.#update(() => {
        this.#holds += step;
        if (pastCeiling) this.#holdsPastCeiling += step;
      });
    add(1);
    return () => add(-1);
  }

  renew(): void {
    this.#update(() => (this.#timeoutLeft = this.limits.timeoutMs));
  }

  stop(): void {
    this.#timeoutLeft = this.limits.timeoutMs - this.spentMs;
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  #isCounting(holds: number): boolean {
    return holds === 0 || this.#computing;
  }

  #update(apply: () => unknown): void {
    if (this.#stopped) return;
    const elapsed = performance.now() - this.#since;
    this.#since += elapsed;
    if (this.#isCounting(this.#holds)) this.#timeoutLeft -= elapsed;
    if (this.#isCounting(this.#holdsPastCeiling)) this.#ceilingLeft -= elapsed;
    apply();
    const timeout = this.#isCounting(this.#holds) || this.#timeoutLeft <= 0 ? this.#timeoutLeft : MAX_TIMER_MS;
    const ceiling = this.#isCounting(this.#holdsPastCeiling) ? this.#ceilingLeft : MAX_TIMER_MS;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(
      this.onExpire,
      Math.max(1, Math.min(timeout, ceiling)),
      timeout <= ceiling ? this.limits.timeoutMs : this.limits.ceilingMs,
    );
  }
}
