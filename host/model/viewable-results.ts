import type { Action } from "../../guest-types/action.js";
import { LIMITS } from "../../guest-types/limits.js";
import { weightOf } from "../../platform/scheduler/large-value.js";
import type { Call } from "./call.js";

const MAX_RESULTS = 2000;

export interface ViewableResult {
  ref: string;
  view: NonNullable<Action<unknown>["view"]>;
  value: unknown;
  args: unknown;
  remembered: readonly unknown[];
  isPartial: boolean;
  bytes: number;
}

/** A run's latest results that have a view, kept so that they can be recognized in the value that it returns. */
export class ViewableResults {
  readonly #results = new Set<ViewableResult>();
  #bytes = 0;

  /** The results, oldest first. */
  get all(): ViewableResult[] {
    return [...this.#results];
  }

  add(call: Call, value: unknown): void {
    const view = call.action?.definition.view;
    if (!view || call.parent) return;
    const { ref, isPartial, facts: remembered = [] } = call;
    const bytes = call.replayed ? weightOf(value, LIMITS.valueBytes) : call.bytes;
    this.#results.add({ ref, view, value, args: call.actionArgs, remembered, isPartial, bytes });
    this.#bytes += bytes;
    if (!this.#isOverfull) return;
    for (const oldest of this.#results) {
      if (!this.#isOverfull || this.#results.size === 1) return;
      // Only its view says that a partial result is not the whole.
      if (oldest.isPartial) continue;
      this.#results.delete(oldest);
      this.#bytes -= oldest.bytes;
    }
  }

  get #isOverfull(): boolean {
    return this.#bytes > LIMITS.valueBytes || this.#results.size > MAX_RESULTS;
  }
}
