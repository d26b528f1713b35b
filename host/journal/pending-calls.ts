import { KiB, LIMITS } from "../../guest-types/limits.js";
import { LIGHT_WEIGHT, weightOf } from "../../platform/scheduler/large-value.js";
import { startInSlices } from "../../platform/scheduler/time-slices.js";
import type { Call } from "../model/call.js";
import type { StoredCall } from "./records.js";
import { type LargeFields, largeFieldsOf, type StoredArguments, storedArguments, storedCall } from "./stored-call.js";

/** What is kept of reads that no effect follows. Those can be made again, so keeping them is only a courtesy. */
export const READ_CACHE_BYTES = 256 * KiB;
const BYTES_PER_CALL = 800;
/** The most that a call's entry holds of its bulk. */
const INLINE_WEIGHT = 4 * KiB;

export interface Slice {
  /** With the fields that are kept apart, if there are any: `singlePiece` in one piece, or `manyPieces` in many. */
  calls: {
    stored: StoredCall;
    singlePiece?: LargeFields;
    manyPieces?: LargeFields;
    digesting?: Promise<StoredArguments>;
  }[];
  isLast: boolean;
  /** Call it once they are in the journal. */
  written(): void;
}

/** A run's calls that the journal does not have yet, and the choice of which to keep whole. */
export class PendingCalls {
  /** An effect depends on all that is pending, so it is written whole. */
  isNeededByEffect = false;
  /** Each with what was noted of it while that could still be known. */
  readonly #calls = new Map<Call, Partial<StoredCall>>();
  /** An effect is written twice, and a read may have to let go of its arguments before it is written. */
  readonly #arguments = new Map<Call, StoredArguments | Promise<StoredArguments>>();
  /** The calls that an effect was made through. A later run knows the effect by them, so they are kept as it is. */
  readonly #effectParents = new Set<Call>();
  #heldBytes = 0;
  #cacheBytesLeft = READ_CACHE_BYTES;
  #closed = false;

  /** Large reads wait until it is known whether an effect follows them. */
  get isDue(): boolean {
    return this.#calls.size > 0 && (this.isNeededByEffect || this.#closed || this.#heldBytes <= this.#cacheBytesLeft);
  }

  add(call: Call, overrides: Partial<StoredCall> = {}): void {
    for (let above = call.parent; above && call.isEffect && !this.#effectParents.has(above); above = above.parent) {
      this.#effectParents.add(above);
      if (!above.isEffect && above.outcome === "running") this.#calls.set(above, {});
    }
    this.#calls.set(call, overrides);
    if (call.outcome === "running" || (call.isEffect && call.started)) return;
    if (this.#heldBytes + call.bytes <= LIMITS.valueBytes) this.#heldBytes += call.bytes;
    else {
      this.#argumentsOf(call);
      call.releaseData();
    }
  }

  /** No effect will follow, so large results need not be held any longer. */
  close(): void {
    this.#closed = true;
    if (this.isNeededByEffect || this.#heldBytes <= this.#cacheBytesLeft) return;
    for (const call of this.#calls.keys()) if (call.bytes > KiB && !this.#effectParents.has(call)) call.releaseData();
  }

  slice(maxBytes: number): Slice {
    const calls: Slice["calls"] = [];
    const taken: [Call, Partial<StoredCall>][] = [];
    let [bytes, cacheBytesLeft] = [0, this.#cacheBytesLeft];
    for (const [call, overrides] of this.isDue ? this.#calls : []) {
      if (bytes > maxBytes) break;
      if (!this.isNeededByEffect) cacheBytesLeft -= call.bytes;
      const isComplete =
        (this.isNeededByEffect || call.isEffect || cacheBytesLeft >= 0 || this.#effectParents.has(call)) &&
        !call.transient;
      const stored = Object.assign(storedCall(call), overrides);
      calls.push(isComplete ? this.#withResult(call, stored) : { stored });
      taken.push([call, overrides]);
      bytes += BYTES_PER_CALL + (isComplete ? call.bytes : 0);
    }
    const written = (): void => {
      this.#cacheBytesLeft = cacheBytesLeft;
      for (const [call, overrides] of taken) {
        // It has ended while it was being written, and is due again.
        if (this.#calls.get(call) !== overrides) continue;
        this.#calls.delete(call);
        if (call.outcome === "running") continue;
        this.#arguments.delete(call);
        call.releaseData();
      }
      if (this.#calls.size === 0) [this.#heldBytes, this.isNeededByEffect] = [0, false];
    };
    return { calls, isLast: taken.length === this.#calls.size, written };
  }

  /** Only a whole one can be replayed. */
  #withResult(call: Call, stored: StoredCall): Slice["calls"][number] {
    const [args, fields] = [this.#argumentsOf(call), largeFieldsOf(call)];
    const weight = call.bytes > INLINE_WEIGHT / 4 || fields.images || fields.facts ? weightOf(fields) : 0;
    const digesting = args instanceof Promise ? args : undefined;
    Object.assign(stored, !digesting && args, weight <= INLINE_WEIGHT && fields);
    if (weight > LIGHT_WEIGHT) return { stored, digesting, manyPieces: fields };
    return { stored, digesting, singlePiece: weight > INLINE_WEIGHT ? fields : undefined };
  }

  #argumentsOf(call: Call): StoredArguments | Promise<StoredArguments> {
    const stored = this.#arguments.get(call) ?? startInSlices(storedArguments(call.args));
    this.#arguments.set(call, stored);
    return stored;
  }
}
