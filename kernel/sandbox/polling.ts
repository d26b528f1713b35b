/** A quick answer comes sooner than a sleeping thread wakes, so each side polls this long before it sleeps. */
const POLL_MS = 0.15;
const MAX_MISSES = 3;
const RETRY_INTERVAL = 32;

/** Polls only while that pays. On a busy machine both threads share a core, and polling then delays the answer itself. */
export class Polling {
  #misses = 0;

  /** The time at which to stop polling for the next message. */
  deadline(): number {
    const isWorthIt = this.#misses < MAX_MISSES || this.#misses % RETRY_INTERVAL === 0;
    return isWorthIt ? performance.now() + POLL_MS : 0;
  }

  noteHit(): void {
    this.#misses = 0;
  }

  noteMiss(): void {
    this.#misses++;
  }
}
