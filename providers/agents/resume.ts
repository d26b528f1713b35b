// A call that starts a detached child succeeds before the child has done anything. So what a resumed run makes of that
// call depends on how the child fared, and the child's changes count only from when the program hears of it.
import { listNames } from "../../guest-types/nearest-name.js";
import type { Call } from "../../host/model/call.js";
import type { Run } from "../../host/model/run.js";
import type { PastCall, RecordedChain } from "../../host/recovery/recorded-chain.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import { type ChildRecord, Store } from "./lifecycle/store.js";
import { LAUNCHED } from "./lifecycle/usage-account.js";
import { type AgentReport, hasEnded } from "./model/report.js";

const NAMED_CHILDREN = 10;

const idOf = (value: unknown): string | undefined => Object(value).id;
const reportOf = ({ result }: PastCall): AgentReport => Object(result?.value);
const showsCompletion = (call: PastCall): boolean => reportOf(call).status === "completed";

/** The child that a call is addressed to. A recorded call has its arguments as JSON, perhaps cut short. */
export function childNamedBy({ ref, args }: { ref: string; args?: unknown }): string | undefined {
  if (!ref.startsWith("agents.")) return undefined;
  return typeof args === "string" ? /"id":"(\w+)"/.exec(args)?.[1] : idOf(args);
}

/** An interruption with a message lets the child go on. */
function stopsChild({ ref, args = "" }: PastCall): boolean {
  return ref === "agents.stop" || (ref === "agents.interrupt" && !args.includes('"message":'));
}

/** `later` are the calls that have reported on the child since `launch`. */
function fateOf(launch: PastCall, later: PastCall[], record: ChildRecord | undefined): "holds" | "failed" | "cut off" {
  if (later.some(showsCompletion)) return "holds";
  const report = record?.report ?? later.map(reportOf).findLast(hasEnded);
  if (report && (!hasEnded(report) || report.status === "completed")) return "holds";
  if (report?.status === "stopped" && later.some(stopsChild)) return "holds";
  // Sent again, its message could be there twice.
  if (launch.ref === "agents.followUp" && record?.unsent.length !== 0) return "holds";
  return !report || report.outcome === "indeterminate" ? "cut off" : "failed";
}

export class PastChildren {
  /** The children whose records have been removed. */
  readonly #gone = new Set<string | undefined>();
  /** The calls that start a detached child, recorded or in a recorded one's place. */
  readonly #launches = new WeakSet<PastCall | Call>();
  readonly #unheard = new Map<string | undefined, () => void>();

  /** Marks the launches that must not be replayed, and the failures that must. */
  *review({ calls }: RecordedChain, run: Run): Steps {
    const byChild = new Map<string, PastCall[]>();
    yield* each(calls.values(), (call) => {
      const { id } = reportOf(call);
      if (id && call.outcome === "succeeded" && call.facts?.includes(LAUNCHED)) byChild.set(id, []);
    });
    yield* each(calls.values(), (call) => call.ref.startsWith("agents.") && byChild.get(reportOf(call).id)?.push(call));
    const store = new Store(run.home);
    const cutOff: PastCall[] = [];
    for (const [id, known] of byChild) {
      let record: ChildRecord | undefined;
      yield store.read(id).then(
        (found) => (record = found),
        () => {},
      );
      if (!record) this.#gone.add(id);
      known.sort((a, b) => a.order - b.order);
      const completedAt = known.findLastIndex(showsCompletion);
      for (const [at, call] of known.entries()) {
        const isRun = call.ref === "agents.run";
        // The program has since mended that failure, or removed the child that a wait would ask.
        if (call.outcome === "failed" && (at < completedAt || (!record && !isRun))) call.outcome = "succeeded";
        if (isRun || !call.facts?.includes(LAUNCHED) || showsCompletion(call)) continue;
        this.#launches.add(call);
        const fate = fateOf(call, known.slice(at + 1), record);
        if (fate === "failed") call.stale = true;
        if (fate === "cut off") cutOff.push(call);
      }
    }
    // They are reported together, so one decision starts them all anew.
    const retried = cutOff.some((call) => call.retried);
    for (const call of cutOff) Object.assign(call, { outcome: "indeterminate", retried });
    if (retried || cutOff.length === 0) return;
    const names = cutOff.map(reportOf).map(({ id, name }) => `${id} (${name})`);
    run.notes.add(
      `How far these children got is unknown: ${listNames(names, NAMED_CHILDREN)}. agents.followUp lets one go on.`,
    );
  }

  /** Nothing can have changed for such a child, and a live call would not find it. */
  isAboutRemoved(call: Call): boolean {
    return this.#gone.has(childNamedBy(call));
  }

  match(call: Call, recorded: PastCall): void {
    if (this.#launches.has(recorded)) this.#launches.add(call);
  }

  /** Calls `count` when the changes of a call that gave `value` come to matter: for most calls at once. */
  whenHeardOf(call: Call, value: unknown, count: () => void): void {
    if (this.#launches.has(call)) {
      this.#hear(value);
      this.#unheard.set(idOf(value), count);
    } else count();
  }

  /** A wait for a child that has failed again does not succeed, and so makes nothing stale. */
  noteEnd(call: Call): void {
    if (!call.ref.startsWith("agents.") || call.outcome !== "succeeded" || this.#launches.has(call)) return;
    for (const part of [call.args, call.result?.value].flat()) this.#hear(part);
  }

  #hear(value: unknown): void {
    const id = idOf(value);
    this.#unheard.get(id)?.();
    this.#unheard.delete(id);
  }
}
