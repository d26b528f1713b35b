// A command does not wait for pruning that takes long. A detached process finishes it.
import { join } from "node:path";
import { tryLock } from "../../platform/locks/file-lock.js";
import { spawnProcess } from "../../platform/process/spawn.js";
import { createStore } from "../../providers/store/index.js";
import { Home } from "../config/home.js";
import { Journal } from "../journal/journal.js";
import { type PruneJob, Pruner } from "../journal/prune.js";
import { ASSETS } from "../wiring/fabric.js";

export const PRUNE_COMMAND = "finish-pruning";
/** The pause between transactions, so that the user's next command gets the journal's lock. */
const PAUSE_MS = 5;

export function pruneDetached(job: PruneJob): void {
  const args = [join(ASSETS, "cli.js"), PRUNE_COMMAND, JSON.stringify(job)];
  spawnProcess(process.execPath, args, { cwd: job.home, detached: true, stdio: "ignore" })
    // The next command finds the same pruning due.
    .on("error", () => {})
    .unref();
}

export async function pruneCommand(json: string): Promise<void> {
  const job: PruneJob = JSON.parse(json);
  const home = new Home(job);
  const unlock = tryLock(join(home.path, "prune.lock"));
  if (!unlock) return;
  const journal = new Journal(home, () => {});
  const store = createStore(home, job.limits);
  try {
    await journal.ready();
    await new Pruner(journal, job.limits, store.prune, PAUSE_MS).pruneIfDue();
  } finally {
    await Promise.all([journal.close(), store.close()]);
    unlock();
  }
}
