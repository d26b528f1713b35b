import { FabricError } from "../../../guest-types/errors.js";
import type { RunHandle } from "../../../guest-types/host-services.js";
import { addUsage, type Usage } from "../../../guest-types/usage.js";

/** Each launch counts against the `agentBudget` of its program, and of every program above that. */
export class Budgets {
  readonly #launches = new WeakMap<RunHandle, number>();

  /** `programs` are the launching one and those above it. */
  charge(runs: RunHandle[]): void {
    for (const run of runs) {
      const { agentBudget } = run;
      if (agentBudget === undefined || this.#launched(run) < agentBudget) continue;
      throw new FabricError("limit_exceeded", `This would be more children than the agentBudget of ${agentBudget}.`, {
        hint: "Go on with the results so far.",
      });
    }
    for (const run of runs) this.#launches.set(run, (this.#launches.get(run) ?? 0) + 1);
  }

  /** A resumed program has already had the children that are replayed. */
  #launched(run: RunHandle): number {
    return (this.#launches.get(run) ?? 0) + run.countReplayed(LAUNCHED);
  }
}

/** What a call remembers of a launch. */
export const LAUNCHED = "agent launched";

/** Gets a child's usage into exactly one outcome: that of the run that started it, and after that of the next to ask for it. */
export class UsageAccount {
  #uncharged: Usage | undefined;

  constructor(public payer: RunHandle) {}

  add(usage: Usage | undefined): void {
    if (!usage) return;
    if (this.payer.hasEnded) this.#uncharged = addUsage(this.#uncharged, usage);
    else this.payer.addUsage(usage);
  }

  chargeTo(run: RunHandle): void {
    if (this.payer.hasEnded) this.payer = run;
    const uncharged = this.#uncharged;
    this.#uncharged = undefined;
    this.add(uncharged);
  }
}
