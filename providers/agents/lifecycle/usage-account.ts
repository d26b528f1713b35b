import { FabricError } from "../../../guest-types/errors.js";
import type { RunHandle } from "../../../guest-types/host-services.js";
import { addUsage, type Usage } from "../../../guest-types/usage.js";

/** The fact that a call remembers when it launches a child. It is stored in the journal. */
export const LAUNCHED = "agent launched";

const launches = new WeakMap<RunHandle, number>();

/** Counts a launch against the `agentBudget` of each of `runs`: the launching run and the runs of its ancestors. */
export function chargeBudgets(runs: RunHandle[]): void {
  for (const run of runs) {
    const { agentBudget } = run;
    // Replayed launches count too, so that resuming a program does not renew its budget.
    if (agentBudget === undefined || (launches.get(run) ?? 0) + run.countReplayed(LAUNCHED) < agentBudget) continue;
    throw new FabricError("limit_exceeded", `This would be more children than the agentBudget of ${agentBudget}.`, {
      hint: "Go on with the results so far.",
    });
  }
  for (const run of runs) launches.set(run, (launches.get(run) ?? 0) + 1);
}

/** Charges a child's usage to exactly one run: the one that started it while that lasts, then the next that reads it. */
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

/** Stands for the run that started work which has outlived it, perhaps in another process. */
export function endedRun(id = ""): RunHandle {
  const unused = { principal: undefined, agentBudget: undefined, announce: undefined };
  return {
    id,
    hasEnded: true,
    ended: Promise.resolve({ status: "completed" }),
    ...unused,
    addUsage() {},
    countReplayed: () => 0,
  };
}
