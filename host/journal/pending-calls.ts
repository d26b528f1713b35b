import { KiB, LIMITS } from "../../guest-types/limits.js";
import type { Call } from "../runs/call.js";
import type { StoredCall } from "./records.js";
import { storedArguments, storedCall } from "./stored-call.js";

/** What is kept of reads that no effect follows. Those can be made again, so keeping them is only a courtesy. */
export const COURTESY_BYTES = 256 * KiB;
const BYTES_PER_CALL = 400;

export interface Slice {
  calls: StoredCall[];
  isLast: boolean;
  /** Call it once they are in the journal. */
  written(): void;
}

/** A run's calls that the journal does not have yet, and the choice of which to keep whole. */
export class PendingCalls {
  /** An effect depends on all that is pending, so it is written whole. */
  needed = false;
  /** Each with what was noted of it while that could still be known. */
  readonly #calls = new Map<Call, Partial<StoredCall>>();
  #heldBytes = 0;
  #courtesyLeft = COURTESY_BYTES;
  #closed = false;

  /** Large reads wait until it is known whether an effect follows them. */
  get due(): boolean {
    return this.#calls.size > 0 && (this.needed || this.#closed || this.#heldBytes <= this.#courtesyLeft);
  }

  add(call: Call, noted: Partial<StoredCall> = {}): void {
    this.#calls.set(call, noted);
    if (call.outcome === "running" || (call.isEffect && call.started)) return;
    if (this.#heldBytes + call.bytes <= LIMITS.valueBytes) this.#heldBytes += call.bytes;
    else {
      Object.assign(noted, storedArguments(call.args));
      call.forget();
    }
  }

  /** No effect will follow, so large results need not be held any longer. */
  close(): void {
    this.#closed = true;
    if (this.needed || this.#heldBytes <= this.#courtesyLeft) return;
    for (const call of this.#calls.keys()) if (call.bytes > KiB) call.forget();
  }

  slice(maxBytes: number): Slice {
    const taken = new Map<Call, StoredCall>();
    let [bytes, courtesyLeft] = [0, this.#courtesyLeft];
    for (const [call, noted] of this.due ? this.#calls : []) {
      if (bytes > maxBytes) break;
      if (!this.needed) courtesyLeft -= call.bytes;
      const whole = this.needed || call.isEffect || courtesyLeft >= 0;
      taken.set(call, Object.assign(storedCall(call, whole), noted));
      bytes += BYTES_PER_CALL + (whole ? call.bytes : 0);
    }
    const written = (): void => {
      this.#courtesyLeft = courtesyLeft;
      for (const call of taken.keys()) {
        this.#calls.delete(call);
        if (call.outcome !== "running") call.forget();
      }
      if (this.#calls.size === 0) [this.#heldBytes, this.needed] = [0, false];
    };
    return { calls: [...taken.values()], isLast: taken.size === this.#calls.size, written };
  }
}
