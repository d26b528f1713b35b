import type { ImagePart } from "../../../../guest-types/action.js";
import { errorMessage } from "../../../../guest-types/errors.js";
import { textOf } from "../../model/content.js";
import type { Conversation, Dialog, Launch } from "../../model/runner.js";
import { clampThinking, type ThinkingLevel } from "../../model/thinking.js";
import {
  CHANNEL,
  escapePrompt,
  type GuardNotice,
  type GuardReply,
  type GuardRequest,
  unescapePrompt,
} from "./guard-protocol.js";
import { type PiEvent, type PiMessage, PiRpc, type PiUsage } from "./rpc.js";
import { serveGuard } from "./serve-guard.js";

const RELAYED = ["select", "confirm", "input"];
/** Pi reports a conversation that is short enough already as a failure, and only by this text. */
const NOTHING_TO_COMPACT = /^(?:Nothing to compact|Already compacted)/;

interface State {
  model?: { provider: string; id: string };
  thinkingLevel: ThinkingLevel;
  sessionId: string;
}

export class PiConversation implements Conversation {
  readonly #pi: PiRpc;
  /** The guard's unanswered requests, by tool call id. */
  readonly #guardRequests = new Map<string, AbortController>();
  readonly #conclusions = new Set<AbortController>();
  /** Pi's tool names. They are undefined until the guard reports that it is ready. */
  #tools: string[] | undefined;
  #lastMessage: PiMessage | undefined;
  #queueCommands: Promise<unknown>[] = [];
  /** Steering messages taken back from Pi's queue. After an interruption they precede the next message. */
  readonly #unread: string[] = [];
  #isInterrupted = false;
  #isTuned = false;
  #onSettled: ((aborted: boolean) => void) | undefined;

  constructor(
    private readonly launch: Launch,
    args: string[],
    env: NodeJS.ProcessEnv,
  ) {
    this.#pi = new PiRpc(launch, args, (event) => this.#receive(event), env);
  }

  async open(): Promise<void> {
    const { launch } = this;
    let state = await this.#pi.command<State>("get_state");
    if (!this.#tools)
      throw new Error(
        "Pi did not load the guard that confines a child, so it was given no task. Pi 1.11 or later is needed.",
      );
    if (launch.tuning && !this.#isTuned)
      throw new Error("This Pi cannot take the agent's `ai` and `session` settings, so the child was given no task.");
    // Pi ignores an unknown tool name. MCP tools are registered later, and refs are host tools.
    const missing = launch.tools?.find((name) => !/^mcp__|\./.test(name) && !this.#tools?.includes(name));
    if (missing)
      throw new Error(`Pi has no tool "${missing}", so the child was given no task. Take it out of \`tools\`.`);
    const level = clampThinking(state.thinkingLevel, launch.thinkingBounds);
    if (level !== state.thinkingLevel) {
      await this.#pi.command("set_thinking_level", { level });
      state = await this.#pi.command<State>("get_state");
    }
    const model = state.model && `${state.model.provider}/${state.model.id}`;
    this.#requireExact(model);
    launch.learned({ model, thinking: state.thinkingLevel, runnerSessionId: state.sessionId });
  }

  async ask(message: string, images: ImagePart[] = []): Promise<string> {
    const unsentImages = [...images];
    this.#isInterrupted = false;
    this.#unread.push(message);
    while (this.#unread.length > 0) {
      const aborted = await this.#prompt(escapePrompt(this.#unread.splice(0).join("\n\n")), unsentImages.splice(0));
      // Steering that arrived too late for a run stays in Pi's queue.
      while (this.#queueCommands.length > 0) {
        await Promise.all(this.#queueCommands.splice(0));
        await this.#reclaimQueue();
      }
      if (this.#isInterrupted || aborted) throw new Error("Its turn was aborted.");
      // RPC mode settles as usual after a model's error.
      const { stopReason, errorMessage: error } = this.#lastMessage ?? { stopReason: "error" };
      if (stopReason === "error" || stopReason === "aborted") throw new Error(error ?? "The model gave no answer.");
      if (stopReason === "length") throw new Error("Its answer was cut off at the model's output limit.");
    }
    return textOf(this.#lastMessage?.content);
  }

  steer(message: string): void {
    this.#queueCommands.push(this.#pi.command("steer", { message: escapePrompt(message) }).catch(() => {}));
  }

  interrupt(): void {
    this.#isInterrupted = true;
    // After an abort Pi would continue with its queue, so the queue is cleared first.
    this.#queueCommands.push(this.#reclaimQueue().catch(() => {}));
    this.#pi.process.send({ type: "abort" });
    // A handoff runs after its tool call has ended, so no event of Pi's would stop it.
    for (const request of this.#conclusions) request.abort();
  }

  async compact(customInstructions: string): Promise<void> {
    await this.#pi.command("compact", { customInstructions }).catch((error) => {
      if (!NOTHING_TO_COMPACT.test(errorMessage(error))) throw error;
    });
  }

  async #reclaimQueue(): Promise<void> {
    this.#unread.push(...(await this.#pi.command<{ steering: string[] }>("clear_queue")).steering.map(unescapePrompt));
  }

  async #prompt(message: string, images: ImagePart[]): Promise<boolean> {
    this.#lastMessage = undefined;
    const settled = new Promise<boolean>((resolve) => (this.#onSettled = resolve));
    const { disposition } = await this.#pi.command<{ disposition: string }>("prompt", {
      message,
      images,
      streamingBehavior: "followUp",
    });
    if (disposition === "handled")
      throw new Error("One of Pi's extensions took the message, so the model never saw it.");
    // An abort that arrived before the run had started did nothing.
    if (this.#isInterrupted) this.interrupt();
    return this.#pi.process.whileAlive(settled);
  }

  #receive(event: PiEvent): boolean {
    const { launch } = this;
    if (event.type === "extension_ui_request") {
      if (event.title === CHANNEL) void this.#handleRequest(event.id, JSON.parse(`${event.placeholder}`));
      else if (event.message?.startsWith(CHANNEL)) this.#onNotice(JSON.parse(event.message.slice(CHANNEL.length)));
      else if (RELAYED.includes(event.method)) void this.#relay(event.id, event as Dialog);
      return RELAYED.includes(event.method);
    }
    if (event.type === "message_end") this.#record(event.message);
    else if (event.type === "tool_execution_start") launch.toolStarted(event.toolName, event.args);
    else if (event.type === "tool_execution_end") {
      this.#guardRequests.get(event.toolCallId)?.abort();
      launch.toolEnded(textOf(event.result?.content), { tool: event.toolName, isError: event.isError });
    } else if (event.type === "compaction_end") this.#spend(event.result?.usage);
    else if (event.type === "auto_retry_start") launch.log(`Retrying after: ${event.errorMessage}`);
    else if (event.type === "extension_error") launch.log(`${event.extensionPath}: ${event.error}`);
    else if (event.type === "agent_settled") this.#onSettled?.(event.aborted);
    return false;
  }

  #record(message: PiMessage): void {
    this.#spend(message.usage);
    if (message.role === "user") this.launch.heard(unescapePrompt(textOf(message.content)));
    if (message.role !== "assistant") return;
    this.#lastMessage = message;
    this.launch.said(textOf(message.content));
    this.#requireExact(`${message.provider}/${message.model}`);
  }

  #spend(usage: PiUsage | undefined): void {
    if (usage) this.launch.spent({ ...usage, cost: usage.cost?.total });
  }

  #requireExact(actual: string | undefined): void {
    const { exactModel, model } = this.launch;
    if (exactModel && actual !== model) throw new Error(`Its model is ${actual} instead of ${model}.`);
  }

  #onNotice(notice: GuardNotice): void {
    if (notice.kind === "ready") this.#tools = notice.tools;
    else if (notice.kind === "tuned") this.#isTuned = true;
    else if (notice.kind === "event") this.launch.emit(notice.event, notice.data);
    else if (notice.kind === "process") this.#pi.process.adopt(notice.pid);
    else this.launch.fail(notice.error);
  }

  async #relay(id: string, dialog: Dialog): Promise<void> {
    const answer = await this.launch.relay(dialog).catch(() => undefined);
    if (answer === undefined) this.launch.log(`Nobody answered an extension's question: ${dialog.title}`);
    const field = dialog.method === "confirm" ? "confirmed" : "value";
    this.#pi.answer(id, answer === undefined ? { cancelled: true } : { [field]: answer });
  }

  async #handleRequest(id: string, request: GuardRequest): Promise<void> {
    const { toolCallId } = request;
    const controller = new AbortController();
    this.#guardRequests.set(toolCallId, controller);
    if (request.kind === "conclude") this.#conclusions.add(controller);
    const reply: GuardReply = await serveGuard(this.launch, request, controller.signal).then(
      (result) => ({ result }),
      (error) => ({ error: errorMessage(error) }),
    );
    this.#guardRequests.delete(toolCallId);
    this.#conclusions.delete(controller);
    // A child that is being ended gets no reply, which would make it call its model once more.
    if (!this.launch.signal.aborted) this.#pi.answer(id, { value: JSON.stringify(reply) });
  }
}
