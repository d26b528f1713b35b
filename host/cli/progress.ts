import { escapeControls } from "../../platform/terminal.js";
import { clip, oneLine } from "../../platform/values/clip.js";
import type { WorkflowUpdate } from "../../platform/workflow/updates.js";
import type { CallRecord, RunEvent } from "../model/outcome.js";
import { updateLine } from "../render/workflow.js";
import { paint, printErr } from "./terminal.js";

const REDRAW_MS = 80;
const MAX_LINES = 50;
/** Without a terminal, commands' output and a workflow's items get `MAX_LINES` lines, and then one per interval. */
const OUTPUT_INTERVAL_MS = 10_000;
const MAX_REPORTING = 8;
const PHASE_CHARS = 30;

function label({ ref, summary }: CallRecord): string {
  return escapeControls(`${ref} ${summary}`.trim());
}

/**
 * Shows a run's calls and logs on stderr. A terminal gets one line that changes, and a lasting line for each effect;
 * anything else gets a line as each call starts.
 */
export class Progress {
  readonly #inFlight = new Map<number, string>();
  /** The latest progress message of each call, such as a child agent. On a terminal each has a line. */
  readonly #reports = new Map<number, string>();
  #phase = "";
  #finished = 0;
  #lines = 0;
  #outputLines = 0;
  #lastOutputAt = 0;
  #drawnLines = 0;
  #paused = false;
  /** Lines to print once the open prompt is answered. */
  readonly #held: string[] = [];
  readonly #redraw = process.stderr.isTTY ? setInterval(() => this.#draw(), REDRAW_MS).unref() : undefined;

  readonly onEvent = (event: RunEvent): void => {
    if ("call" in event && event.call.displayOnly) return;
    if (event.type === "log") this.#print(escapeControls(event.line) || "\n");
    else if (event.type === "workflow") this.#showUpdate(event.update);
    else if (event.type === "call_started") {
      this.#inFlight.set(event.call.index, label(event.call));
      if (!this.#redraw) this.#printCall(`> ${label(event.call)}`);
    } else if (event.type === "call_progress") {
      const message = escapeControls(oneLine(event.message, 200));
      const line = `> ${label(event.call)}: ${message}`;
      this.#reports.set(event.call.index, message);
      if (!this.#redraw && event.output === undefined) this.#printCall(line);
      else if (!this.#redraw) this.#printOutput(line);
    } else if (event.type === "call_ended") {
      const { index, risk, outcome, durationMs, replayed } = event.call;
      this.#inFlight.delete(index);
      this.#reports.delete(index);
      this.#finished++;
      const result = outcome === "succeeded" ? `${Math.round(durationMs)} ms` : outcome;
      const how = replayed ? "replayed" : result;
      if (this.#redraw && risk !== "read") this.#printCall(paint("dim", `${label(event.call)} (${how})`));
    }
  };

  /** Erases the progress and draws none while `work` uses the terminal. */
  async whilePaused<T>(work: () => Promise<T>): Promise<T> {
    this.#erase();
    this.#paused = true;
    return work().finally(() => {
      this.#paused = false;
      for (const line of this.#held.splice(0)) printErr(line);
    });
  }

  stop(): void {
    clearInterval(this.#redraw);
    this.#erase();
  }

  #showUpdate(update: WorkflowUpdate): void {
    const line = escapeControls(updateLine(update));
    if (update.kind === "phase") this.#phase = `${escapeControls(oneLine(update.name, PHASE_CHARS))} · `;
    if (update.kind !== "item") this.#print(line);
    else this.#printOutput(`  ${line}`);
  }

  #printCall(line: string): void {
    if (++this.#lines <= MAX_LINES + 1)
      this.#print(this.#lines > MAX_LINES ? "(`fabric-exec runs show` lists the further calls)" : line);
  }

  #printOutput(line: string): void {
    if (++this.#outputLines > MAX_LINES && Date.now() - this.#lastOutputAt < OUTPUT_INTERVAL_MS) return;
    this.#lastOutputAt = Date.now();
    this.#print(line);
  }

  #print(line: string): void {
    this.#erase();
    if (this.#paused) this.#held.push(line);
    else printErr(line);
  }

  #erase(): void {
    if (this.#drawnLines > 0) process.stderr.write(this.#eraseSequence());
    this.#drawnLines = 0;
  }

  #eraseSequence(): string {
    return `\r\x1b[2K${"\x1b[A\x1b[2K".repeat(Math.max(0, this.#drawnLines - 1))}`;
  }

  #draw(): void {
    if (this.#paused) return;
    const [oldest = "computing"] = this.#inFlight.values();
    const others = this.#inFlight.size > 1 ? `, ${this.#inFlight.size} in flight` : "";
    const reports = [...this.#reports.values()].slice(0, Math.min(MAX_REPORTING, (process.stderr.rows || 24) - 2));
    const lines = [
      ...reports.map((report) => `  ${report}`),
      `${this.#phase}${this.#finished} done${others}: ${oldest}`,
    ].map((line) => paint("dim", clip(line, (process.stderr.columns || 80) - 1)));
    // Line wrap is switched off for the write, since a wide character takes two columns but is counted as one.
    process.stderr.write(`${this.#eraseSequence()}\x1b[?7l${lines.join("\r\n")}\x1b[?7h`);
    this.#drawnLines = lines.length;
  }
}
