import { FabricError } from "../../guest-types/errors.js";
import { counted, listNames } from "../../guest-types/nearest-name.js";
import { contestedResource, mayOverlap, pathOfResource } from "../../guest-types/resources.js";
import type { StoredCall } from "../journal/records.js";
import { fileReadBy, stampOf, storedArguments } from "../journal/stored-call.js";
import type { Call } from "./call.js";
import { holds } from "./file-state.js";
import { type Past, Slots } from "./past.js";

/** Answers a resumed run's calls from its past, for as long as those answers still hold. */
export class Replay {
  readonly #slots = new Slots();
  /** Live calls that have changed something, each with the index of the first call that arrived after it. */
  readonly #changes: { call: Call; before: number }[] = [];
  /** Live effects in flight, each with whether it failed last time. */
  readonly #live = new Map<Call, boolean>();
  /** The state in which each file was when the read that was replayed was made. */
  readonly #stamps = new Map<string, string>();

  constructor(private readonly past: Past) {}

  get continues(): string {
    return this.past.last.id;
  }

  /** Gives undefined for a call that must run live. */
  answer(call: Call): { value?: unknown } | undefined {
    const slot = this.#slots.next({
      index: call.index,
      ref: call.ref,
      parent: call.parent?.index,
      ...storedArguments(call.args),
    });
    const recorded = this.past.calls.get(slot);
    if (recorded?.outcome === "indeterminate") throw indeterminate(call);
    if (recorded?.outcome === "succeeded" && !this.#isStale(call)) {
      if (recorded.result) return this.#replay(call, recorded);
      this.#refuseIfOvertaken(call, recorded);
    }
    const read = fileReadBy(call.footprint);
    if (read !== undefined) this.#stamps.delete(read);
    for (const resource of call.footprint.writes ?? []) this.#refuseIfChanged(pathOfResource(resource) ?? "");
    if (call.isEffect) this.#live.set(call, recorded?.outcome === "failed");
    return undefined;
  }

  noteEnd(call: Call): void {
    const failedBefore = this.#live.get(call);
    if (!this.#live.delete(call) || !call.started) return;
    // A call that fails just as it did before has done nothing that the recorded calls had not seen.
    const changed = call.entry?.action.undoable ? call.changedFile : call.outcome === "succeeded" || !failedBefore;
    if (!changed) return;
    this.#changes.push({ call, before: call.run.calls.length });
    for (const resource of call.footprint.unknown ? [] : (call.footprint.writes ?? []))
      this.#stamps.delete(pathOfResource(resource) ?? "");
  }

  describe(calls: readonly Call[]): string {
    const replayed = calls.filter((call) => call.replayed);
    const refs = [...new Set(replayed.map(({ ref }) => ref))];
    const what = `${counted(replayed.length, "call")} replayed from the journal${refs.length > 0 ? ` (${listNames(refs, 5)})` : ""}`;
    return `Resumed run ${this.continues}: ${what}, ${calls.filter(({ started }) => started).length} run live.`;
  }

  #isStale(call: Call): boolean {
    if (this.#changes.some((change) => change.before <= call.index && mayOverlap(change.call, call))) return true;
    // A read waits for a write of its file that was called before it.
    return (
      !call.isEffect &&
      [...this.#live.keys()].some((live) => contestedResource(live.footprint, call.footprint) !== undefined)
    );
  }

  #replay(call: Call, { result, facts = [], images = [], stamp }: StoredCall): { value?: unknown } | undefined {
    call.replayed = true;
    for (const fact of facts) call.remember(fact);
    for (const image of images) call.attach(image);
    const file = fileReadBy(call.footprint);
    if (file !== undefined && stamp !== undefined) this.#stamps.set(file, stamp);
    return result;
  }

  /** Made again after the effects that followed it, the read would lead the program to repeat them. */
  #refuseIfOvertaken(call: Call, { index }: StoredCall): void {
    const later = [...this.past.calls.values()].find(
      (other) => other.index > index && other.started && mayOverlap(other, call),
    );
    if (!later) return;
    throw new FabricError(
      "resume_failed",
      `The result of this ${call.ref} was too large to keep, and ${later.ref} may have changed it since.`,
      {
        hint: "Send a program that does only the remaining work, without `resume`.",
      },
    );
  }

  #refuseIfChanged(file: string): void {
    const stamp = this.#stamps.get(file);
    if (stamp === undefined || stamp === stampOf(file)) return;
    const ownContent = this.past.contentOf(file);
    if (ownContent && holds(file, ownContent)) return;
    throw new FabricError(
      "stale_read",
      `${file} has changed since the read of it that was replayed, so writing it could lose that change.`,
      {
        hint: "Add a second read of it before this call, which will run live, and resume again.",
      },
    );
  }
}

function indeterminate(call: Call): FabricError {
  const { ref, summary, run } = call;
  const message = `${ref}${summary && ` (${summary})`} is indeterminate: it was cut off, so it may or may not have had its effect. It was not run again.`;
  const error = new FabricError("indeterminate", message, {
    hint: `Check, then take it out of the program, or resume run ${run.id} to run it again.`,
  });
  // The program may catch the error; its reader must still hear of it.
  run.notes.add(error.message);
  return error;
}
