import { KiB, LIMITS } from "../../guest-types/limits.js";
import { LIGHT_WEIGHT, weightOf } from "../../platform/scheduler/large-value.js";
import { startInSlices } from "../../platform/scheduler/time-slices.js";
import type { Call } from "../model/call.js";
import type { StoredCall } from "./records.js";
import { type LargeFields, largeFieldsOf, type StoredArguments, storedArguments, storedCall } from "./stored-call.js";

/** The budget for results of reads that no effect follows. Such reads can be repeated, so keeping them is optional. */
export const READ_CACHE_BYTES = 256 * KiB;
const BYTES_PER_CALL = 800;
/** Large fields up to this weight stay in the call's entry. */
const INLINE_WEIGHT = 4 * KiB;

interface Slice {
  /** Each call comes with the fields that must be spilled to `pieces`, and with its arguments if those are still being hashed. */
  calls: {
    stored: StoredCall;
    singlePiece?: LargeFields;
    manyPieces?: LargeFields;
    digesting?: Promise<StoredArguments>;
  }[];
  isLast: boolean;
  /** Call this once the calls are committed. */
  written(): void;
}

/** Holds a run's calls until they are written, and decides which keep their arguments and results. */
export class PendingCalls {
  /** An effect may depend on every pending call, so all of them are written in full. */
  isNeededByEffect: boolean;
  /** Maps each call to fields that override its record. */
  readonly #calls = new Map<Call, Partial<StoredCall>>();
  /** Encoded arguments are cached: an effect is written twice, and a read may release its arguments before it is written. */
  readonly #arguments = new Map<Call, StoredArguments | Promise<StoredArguments>>();
  /** The calls that an effect is nested in. They are part of its replay key, so they are written in full too. */
  readonly #effectParents = new Set<Call>();
  #heldBytes = 0;
  #cacheBytesLeft = READ_CACHE_BYTES;
  #closed = false;

  /** With `keepsAll`, every answer is written whole, for a later attempt of the run. */
  constructor(private readonly keepsAll: boolean) {
    this.isNeededByEffect = keepsAll;
  }

  /** Large reads wait until it is known whether an effect follows them. */
  get isDue(): boolean {
    return this.#calls.size > 0 && (this.isNeededByEffect || this.#closed || this.#heldBytes <= this.#cacheBytesLeft);
  }

  has(call: Call): boolean {
    return this.#calls.has(call);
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
    let bytes = 0;
    let cacheBytesLeft = this.#cacheBytesLeft;
    for (const [call, overrides] of this.isDue ? this.#calls : []) {
      if (bytes > maxBytes) break;
      if (!this.isNeededByEffect) cacheBytesLeft -= call.bytes;
      const isComplete =
        (this.isNeededByEffect || call.isEffect || cacheBytesLeft >= 0 || this.#effectParents.has(call)) &&
        (!call.transient || this.keepsAll);
      const stored = Object.assign(storedCall(call), overrides);
      calls.push(isComplete ? this.#withResult(call, stored) : { stored });
      taken.push([call, overrides]);
      bytes += BYTES_PER_CALL + (isComplete ? call.bytes : 0);
    }
    const written = (): void => {
      this.#cacheBytesLeft = cacheBytesLeft;
      for (const [call, overrides] of taken) {
        // The call ended while it was being written, so it is due again.
        if (this.#calls.get(call) !== overrides) continue;
        this.#calls.delete(call);
        if (call.outcome === "running") continue;
        this.#arguments.delete(call);
        call.releaseData();
      }
      if (this.#calls.size > 0) return;
      this.#heldBytes = 0;
      this.isNeededByEffect = this.keepsAll;
    };
    return { calls, isLast: taken.length === this.#calls.size, written };
  }

  /** Only a call with its arguments and result can be replayed. */
  #withResult(call: Call, stored: StoredCall): Slice["calls"][number] {
    const args = call.transient ? {} : this.#argumentsOf(call);
    const fields = largeFieldsOf(call);
    if (this.keepsAll && !call.result) fields.thrown = call.error;
    const mayBeLarge = call.bytes > INLINE_WEIGHT / 4 || fields.images || fields.facts || fields.thrown;
    const weight = mayBeLarge ? weightOf(fields) : 0;
    const digesting = args instanceof Promise ? args : undefined;
    if (!digesting) Object.assign(stored, args);
    if (weight <= INLINE_WEIGHT) Object.assign(stored, fields);
    if (weight > LIGHT_WEIGHT) return { stored, digesting, manyPieces: fields };
    return { stored, digesting, singlePiece: weight > INLINE_WEIGHT ? fields : undefined };
  }

  #argumentsOf(call: Call): StoredArguments | Promise<StoredArguments> {
    const stored = this.#arguments.get(call) ?? startInSlices(storedArguments(call.args));
    this.#arguments.set(call, stored);
    return stored;
  }
}
