// A run's `details`: saved in Pi's session and drawn as the card, never sent to the model. Plain JSON, and bounded.
import type { Kernel } from "../../guest-types/kernels.js";
import { clip, oneLine } from "../../platform/values/clip.js";
import type { CallRecord, Outcome, RunEvent, RunStatus } from "../model/outcome.js";
import { type TracedWorkflow, WorkflowTrace } from "./workflow-trace.js";

const FORMAT_VERSION = 1;
const MAX_CALLS = 200;
const MAX_LOG_LINES = 50;
const MAX_LINE_CHARS = 300;
const MAX_DIFF_CHARS = 20_000;
const PROVIDER_AND_ACTION = /^(mcp\.[^.]*|[^.]*)\.(.*)$/s;

export interface TracedCall extends CallRecord {
  provider: string;
  action: string;
  /** The call's last progress message. */
  progress?: string;
  /** The last lines that a running command has printed. */
  output?: string;
}

export interface Details {
  version: number;
  runId: string;
  status: RunStatus;
  /** The language of the program. It is absent for TypeScript. */
  kernel?: Kernel;
  calls: TracedCall[];
  /** The number of all calls. In a long run `calls` holds only some. */
  callCount: number;
  /** The last lines of the logs. */
  logs: string[];
  logCount: number;
  /** The diff of the files that the run changed. */
  diff?: string;
  workflow?: TracedWorkflow;
}

/** Calls of a lower rank are kept first. */
function rank({ outcome, risk }: CallRecord): number {
  if (outcome !== "succeeded") return outcome === "running" ? 0 : 1;
  return risk === "read" ? 3 : 2;
}

/** The calls that matter most, the latest among equals, in their order. */
export function mostRelevant<Call extends CallRecord>(calls: Call[], most: number): Call[] {
  if (calls.length <= most) return calls;
  const kept = calls.toSorted((a, b) => rank(a) - rank(b) || b.index - a.index).slice(0, most);
  return kept.sort((a, b) => a.index - b.index);
}

export class Trace {
  #runId = "";
  readonly #calls = new Map<number, CallRecord>();
  readonly #progress = new Map<number, string>();
  readonly #outputs = new Map<number, string>();
  readonly #logs: string[] = [];
  #workflow: WorkflowTrace | undefined;

  add(event: RunEvent): void {
    this.#runId = event.runId;
    if (event.type === "log") this.#logs.push(event.line);
    if (event.type === "workflow") {
      this.#workflow ??= new WorkflowTrace();
      this.#workflow.add(event.update);
    }
    if (event.type === "call_started" || event.type === "call_ended") this.#calls.set(event.call.index, event.call);
    if (event.type !== "call_progress") return;
    if (event.output === undefined) this.#progress.set(event.call.index, oneLine(event.message, MAX_LINE_CHARS));
    else this.#outputs.set(event.call.index, event.output);
  }

  soFar(): Details {
    return this.of({ runId: this.#runId, status: "running", calls: [...this.#calls.values()], logs: this.#logs });
  }

  of({ runId, status, calls: all, logs }: Pick<Outcome, "runId" | "status" | "calls" | "logs">, diff = ""): Details {
    const calls = all.filter(({ displayOnly, outcome }) => !displayOnly || outcome === "failed");
    const traced = mostRelevant(calls, MAX_CALLS).map((call) => {
      const ref = clip(call.ref, MAX_LINE_CHARS);
      const [, provider = "", action = ref] = PROVIDER_AND_ACTION.exec(ref) ?? [];
      const progress = this.#progress.get(call.index);
      // Live output has passed no hook, so it must not reach the saved trace.
      const output = call.outcome === "running" && this.#outputs.get(call.index);
      return { ...call, ref, provider, action, ...(progress && { progress }), ...(output && { output }) };
    });
    return {
      version: FORMAT_VERSION,
      runId,
      status,
      calls: traced,
      callCount: calls.length,
      logs: logs.slice(-MAX_LOG_LINES).map((line) => clip(line, MAX_LINE_CHARS)),
      logCount: logs.length,
      ...(diff && { diff: clip(diff, MAX_DIFF_CHARS) }),
      ...(this.#workflow && { workflow: this.#workflow.details }),
    };
  }
}
