// Bun has no limit on its heap, so a thread watches the process's size, which works also while the program computes.
import { Worker } from "node:worker_threads";

export const OUT_OF_MEMORY = "heap out of memory";
const INTERVAL_MS = 20;

function watch(mostBytes: number, intervalMs: number, message: string): void {
  setInterval(() => {
    if (process.memoryUsage.rss() <= mostBytes) return;
    process.getBuiltinModule("node:fs").writeSync(2, message);
    process.kill(process.pid, "SIGKILL");
  }, intervalMs);
}

/** The process may grow by twice the limit, since its size includes garbage that has not been collected yet. */
export function watchMemory(limitBytes: number): void {
  const values = JSON.stringify([process.memoryUsage.rss() + 2 * limitBytes, INTERVAL_MS, OUT_OF_MEMORY]);
  new Worker(`(${watch})(...${values})`, { eval: true }).unref();
}
