import type { ImagePart } from "../guest-types/action.js";
import type { Delivery } from "../guest-types/mesh/directory.js";
import type { Participant } from "../guest-types/mesh/participant.js";

/** Older results are dropped from here; the journal still has them. */
const MAX_WAITING = 100;

/** The result of work that went on after the call that started it had returned. */
export interface LateResult {
  id: string;
  /** Ready for the model. */
  text: string;
  images: ImagePart[];
  /** Set if this is a message from another participant. `triggerTurn` asks an idle host to start a turn. */
  message?: {
    from: Pick<Participant, "id" | "name" | "kind" | "label">;
    delivery: Delivery | "nextTurn";
    text: string;
    data?: unknown;
    triggerTurn: boolean;
  };
}

/** Sees to it that each late result reaches its reader once: by the call that waits for it, by an event, or by `take`. */
export class Inbox {
  readonly #waiting = new Map<string, { result: LateResult; announce?: () => void }>();
  readonly #awaited = new Map<string, number>();

  /** With `onWaiting`, every result waits for `take`. */
  constructor(private readonly onWaiting?: (result: LateResult) => void) {}

  /** `announce` delivers the result as an event. */
  post(result: LateResult, announce?: () => void): void {
    this.#waiting.set(result.id, { result, announce });
    // Results that are held back do not count, or a large fan-out would push all others out.
    const free = [...this.#waiting.keys()].filter((id) => !this.#awaited.has(id));
    for (const id of free.slice(0, -MAX_WAITING)) this.#waiting.delete(id);
    this.#offer(result.id);
  }

  has(id: string): boolean {
    return this.#waiting.has(id);
  }

  isAwaited(id: string): boolean {
    return this.#awaited.has(id);
  }

  /** The reader has the result by other means. */
  withdraw(id: string): LateResult | undefined {
    const letter = this.#waiting.get(id);
    this.#waiting.delete(id);
    return letter?.result;
  }

  /** Holds a result back while `wait` may yet take it. */
  async whileAwaited<T>(id: string, wait: () => Promise<T>): Promise<T> {
    this.#awaited.set(id, (this.#awaited.get(id) ?? 0) + 1);
    try {
      return await wait();
    } finally {
      const left = (this.#awaited.get(id) as number) - 1;
      if (left > 0) this.#awaited.set(id, left);
      else this.#awaited.delete(id);
      this.#offer(id);
    }
  }

  take(): LateResult[] {
    const results = [...this.#waiting.values()].map(({ result }) => result).filter(({ id }) => !this.#awaited.has(id));
    for (const { id } of results) this.withdraw(id);
    return results;
  }

  #offer(id: string): void {
    const letter = this.#waiting.get(id);
    if (!letter || this.#awaited.has(id)) return;
    if (this.onWaiting) this.onWaiting(letter.result);
    else if (letter.announce) {
      this.withdraw(id);
      letter.announce();
    }
  }
}
