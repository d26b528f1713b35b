import type { GuestInput, Reply } from "./protocol.js";

/** A timer that fired, the calls whose replies shared a turn, a timer that was set, or the tokens that replies told of. */
export type TurnEvent = number | number[] | { timer: number; dueAt: number } | { spentTokens: number };

/** Records the order in which replies and timers reach a program, and repeats an order that was recorded earlier. */
export class TurnLog {
  /** The events so far. Those of the earlier order join it as they are repeated. */
  readonly events: TurnEvent[] = [];
  readonly caughtUp: Promise<void>;
  isReplaying = true;
  /** When each pending timer is due. */
  readonly dueAt = new Map<number, number>();
  /** The calls that the program awaits, each with its reply once that has come. Only while replaying. */
  readonly #awaited = new Map<number, { reply: Reply; bytes: number } | undefined>();
  readonly #expected: Set<number>;
  #spentTokens = 0;
  #end: number;
  #resolve = (): void => {};

  constructor(private readonly earlier: readonly TurnEvent[]) {
    this.#end = earlier.length;
    this.#expected = new Set(earlier.filter((event) => Array.isArray(event)).flat());
    this.caughtUp = new Promise((resolve) => (this.#resolve = resolve));
  }

  noteCall(id: number): void {
    if (this.isReplaying) this.#awaited.set(id, undefined);
  }

  noteCancel(id: number): void {
    this.#awaited.delete(id);
  }

  hold(reply: Reply, bytes: number): void {
    this.#awaited.set(reply.id, { reply, bytes });
  }

  /** This call has no recorded answer. If the order has one, the program has diverged, and the rest of the order is void. */
  noteUnanswered(id: number): boolean {
    if (this.isReplaying && this.#expected.has(id)) this.#end = this.events.length;
    return this.isReplaying && this.#end === this.events.length;
  }

  /** The next input of the earlier order. A call that the program does not await is left out, so this never waits in vain. */
  next(): { input: GuestInput; bytes: number } | "waiting" | "done" {
    while (this.events.length < this.#end) {
      const event = this.earlier[this.events.length] as TurnEvent;
      if (Array.isArray(event) && event.some((id) => this.#awaited.has(id) && !this.#awaited.get(id))) return "waiting";
      this.#add(event);
      if (typeof event === "number") return { input: event, bytes: 0 };
      if (!Array.isArray(event)) continue;
      const held = event.flatMap((id) => this.#awaited.get(id) ?? []);
      for (const id of event) this.#awaited.delete(id);
      const input = held.map(({ reply }) => Object.assign(reply, { spentTokens: this.#spentTokens }));
      if (input.length > 0) return { input, bytes: held.reduce((sum, { bytes }) => sum + bytes, 0) };
    }
    return "done";
  }

  /** Gives the replies that the earlier order did not have. */
  endReplay(): { reply: Reply; bytes: number }[] {
    this.isReplaying = false;
    this.#resolve();
    const rest = [...this.#awaited.values()].flatMap((held) => held ?? []);
    this.#awaited.clear();
    return rest;
  }

  /** The new events from this position on, if there are any. */
  since(position: number): { from: number; events: TurnEvent[] } | undefined {
    const from = Math.max(position, this.#end);
    return from < this.events.length ? { from, events: this.events.slice(from) } : undefined;
  }

  noteInput(input: GuestInput): void {
    if (this.isReplaying) return;
    const spentTokens = Array.isArray(input) && input.at(-1)?.spentTokens;
    if (spentTokens && spentTokens !== this.#spentTokens) this.#add({ spentTokens });
    this.#add(Array.isArray(input) ? input.map(({ id }) => id) : input);
  }

  /** Gives the delay of a timer that starts now. One that an earlier attempt had set keeps its due time. */
  delayOf(timer: number, ms: number): number {
    const dueAt = this.dueAt.get(timer);
    if (dueAt !== undefined) return Math.max(0, dueAt - Date.now());
    this.#add({ timer, dueAt: Date.now() + ms });
    return ms;
  }

  #add(event: TurnEvent): void {
    this.events.push(event);
    if (typeof event === "number") this.dueAt.delete(event);
    else if ("timer" in event) this.dueAt.set(event.timer, event.dueAt);
    else if ("spentTokens" in event) this.#spentTokens = event.spentTokens;
  }
}
