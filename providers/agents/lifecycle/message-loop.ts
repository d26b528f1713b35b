import { requireShortText } from "../model/limits.js";
import type { Conversation } from "../model/runner.js";
import { requireRoomForMessage } from "../policy/validate-request.js";
import { schemaViolations } from "./answer-schema.js";
import type { ChildRecord } from "./store.js";
import { correction, readAnswer } from "./structured-answer.js";

/** Thrown to end a child with a status other than `failed`. */
export class Ended extends Error {
  constructor(
    readonly status: "failed" | "stopped" | "timed_out",
    message: string,
  ) {
    super(message);
  }
}

/** What is said to one child, and in which order. */
export class MessageLoop {
  /** Set while the child is answering. */
  #answering: Conversation | undefined;
  /** Steering that came while it was not. */
  readonly #steering: string[] = [];
  #isInterrupted = false;
  #onMessage: (() => void) | undefined;
  /** Nothing more can be said. */
  isOver = false;

  /** `save` keeps the record true to what has been sent, should the host die. */
  constructor(
    private readonly record: ChildRecord,
    private readonly save: () => void,
  ) {}

  followUp(message: string): void {
    this.#requireRoom(message);
    this.record.unsent.push(message);
    this.save();
    this.#onMessage?.();
  }

  steer(message: string): void {
    this.#requireRoom(message);
    if (this.#answering) this.#answering.steer?.(message);
    else this.#steering.push(message);
    this.#onMessage?.();
  }

  /** False if the child is not answering. */
  interrupt(message: string | undefined): boolean {
    if (!this.#answering) return false;
    if (message !== undefined) {
      requireRoomForMessage([], message);
      this.record.unsent.unshift(message);
    }
    this.#isInterrupted = true;
    this.#answering.interrupt?.();
    return true;
  }

  /** `news` gives what the child has still to hear of its own children. It may wait for them, or until `wake`. */
  async run(
    conversation: Conversation,
    childResults: (wake: Promise<void>) => Promise<string | undefined>,
  ): Promise<{ text: string; value?: unknown }> {
    const { unsent, schema } = this.record;
    const isBatched = this.record.settings.tuning?.session?.follow_up_mode === "all";
    let wasCorrected = false;
    try {
      for (;;) {
        const text = await this.#ask(conversation, unsent.shift() ?? (this.#steering.shift() as string));
        const hasQueued = (): boolean => unsent.length + this.#steering.length > 0;
        if (isBatched && unsent.length > 1) unsent.push(unsent.splice(0).join("\n\n"));
        if (hasQueued()) continue;
        if (text === undefined) throw new Ended("stopped", "It was interrupted. agents.followUp lets it go on.");
        const late = await childResults(new Promise((resolve) => (this.#onMessage = resolve)));
        if (late !== undefined) unsent.push(late);
        if (hasQueued()) continue;
        if (!schema) return { text };
        const answer = readAnswer(text, (value) => schemaViolations(schema, value));
        if ("value" in answer) return { text, ...answer };
        if (wasCorrected)
          throw new Error(`Its answer does not fit \`schema\`, also after a correction: ${answer.fault}.`);
        wasCorrected = true;
        unsent.push(correction(answer.fault));
      }
    } finally {
      this.isOver = true;
    }
  }

  #requireRoom(message: string): void {
    requireRoomForMessage([...this.record.unsent, ...this.#steering], message);
  }

  /** Gives undefined for an answer that was cut short. */
  async #ask(conversation: Conversation, message: string): Promise<string | undefined> {
    this.#isInterrupted = false;
    this.save();
    const answer = conversation.ask(message);
    this.#answering = conversation;
    for (const steering of this.#steering.splice(0)) conversation.steer?.(steering);
    try {
      const text = await answer;
      requireShortText("Its answer", text.length);
      this.record.report.text = text;
      return text;
    } catch (error) {
      if (this.#isInterrupted) return undefined;
      throw error;
    } finally {
      this.#answering = undefined;
    }
  }
}
