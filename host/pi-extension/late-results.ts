import type { BoundaryResult, BoundaryState, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { LateResult } from "../../platform/inbox.js";
import { oneLine } from "../../platform/values/clip.js";
import { toolContent } from "../wiring/tool.js";
import { LATE_RESULT } from "./card.js";
import type { Halt } from "./idle.js";
import { notify } from "./pi-host.js";

const RETRY_MS = 200;
const NOTICE_CHARS = 200;

/**
 * Delivers the results of background work to the model. While Pi is busy they stay in the Fabric until a turn ends:
 * Escape would empty Pi's own queue, and a program may yet wait for them.
 */
export class LateResults {
  readonly #working = new Set<string>();
  #wake: (() => void) | undefined;
  #retry: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly ctx: ExtensionContext,
    private readonly take: () => LateResult[],
    private readonly isIdle: () => boolean,
    private readonly halt: () => Halt,
  ) {
    pi.on("turn_end", (event) => (event.outcome === "completed" ? this.#append(event) : undefined));
    pi.on("agent_before_settle", (event) => (event.outcome === "completed" ? this.#beforeSettle(event) : undefined));
    pi.on("agent_settled", () => this.#send());
  }

  /** Counts background work, by any id, that print mode must wait for. */
  setWorking(id: string, isWorking: boolean): void {
    if (this.#closed || this.#working.has(id) === isWorking) return;
    if (isWorking) this.#working.add(id);
    else this.#working.delete(id);
    const { size } = this.#working;
    this.ctx.ui.setStatus("fabric", size > 0 ? `fabric: ${size} in the background` : undefined);
    // The work's result is posted a moment after the work is reported as ended.
    setImmediate(() => this.#wake?.());
  }

  /** The user is told at once of a new result that cannot be shown yet. */
  onWaiting(result?: LateResult): void {
    clearTimeout(this.#retry);
    this.#wake?.();
    if (this.#closed || !this.ctx.hasUI) return;
    if (this.isIdle()) this.#send();
    else {
      if (result) notify(this.ctx, oneLine(result.text.replace(/:?\n.*/s, ""), NOTICE_CHARS), "info");
      // Pi may be busy with something other than a turn, such as compacting.
      this.#retry = setTimeout(() => this.onWaiting(), RETRY_MS).unref();
    }
  }

  close(): void {
    this.#closed = true;
    this.#working.clear();
    this.#wake?.();
    clearTimeout(this.#retry);
  }

  #messages() {
    const results = this.#closed ? [] : this.take();
    return results.map((result) => ({
      customType: LATE_RESULT,
      content: toolContent(result),
      display: true,
      details: { id: result.id },
    }));
  }

  /** After Escape or an error, results start no turn. The model reads them with the next prompt. */
  #send(): void {
    const triggerTurn = !this.#closed && this.ctx.hasUI && !this.halt();
    const messages = this.#messages();
    for (const message of messages)
      this.pi.sendMessage(message, { triggerTurn: triggerTurn && message === messages.at(-1) });
  }

  #append({ entries }: BoundaryState): BoundaryResult | undefined {
    const added = this.#messages().map((message) => ({ type: "custom_message" as const, ...message }));
    return added.length > 0 ? { entries: [...entries, ...added], continue: true } : undefined;
  }

  /** In print mode the session ends when it settles. */
  async #beforeSettle(event: BoundaryState): Promise<BoundaryResult | undefined> {
    for (;;) {
      const delivery = this.#append(event);
      if (delivery || event.continue || this.#working.size === 0 || this.ctx.hasUI) return delivery;
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }
}
