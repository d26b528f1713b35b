// What a project's agents have consumed, and when. It has a file for each day, and a line of JSON for each model call.
// A child's record will not do: it holds only a total, which includes its descendants, and `agents.cleanup` removes it.
import { appendFileSync, existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as yieldToLoop } from "node:timers/promises";
import { DAY_MS, MiB } from "../../../guest-types/limits.js";
import type { Usage } from "../../../guest-types/usage.js";
import { readJsonPage } from "../../../platform/fs/json-page.js";
import { tryOr } from "../../../platform/try-or.js";

export type Spending = Record<"at" | "tokens" | "cost", number>;

const folderIn = (project: string): string => join(project, "usage.v1");
const dayOf = (time: number): number => Math.floor(time / DAY_MS);

function daysIn(project: string): number[] {
  return tryOr(() => readdirSync(folderIn(project)), []).map(Number);
}

/** `project` is the folder of the project's tables. The first call of a day removes the days that are too old. */
export function logUsage(project: string, { totalTokens: tokens, cost }: Usage, maxAgeDays: number): void {
  const at = Date.now();
  const file = join(folderIn(project), `${dayOf(at)}`);
  if (!existsSync(file)) {
    mkdirSync(folderIn(project), { recursive: true, mode: 0o700 });
    for (const day of daysIn(project))
      if (day < dayOf(at) - maxAgeDays) rmSync(join(folderIn(project), `${day}`), { force: true });
  }
  appendFileSync(file, `\n${JSON.stringify({ at, tokens, cost })}\n`, { mode: 0o600 });
}

/** Gives the entries of each day from that of `since` on, a page at a time. */
export async function* readUsage(project: string, since: number): AsyncGenerator<Spending[]> {
  for (const day of daysIn(project).filter((one) => one >= dayOf(since))) {
    for (let page = { values: [] as Spending[], position: 0, more: true }; page.more; await yieldToLoop()) {
      page = readJsonPage(join(folderIn(project), `${day}`), page.position, MiB);
      yield page.values.filter(({ at, tokens, cost }) => [at, tokens, cost].every(Number.isFinite));
    }
  }
}
