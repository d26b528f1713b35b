// A Pi session as a participant. Mail stays in the Fabric until a request is about to be made, since Escape empties
// Pi's own queues, and a message there could overtake the user's.
import type {
  BeforeAgentStartEvent,
  BeforeAgentStartEventResult,
  BoundaryResult,
  BoundaryState,
  ExtensionAPI,
  ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import type { Usage } from "../../guest-types/usage.js";
import { observePi } from "../../platform/pi-events.js";
import { counted } from "../../platform/values/nearest-name.js";
import { addUsage } from "../../platform/values/usage.js";
import type { ParticipantOptions } from "../../providers/mesh/dependencies.js";
import type { RootParticipant } from "../../providers/mesh/index.js";
import type { MailQuery } from "../../providers/mesh/mail/mailbox.js";
import { MAIL, PEER_NOTICE } from "./card.js";
import type { Halt } from "./idle.js";

const RETRY_MS = 200;

export function participantOptions(pi: ExtensionAPI, ctx: ExtensionContext, onMail: () => void): ParticipantOptions {
  const { sessionManager } = ctx;
  let received: Set<string> | undefined;
  return {
    name: pi.getSessionName() ?? "pi",
    sessionId: sessionManager.getSessionId(),
    onMail,
    hasReceived(id) {
      received ??= new Set(
        sessionManager
          .getEntries()
          .flatMap(
            (entry) =>
              (entry.type === "custom_message" && entry.customType === MAIL && Object(entry.details).ids) || [],
          ),
      );
      return received.has(id);
    },
  };
}

/** What the session's own model has consumed, without its children. */
function ownUsage({ sessionManager }: ExtensionContext): Usage {
  return sessionManager.getEntries().reduce((total, entry) => {
    const usage = entry.type === "message" && entry.message.role === "assistant" ? entry.message.usage : undefined;
    return usage ? addUsage(total, { ...usage, cost: usage.cost?.total }) : total;
  }, addUsage());
}

export class Peers {
  #isWaking = false;
  #retry: NodeJS.Timeout | undefined;
  #shownCount = 0;
  #isClosed = false;

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly ctx: ExtensionContext,
    private readonly root: RootParticipant,
    private readonly isIdle: () => boolean,
    private readonly halt: () => Halt,
  ) {
    this.#report("idle");
    pi.on("agent_start", () => this.#report("running"));
    pi.on("model_select", () => this.#report(ctx.isIdle() ? "idle" : "running"));
    pi.on("tool_execution_start", ({ toolName, parentToolCallId }) => {
      if (!parentToolCallId) root.update({ currentTool: toolName });
    });
    pi.on("turn_end", (event) => {
      root.update({ currentTool: undefined, pendingMessages: ctx.hasPendingMessages(), usage: ownUsage(ctx) });
      return event.toolResults.length > 0 ? this.#append(event, { delivery: "steer" }) : undefined;
    });
    pi.on("agent_before_settle", (event) => {
      // In print mode the last reply is the command's answer, which a passive message must not replace.
      const prolongs = root.waiting.some(({ isCapped, triggerTurn }) => !isCapped && (triggerTurn || ctx.hasUI));
      return prolongs ? this.#append(event, {}) : undefined;
    });
    pi.on("agent_settled", () => {
      this.#isWaking = false;
      this.#report("idle");
      setImmediate(() => this.onMail());
    });
    // These handlers come last, so that a subscriber finds the state that goes with an event.
    observePi(pi, (event, data) => root.emit(event, data));
  }

  onMail(): void {
    clearTimeout(this.#retry);
    if (this.#isClosed || !this.ctx.hasUI) return;
    this.#showCount();
    // Nothing wakes the session after Escape. After an error another agent may, but a child's result may not.
    const halt = this.halt();
    const wakes = this.root.waiting.some((mail) => mail.triggerTurn && !mail.isCapped && !(halt && mail.isResult));
    if (!wakes || halt === "aborted" || this.#isWaking) return;
    // Pi may be busy with something other than a turn, such as compacting.
    if (!this.isIdle()) this.#retry = setTimeout(() => this.onMail(), RETRY_MS).unref();
    else {
      // The mail itself joins the run in `mailAtStart`, so it is not lost if no run starts.
      this.#isWaking = true;
      const sender = this.root.waiting.some(({ isFromUser }) => isFromUser) ? "The user" : "Another agent";
      const content = `${sender} has asked for your attention.`;
      this.pi.sendMessage({ customType: MAIL, content, display: false }, { triggerTurn: true });
    }
  }

  mailAtStart(): BeforeAgentStartEventResult {
    this.#isWaking = false;
    return { message: this.#take({}) };
  }

  /** The notice comes only with a prompt of the user's, since a reply to it could replace an answer. */
  async noticeAtStart({ messageType }: BeforeAgentStartEvent): Promise<BeforeAgentStartEventResult> {
    if (messageType !== "user" || !this.ctx.hasUI) return {};
    const last = this.ctx.sessionManager
      .getBranch()
      .findLast(
        (entry) => entry.type === "compaction" || (entry.type === "custom_message" && entry.customType === PEER_NOTICE),
      );
    const notice = await this.root.notice((last?.type === "custom_message" && Object(last.details).peers) || {});
    return {
      message: notice && {
        customType: PEER_NOTICE,
        content: notice.text,
        display: true,
        details: { peers: notice.peers },
      },
    };
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#retry);
  }

  #report(status: "idle" | "running"): void {
    if (this.#isClosed) return;
    const { model, thinkingLevel: thinking, hasUI } = this.ctx;
    this.root.update({
      name: this.pi.getSessionName() ?? "pi",
      runner: "pi",
      status,
      canWake: hasUI && this.halt() !== "aborted",
      model: model && `${model.provider}/${model.id}`,
      thinking,
      usage: ownUsage(this.ctx),
      ...(status === "idle" && { currentTool: undefined, pendingMessages: false }),
    });
  }

  #showCount(): void {
    const count = this.root.waiting.length;
    if (count !== this.#shownCount)
      this.ctx.ui.setStatus("fabric-mail", count > 0 ? `fabric: ${counted(count, "unread message")}` : undefined);
    this.#shownCount = count;
  }

  #take(query: MailQuery): BeforeAgentStartEventResult["message"] {
    const mail = this.#isClosed ? [] : this.root.takeMail(query);
    if (mail.length === 0) return undefined;
    this.#showCount();
    const content = mail.map(({ text }) => text).join("\n\n");
    return { customType: MAIL, content, display: true, details: { ids: mail.map(({ id }) => id) } };
  }

  /** Mail waits while the user has words in Pi's queue, which come first. */
  #append({ outcome, entries }: BoundaryState, query: MailQuery): BoundaryResult | undefined {
    const message = outcome === "completed" && !this.ctx.hasPendingMessages() ? this.#take(query) : undefined;
    return message && { entries: [...entries, { type: "custom_message", ...message }], continue: true };
  }
}
