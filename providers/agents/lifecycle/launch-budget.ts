// Counts launches against each run's `agentBudget`. A budget that covers a durable child is spent by several processes.
// Each of its launches then creates the next numbered file in one folder, which only one process can do.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorCode, FabricError } from "../../../guest-types/errors.js";
import type { RunHandle } from "../../../guest-types/host-services.js";

/** The fact that a call remembers when it launches a child. It is stored in the journal. */
export const LAUNCHED = "agent launched";

export interface LaunchBudget {
  runId: string;
  limit: number;
  /** Replayed launches count too, so that resuming a program does not renew its budget. */
  replayed: number;
  launched: number;
  /** Set once the budget is shared with other processes. */
  folder?: string;
}

const budgets = new WeakMap<RunHandle, LaunchBudget[]>();

function budgetsOf(run: RunHandle): LaunchBudget[] {
  const { id: runId, agentBudget: limit } = run;
  if (limit === undefined) return budgets.get(run) ?? [];
  const [own = { runId, limit, replayed: 0, launched: 0 }] = budgets.get(run) ?? [];
  own.replayed = run.countReplayed(LAUNCHED);
  budgets.set(run, [own]);
  return [own];
}

function requireRoom(budget: LaunchBudget): void {
  const { folder, limit, replayed } = budget;
  while (folder && existsSync(join(folder, `${budget.launched}`))) budget.launched++;
  if (budget.launched + replayed < limit) return;
  throw new FabricError("limit_exceeded", `This would be more children than the agentBudget of ${limit}.`, {
    hint: limit > 0 ? "Go on with the results so far." : "A run also has this budget if its starter has any.",
  });
}

/** Returns false if another process has just taken this launch. */
function tryTake(budget: LaunchBudget): boolean {
  const name = `${budget.launched++}`;
  if (!budget.folder) return true;
  mkdirSync(budget.folder, { recursive: true, mode: 0o700 });
  try {
    writeFileSync(join(budget.folder, name), "", { flag: "wx" });
    return true;
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
    return false;
  }
}

/** `runs` are the launching run and the runs of its ancestors. */
export function countLaunch(runs: RunHandle[]): void {
  const all = runs.flatMap(budgetsOf);
  for (const budget of all) requireRoom(budget);
  for (const budget of all) while (!tryTake(budget)) requireRoom(budget);
}

/** Gives the budgets of `runs` as data for `inheritBudgets` in another process. */
export function shareBudgets(runs: RunHandle[], pathOf: (name: string) => string): LaunchBudget[] {
  const all = runs.flatMap(budgetsOf);
  for (const budget of all) budget.folder ??= pathOf(`launches-${budget.runId}`);
  return structuredClone(all);
}

export function inheritBudgets(run: RunHandle, shared: LaunchBudget[] = []): void {
  budgets.set(run, structuredClone(shared));
}
