import { FabricError } from "../../../guest-types/errors.js";
import type { RunHandle } from "../../../guest-types/host-services.js";
import type { TokenReading, Usage } from "../../../guest-types/usage.js";
import { addUsage } from "../../../platform/values/usage.js";
import { TokenLedger } from "../../../platform/workflow/token-ledger.js";
import { countLaunch } from "./launch-budget.js";

/** Counts a launch against the budgets of each of `runs`: the launching run and the runs of its ancestors. */
export function chargeBudgets(runs: RunHandle[]): void {
  requireTokens(runs);
  countLaunch(runs);
}

/** Cached tokens do not count. */
export function readingOf({ id, usage }: { id: string; usage?: Usage }, state?: TokenReading["state"]): TokenReading {
  return { tokensOf: id, tokens: usage ? usage.input + usage.output : 0, ...(state && { state }) };
}

/** Gives what is left of the tightest `tokenBudget` among `runs`, if any has one, and throws if that is nothing. */
export function requireTokens(runs: RunHandle[]): number | undefined {
  const left = ({ tokens }: RunHandle): number => tokens.budget - tokens.spent;
  const tightest = runs.reduce((a, b) => (left(b) < left(a) ? b : a));
  if (left(tightest) > 0) return Number.isFinite(left(tightest)) ? left(tightest) : undefined;
  const { budget, spent } = tightest.tokens;
  throw new FabricError("limit_exceeded", `The tokenBudget of ${budget} is used up: agents have spent ${spent}.`, {
    hint: "Go on with the results so far.",
  });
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
export function endedRun(id = "", tokenBudget?: number): RunHandle {
  const unused = { principal: undefined, agentBudget: undefined, announce: undefined };
  return {
    id,
    hasEnded: true,
    tokens: new TokenLedger(tokenBudget),
    ended: Promise.resolve({ status: "completed" }),
    ...unused,
    addUsage() {},
    countReplayed: () => 0,
  };
}
