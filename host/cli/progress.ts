import { clip, oneLine } from "../../guest-types/clip.js";
import type { CallRecord, RunEvent } from "../outcome.js";
import { inert, paint, tell } from "./terminal.js";

const REDRAW_MS = 80;
const MAX_LINES = 50;

function label({ ref, summary }: CallRecord): string {
  return inert(`${ref} ${summary}`.trim());
}

/**
 * Shows a run's calls and logs on stderr. A terminal gets one line that changes, and a lasting line for each effect;
 * anything else gets a line as each call starts.
 */
export class Progress {
  readonly #inFlight = new Map<number, string>();
  #finished = 0;
  #lines = 0;
  #drawn = false;
  #paused = false;
  readonly #redraw = process.stderr.isTTY ? setInterval(() => this.#draw(), REDRAW_MS).unref() : undefined;

  readonly onEvent = (event: RunEvent): void => {
    if (event.type === "log") this.#print(inert(event.line) || "\n");
    else if (event.type === "call_started" || event.type === "call_progress") {
      const text = label(event.call) + ("message" in event ? `: ${inert(oneLine(event.message, 200))}` : "");
      this.#inFlight.set(event.call.index, text);
      if (!this.#redraw) this.#printCall(`> ${text}`);
    } else if (event.type === "call_ended") {
      const { index, risk, outcome, durationMs, replayed } = event.call;
      this.#inFlight.delete(index);
      this.#finished++;
      const how = replayed ? "replayed" : outcome === "succeeded" ? `${Math.round(durationMs)} ms` : outcome;
      if (this.#redraw && risk !== "read") this.#printCall(paint("dim", `${label(event.call)} (${how})`));
    }
  };

  /** Leaves the terminal to `work`. */
  async aside<T>(work: () => Promise<T>): Promise<T> {
    this.#erase();
    this.#paused = true;
    return work().finally(() => {
      this.#paused = false;
    });
  }

  stop(): void {
    clearInterval(this.#redraw);
    this.#erase();
  }

  #printCall(line: string): void {
    if (++this.#lines <= MAX_LINES + 1)
      this.#print(this.#lines > MAX_LINES ? "(`fabric-exec runs show` lists the further calls)" : line);
  }

  #print(line: string): void {
    this.#erase();
    tell(line);
  }

  #erase(): void {
    if (this.#drawn) process.stderr.write("\r\x1b[2K");
    this.#drawn = false;
  }

  #draw(): void {
    if (this.#paused) return;
    const [oldest = "computing"] = this.#inFlight.values();
    const others = this.#inFlight.size > 1 ? `, ${this.#inFlight.size} in flight` : "";
    // Line wrap is off meanwhile, since wide characters take more room than they count for.
    const line = clip(`${this.#finished} done${others}: ${oldest}`, (process.stderr.columns || 80) - 1);
    process.stderr.write(`\r\x1b[2K\x1b[?7l${paint("dim", line)}\x1b[?7h`);
    this.#drawn = true;
  }
}
