import type { ServerContext } from "@modelcontextprotocol/server";
import { oneLine } from "../../platform/values/clip.js";
import type { RunEvent } from "../model/outcome.js";
import { updateLine } from "../render/workflow.js";

/** At most one notification is sent per tick, so a quick program sends none and a busy one cannot flood the client. */
const TICK_MS = 100;
/** Clients give up on a request that is silent for long. */
const HEARTBEAT_TICKS = 20;
const MESSAGE_CHARS = 200;
const WORKFLOW_PART_CHARS = 60;

/** What a run is doing, in a line. */
export class Activity {
  readonly #inFlight = new Map<number, string>();
  #latest = "running";
  #finished = 0;
  /** The current phase, and the latest item or event within it. */
  #workflow = { phase: "", latest: "" };

  onEvent(event: RunEvent): void {
    if (event.type === "log") this.#latest = event.line;
    else if (event.type === "workflow") {
      const text = `[${oneLine(updateLine(event.update), WORKFLOW_PART_CHARS)}] `;
      if (event.update.kind === "phase") this.#workflow = { phase: text, latest: "" };
      else this.#workflow.latest = text;
    } else if ("call" in event && !event.call.displayOnly) {
      const { index, ref, summary } = event.call;
      this.#latest = `${ref} ${summary}`.trim() + ("message" in event ? `: ${event.message}` : "");
      if (event.type !== "call_ended") this.#inFlight.set(index, this.#latest);
      else if (this.#inFlight.delete(index)) this.#finished++;
    }
  }

  /** Sends progress for a request, if the client asked for it. Returns the function that stops it. */
  reportTo({ _meta, notify, signal }: ServerContext["mcpReq"]): () => void {
    const progressToken = _meta?.progressToken;
    if (progressToken === undefined) return () => {};
    let progress = 0;
    let last = { message: "", quietTicks: 0 };
    const timer = setInterval(() => {
      const [doing = this.#latest] = this.#inFlight.values();
      const done = this.#finished > 0 ? `${this.#finished} done: ` : "";
      const message = oneLine(this.#workflow.phase + this.#workflow.latest + done + doing, MESSAGE_CHARS);
      if (message === last.message && ++last.quietTicks < HEARTBEAT_TICKS) return;
      last = { message, quietTicks: 0 };
      const params = { progressToken, progress: ++progress, message: message.toWellFormed() };
      notify({ method: "notifications/progress", params }).catch(() => {});
    }, TICK_MS);
    const stop = (): void => clearInterval(timer);
    // A cancelled run may take a while to end, and the protocol allows no message for its request meanwhile.
    signal.addEventListener("abort", stop);
    return stop;
  }
}
