import type { ImagePart } from "../../../guest-types/action.js";
import type { Delivery } from "../../../guest-types/mesh/directory.js";
import type { Turn } from "../history/turns.js";
import { Ended } from "../model/ended.js";
import { requireShortText } from "../model/limits.js";
import type { Conversation, Runner } from "../model/runner.js";
import { requireRoomForMessage } from "../policy/validate-request.js";
import { requireCapability } from "../runners/runner-table.js";
import { correction, readAnswer } from "./answer-schema.js";
import type { ChildRecord } from "./store.js";

/** Queues the messages to one child, and sends each when the child has answered the one before. */
export class MessageLoop {
  /** The conversation, while the child is answering. */
  #answering: Conversation | undefined;
  /** Steering messages that arrived while the child was not answering. */
  readonly #steering: string[] = [];
  /** The messages whose senders want to know when the model has them. */
  #tracked: { text: string; onRead(): void; isSent?: true }[] = [];
  #isInterrupted = false;
  #onMessage: (() => void) | undefined;
  /** The loop has ended, and takes no more messages. */
  isOver = false;
  /** The instructions for a compaction before the first message. If that fails, so does the child. */
  initialCompaction: string | undefined;
  /** A compaction to make after the current answer. */
  compaction: { instructions: string; onFailure(error: unknown): void } | undefined;

  /** `save` stores the record, so that its unsent messages are right if the host dies. `images` go with the first. */
  constructor(
    private readonly record: ChildRecord,
    private readonly runner: Runner,
    private readonly child: { save(): void; log(text: string, turn: Turn): void },
    private readonly images: ImagePart[] = [],
  ) {}

  get answering(): Conversation | undefined {
    return this.#answering;
  }

  followUp(message: string, onRead?: () => void): void {
    const { answersOnce } = this.runner;
    if (answersOnce) requireCapability(this.runner, "followUp", "agents.followUp");
    this.#accept(message, onRead);
    if (answersOnce && this.#answering) {
      this.#handOver(this.#answering, "followUp", message);
      return;
    }
    this.record.unsent.push(message);
    this.child.save();
    this.#onMessage?.();
  }

  steer(message: string, onRead?: () => void): void {
    this.#accept(message, onRead);
    if (this.#answering) this.#handOver(this.#answering, "steer", message);
    else this.#steering.push(message);
    this.#onMessage?.();
  }

  track(text: string, onRead: () => void): void {
    this.#tracked.push({ text, onRead });
  }

  /** Goes on tracking the follow-ups that an earlier loop of this child has left unsent. */
  takeOver(earlier: MessageLoop): void {
    const unsent = new Set(this.record.unsent);
    this.#tracked.push(...earlier.#tracked.filter(({ text, isSent }) => !isSent && unsent.has(text)));
  }

  /** For a runner that can tell when its model gets a message. Otherwise the answer tells. */
  noteRead(text: string): void {
    const index = this.#tracked.findIndex((message) => message.isSent && message.text === text);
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
      if (this.initialCompaction !== undefined) await conversation.compact?.(this.initialCompaction);
      for (;;) {
        const text = await this.#ask(conversation, unsent.shift() ?? (this.#steering.shift() as string));
        if (this.compaction) await this.#compact(conversation);
        if (isBatched && unsent.length > 1) unsent.push(this.#join(unsent.splice(0)));
        if (hasQueued()) continue;
        if (text === undefined) throw new Ended("stopped", "It was interrupted. agents.followUp lets it go on.");
        const results = await childResults(new Promise((resolve) => (this.#onMessage = resolve)));
        if (results !== undefined) unsent.push(results);
        if (this.compaction) await this.#compact(conversation);
        if (hasQueued()) continue;
        if (!schema) return { text };
        const answer = readAnswer(text, schema);
        if ("value" in answer) return { text, ...answer };
        if (this.runner.answersOnce) throw new Error(`Its answer does not fit \`schema\`: ${answer.problem}.`);
        if (wasCorrected)
          throw new Error(`Its answer does not fit \`schema\`, also after a correction: ${answer.problem}.`);
        wasCorrected = true;
        unsent.push(correction(answer.problem));
      }
    } finally {
      this.isOver = true;
    }
  }

  async #compact(conversation: Conversation): Promise<void> {
    while (this.compaction) {
      const { instructions, onFailure } = this.compaction;
      this.compaction = undefined;
      await conversation.compact?.(instructions).catch(onFailure);
    }
  }

  #accept(text: string, onRead: (() => void) | undefined): void {
    requireRoomForMessage([...this.record.unsent, ...this.#steering], text);
    if (onRead) this.track(text, onRead);
  }

  /** Makes one message of several, which are then read together. */
  #join(texts: string[]): string {
    const joined = texts.join("\n\n");
    const parts = this.#tracked.filter(({ text, isSent }) => !isSent && texts.includes(text));
    this.#tracked = this.#tracked.filter((message) => !parts.includes(message));
    this.track(joined, () => {
      for (const { onRead } of parts) onRead();
    });
    return joined;
  }

  #noteSent(text: string): object | undefined {
    this.child.log("", { role: "user", text });
    const message = this.#tracked.find((one) => !one.isSent && one.text === text);
    if (message) message.isSent = true;
    return message;
  }

  /** A message that the runner refuses is never reported as read. */
  #handOver(conversation: Conversation, delivery: Delivery, message: string): void {
    const sent = this.#noteSent(message);
    Promise.resolve(conversation[delivery]?.(message)).catch(() => {
      this.#tracked = this.#tracked.filter((tracked) => tracked !== sent);
    });
  }

  /** Gives undefined for an answer that was interrupted. */
  async #ask(conversation: Conversation, message: string): Promise<string | undefined> {
    this.#isInterrupted = false;
    this.child.save();
    this.#noteSent(message);
    const answer = conversation.ask(message, this.images.splice(0));
    this.#answering = conversation;
    for (const steering of this.#steering.splice(0)) this.#handOver(conversation, "steer", steering);
    const { answersOnce } = this.runner;
    if (answersOnce) for (const text of this.record.unsent.splice(0)) this.#handOver(conversation, "followUp", text);
    try {
      const text = await answer;
      requireShortText("Its answer", text.length);
      // A hosted runner may finish with an answer that it has not reported as a message.
      if (answersOnce && text !== this.record.report.text) this.child.log("", { role: "assistant", text });
      this.record.report.text = text;
      for (const { isSent, onRead } of this.#tracked) if (isSent) onRead();
      this.#tracked = this.#tracked.filter(({ isSent }) => !isSent);
      return text;
    } catch (error) {
      if (this.#isInterrupted) return undefined;
      throw error;
    } finally {
      this.#answering = undefined;
      if (answersOnce) this.isOver = true;
    }
  }
}
