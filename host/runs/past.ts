// Gathers what a run and those that resumed it have done, as one set of recorded calls.
import { FabricError } from "../../guest-types/errors.js";
import { mayOverlap } from "../../guest-types/resources.js";
import type { History } from "../journal/history.js";
import type { StoredCall, StoredChange, StoredRun, StoredStart } from "../journal/records.js";
import { holds, removeDrafts } from "./file-state.js";

export interface Past {
  /** The latest run of the chain. */
  last: StoredRun;
  start: StoredStart;
  clock: number[];
  /** By slot. */
  calls: Map<string, StoredCall>;
  /** The content in which the chain left a file. */
  contentOf(path: string): Buffer | undefined;
}

/** Names calls by ref, arguments, the call that made them, and how many such came before. */
export class Slots {
  readonly #counts = new Map<string, number>();
  readonly #byIndex = new Map<number, string>();

  next(call: { index: number; ref: string; parent?: number } & Pick<StoredCall, "args" | "digest">): string {
    const kind = `${this.#byIndex.get(call.parent ?? -1) ?? ""} ${call.ref} ${call.digest ?? call.args}`;
    const occurrence = (this.#counts.get(kind) ?? 0) + 1;
    this.#counts.set(kind, occurrence);
    this.#byIndex.set(call.index, `${kind} ${occurrence}`);
    return `${kind} ${occurrence}`;
  }
}

function refusal(message: string, hint = "Run the program without `resume`."): FabricError {
  return new FabricError("resume_failed", message, { hint });
}

/** From the first run to the latest, so that resuming any of them again repeats nothing that a later one did. */
function chainOf(history: History, id: string): StoredRun[] {
  const chain = [history.require(id)];
  for (let first = chain[0] as StoredRun; first.resumes !== null; chain.unshift(first)) {
    const earlier = history.find(first.resumes);
    if (!earlier) throw refusal(`Run ${id} goes on from ${first.resumes}, which is no longer kept.`);
    first = earlier;
  }
  for (let next = history.successorOf(id); next; next = history.successorOf(next.id)) chain.push(next);
  for (const { id: link, status, undone, workspace } of chain) {
    if (workspace !== history.journal.home.workspace)
      throw refusal(`Run ${link} belongs to another workspace.`, "Resume it from there.");
    if (undone) throw refusal(`Run ${link} was undone, so it cannot be resumed.`);
    if (status === "running") throw refusal(`Run ${link} is still running.`, "Wait for it, or stop it first.");
    if (status === "rejected" && chain.length === 1)
      throw refusal(`Run ${link} was refused, so nothing of it ran.`, "Resume the run before it, if there was one.");
  }
  return chain;
}

/** An undoable call that was cut off is decided by looking at its file. */
function settled(call: StoredCall, change: StoredChange | undefined, runId: string, history: History): StoredCall {
  if (call.outcome !== "running" && call.outcome !== "cancelled") return call;
  if (!call.started || (call.risk === "read" && !call.footprint.writes?.length))
    return { ...call, outcome: "cancelled" };
  if (call.undoable && change && holds(change.path, history.content(runId, change, "after"))) {
    return { ...call, outcome: "succeeded", result: { value: change.result } };
  }
  const untouched = call.undoable && (!change || holds(change.path, history.content(runId, change, "before")));
  return { ...call, outcome: untouched ? "cancelled" : "indeterminate" };
}

export function loadPast(history: History, id: string): Past {
  const chain = chainOf(history, id);
  const recorded = new Map<string, StoredCall>();
  const lastChanges = new Map<string, [string, StoredChange]>();
  for (const run of chain) {
    const stored = history.calls(run.id);
    const changes = history.changes(run.id, stored);
    removeDrafts(run, changes);
    const changeOf = new Map(changes.map((change) => [change.call, change]));
    const slots = new Slots();
    const unreached = new Map(recorded);
    const effects: StoredCall[] = [];
    for (const given of stored.filter(({ args }) => args !== undefined)) {
      const slot = slots.next(given);
      const change = changeOf.get(given.index);
      const call = settled(given, change, run.id, history);
      // Resuming the very run that reported a call as indeterminate is the decision to run it again.
      if (given.outcome === "indeterminate" && run.id === id) recorded.set(slot, { ...call, outcome: "cancelled" });
      else if (call.started || !recorded.has(slot)) recorded.set(slot, call);
      if (call.started || call.replayed) unreached.delete(slot);
      if (!call.started || call.outcome !== "succeeded") continue;
      if (change) lastChanges.set(change.path, [run.id, change]);
      if (call.undoable ? change : call.risk !== "read") effects.push(call);
    }
    // What this run changed makes stale the earlier calls that it did not get as far as.
    for (const [slot, call] of unreached)
      if (call.outcome === "succeeded" && effects.some((effect) => mayOverlap(effect, call))) recorded.delete(slot);
  }
  const last = chain.at(-1) as StoredRun;
  return {
    last,
    start: history.entries(last.id, "start")[0] as StoredStart,
    clock: history.entries(last.id, "clock").flat(),
    calls: recorded,
    contentOf(path) {
      const found = lastChanges.get(path);
      return found && history.content(found[0], found[1], "after");
    },
  };
}
