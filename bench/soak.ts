// Runs many mixed programs at once, one in twenty a runaway, and now and then kills a worker or the compiler under them.
// One in 25 uses a task, a peer, an actor, Python or the sandbox. It fails if any result is wrong or anything leaks.
// Usage: npm run soak [-- COUNT]
import { deepStrictEqual, match, ok } from "node:assert";
import { type ChildProcess, execFileSync } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import type { Worker } from "node:worker_threads";
import { createFabric, defineAction, type Fabric, type Outcome, Type } from "fabric-exec";
import { openFeatures } from "./soak-features.js";
import { COMMAND, HEALTHY, type Healthy, MISTAKE, RUNAWAYS } from "./soak-programs.js";

const COUNT = Number(process.argv[2] ?? 20_000);
const AT_ONCE = 16;
const RUNAWAY_TIMEOUT_MS = 150;
const SAMPLES = 10;
const KILL_EVERY = 1000;

function children(): string[] {
  const rows = execFileSync("ps", ["-A", "-o", "ppid=,args="], { encoding: "utf8" }).split("\n");
  return rows.filter((row) => Number.parseInt(row, 10) === process.pid && !row.includes("ps -A"));
}

let compiler: ChildProcess | undefined;
subscribe("child_process", (message) => {
  const child = (message as { process: ChildProcess }).process;
  child.once("spawn", () => (compiler = child.spawnargs.includes("--api") ? child : compiler));
});
const workers = new Set<Worker>();
process.on("worker", (worker) => workers.add(worker.once("exit", () => workers.delete(worker))));
const tally = { workersKilled: 0, compilersKilled: 0, runsLost: 0 };

function killWorker(): void {
  const [oldest] = workers;
  if (oldest) tally.workersKilled++;
  void oldest?.terminate();
}

const root = mkdtempSync(join(tmpdir(), "fabric-soak-"));
mkdirSync(join(root, "workspace"));
const place = { cwd: join(root, "workspace"), home: join(root, "home") };
const echo = defineAction({
  description: "Echo.",
  risk: "read",
  input: Type.Object({ value: Type.Any() }),
  run: (args) => args,
});
const fabric = await createFabric({
  ...place,
  allow: ["execute"],
  config: { executor: { memoryLimitBytes: 64 * 2 ** 20 } },
  providers: [{ name: "host", description: "For the soak.", actions: { echo } }],
});

/** Gives undefined for a run that a killed worker took. */
async function exec(host: Fabric, code: string, timeoutMs?: number): Promise<Outcome | undefined> {
  const outcome = await host.exec({ code, timeoutMs });
  if (outcome.error?.code !== "runtime_crashed") return outcome;
  match(outcome.text, /worker stopped: it was ended from outside/);
  ok(++tally.runsLost <= tally.workersKilled, "A killed worker may take only the program whose turn it was.");
  return undefined;
}

const features = await openFeatures(place, exec);

async function runOne(n: number): Promise<void> {
  if (n % KILL_EVERY === KILL_EVERY / 4) killWorker();
  if (n % KILL_EVERY === KILL_EVERY / 2 && compiler?.kill("SIGKILL")) tally.compilersKilled++;
  if (n % 25 === 11) return features.jobs[Math.floor(n / 25) % features.jobs.length]?.(n);
  if (n % 100 === 33)
    return match((await fabric.exec({ code: MISTAKE(n) })).text, new RegExp(`echo${n}\` is a promise`));

  const runaway = n % 20 === 19 ? RUNAWAYS[Math.floor(n / 20) % RUNAWAYS.length] : undefined;
  const [code, expected] = (n % 50 === 0 ? COMMAND : (HEALTHY[n % HEALTHY.length] as Healthy))(n);
  const outcome = await (runaway ? exec(fabric, runaway, RUNAWAY_TIMEOUT_MS) : exec(fabric, code));
  if (!outcome) return;
  if (runaway) match(`${outcome.error?.code}`, /^(?:timed_out|out_of_memory|stalled)$/);
  else deepStrictEqual(outcome.value, expected, `${code}\n${outcome.text}`);
}

for (let n = 0; n < 20; n++) await runOne(n);
console.log(
  "| Programs | Seconds | Memory (MB) | File handles | Longest stall (ms) | 99.9% of stalls (ms) |\n|--:|--:|--:|--:|--:|--:|",
);
const stalls = monitorEventLoopDelay({ resolution: 1 });
stalls.enable();
const start = performance.now();
let [next, done] = [0, 0];
await Promise.all(
  Array.from({ length: AT_ONCE }, async () => {
    while (next < COUNT) {
      await runOne(next++);
      if (++done % Math.ceil(COUNT / SAMPLES) !== 0) continue;
      const figures = [
        done,
        (performance.now() - start) / 1000,
        process.memoryUsage.rss() / 2 ** 20,
        readdirSync("/dev/fd").length,
        stalls.max / 1e6,
        stalls.percentile(99.9) / 1e6,
      ];
      console.log(`| ${figures.map(Math.round).join(" | ")} |`);
      stalls.reset();
    }
  }),
);
await features.close();
await fabric.close();
deepStrictEqual(children(), []);
rmSync(root, { recursive: true });
console.log(
  `\nKilled ${tally.workersKilled} workers, which ended ${tally.runsLost} runs, and ${tally.compilersKilled} compilers.`,
  "Every other result was right, and no process is left.",
);
