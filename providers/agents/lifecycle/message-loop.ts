import { requireShortText } from "../model/limits.js";
import type { Conversation } from "../model/runner.js";
import { requireRoomForMessage } from "../policy/validate-request.js";
import { correction, readAnswer } from "./answer-schema.js";
import type { ChildRecord } from "./store.js";

/** Thrown to end a child with a status other than `failed`. */
export class Ended extends Error {
  constructor(
    readonly status: "failed" | "stopped" | "timed_out",
    message: string,
  ) {
    super(message);
  }
}

/** Queues the messages to one child, and sends each when the child has answered the one before. */
export class MessageLoop {
  /** The conversation, while the child is answering. */
  #answering: Conversation | undefined;
  /** Steering messages that arrived while the child was not answering. */
  readonly #steering: string[] = [];
  /** The messages whose senders want to know when the model has them. */
  readonly #tracked: { text: string; onRead(): void }[] = [];
  #isInterrupted = false;
  #onMessage: (() => void) | undefined;
  /** The loop has ended, and takes no more messages. */
  isOver = false;

  /** `save` stores the record, so that its unsent messages are right if the host dies. */
  constructor(
    private readonly record: ChildRecord,
    private readonly save: () => void,
  ) {}

  followUp(message: string, onRead?: () => void): void {
    this.#accept(message, onRead);
    this.record.unsent.push(message);
    this.save();
    this.#onMessage?.();
  }

  steer(message: string, onRead?: () => void): void {
    this.#accept(message, onRead);
    if (this.#answering) this.#answering.steer?.(message);
    else this.#steering.push(message);
    this.#onMessage?.();
  }

  track(text: string, onRead: () => void): void {
    this.#tracked.push({ text, onRead });
  }

  /** For a runner that can tell when its model gets a message. Otherwise the answer tells. */
  noteRead(text: string): void {
    const index = this.#tracked.findIndex((message) => message.text === text);
    if (index >= 0) this.#tracked.splice(index, 1)[0]?.onRead();
  }

  /** Gives false if the child is not answering. */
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

  /** `childResults` gives the unread results of the child's own children. It may wait for them, until `wake`. */
  async run(
    conversation: Conversation,
    childResults: (wake: Promise<void>) => Promise<string | undefined>,
  ): Promise<{ text: string; value?: unknown }> {
    const { unsent, schema } = this.record;
    const isBatched = this.record.settings.tuning?.session?.follow_up_mode === "all";
    const hasQueued = (): boolean => unsent.length + this.#steering.length > 0;
    let wasCorrected = false;
    try {
      for (;;) {
        const text = await this.#ask(conversation, unsent.shift() ?? (this.#steering.shift() as string));
        if (isBatched && unsent.length > 1) unsent.push(unsent.splice(0).join("\n\n"));
        if (hasQueued()) continue;
        if (text === undefined) throw new Ended("stopped", "It was interrupted. agents.followUp lets it go on.");
        const results = await childResults(new Promise((resolve) => (this.#onMessage = resolve)));
        if (results !== undefined) unsent.push(results);
        if (hasQueued()) continue;
        if (!schema) return { text };
        const answer = readAnswer(text, schema);
        if ("value" in answer) return { text, ...answer };
        if (wasCorrected)
          throw new Error(`Its answer does not fit \`schema\`, also after a correction: ${answer.problem}.`);
        wasCorrected = true;
        unsent.push(correction(answer.problem));
      }
    } finally {
      this.isOver = true;
    }
  }

  #accept(text: string, onRead: (() => void) | undefined): void {
    requireRoomForMessage([...this.record.unsent, ...this.#steering], text);
    if (onRead) this.track(text, onRead);
  }

  /** Gives undefined for an answer that was interrupted. */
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
      for (const sent of this.#tracked.filter((one) => !this.record.unsent.some((unsent) => unsent.includes(one.text))))
        this.noteRead(sent.text);
      return text;
    } catch (error) {
      if (this.#isInterrupted) return undefined;
      throw error;
    } finally {
      this.#answering = undefined;
    }
  }
}
