// Times each kind of input at its usual size and at ten and a hundred times that, and finds the longest stall of the host.
// Usage: npm run bench:scaling [-- PATTERN], where the pattern picks rows.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { createFabric } from "fabric-exec";
import { provider, SCALING_ROWS, type ScalingRow } from "./scaling-rows.js";
import { figure } from "./turns.js";

/** Small sizes are timed several times, within this budget. */
const REPEAT_MS = 100;
const root = mkdtempSync(join(tmpdir(), "fabric-bench-"));
const cwd = join(root, "workspace");
mkdirSync(cwd);
const fabric = await createFabric({
  cwd,
  home: join(root, "home"),
  providers: [provider],
  allow: ["execute", "agent"],
});

async function measure({ prepare }: ScalingRow, size: number): Promise<{ time: number; stall: number }> {
  const times: number[] = [];
  const stalls = monitorEventLoopDelay({ resolution: 1 });
  let stall = 0;
  for (const until = performance.now() + REPEAT_MS; times.length === 0 || performance.now() < until; ) {
    const work = await prepare(size, fabric);
    stalls.reset();
    stalls.enable();
    // The monitor sees a stall only between two of its own ticks.
    await sleep(3);
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
    // What the journal writes later counts towards the stall too.
    await fabric.runs.list(1);
    await sleep(3);
    stalls.disable();
    stall = Math.max(stall, stalls.max / 1e6);
  }
  return { time: times.sort((a, b) => a - b)[times.length >> 1] as number, stall };
}

for (let n = 0; n < 20; n++) await fabric.exec({ code: `await host.put({ value: ${n} })` });
console.log(`Node ${process.versions.node}. Times in ms. Growth is that of the last step, where 10x is linear.\n`);
console.log("| Input | 1x is | 1x | 10x | 100x | Growth | Longest stall |\n|---|--:|--:|--:|--:|--:|--:|");
for (const row of SCALING_ROWS.filter(({ name }) => new RegExp(process.argv[2] ?? "", "i").test(name))) {
  const results = [];
  for (const factor of [1, 10, 100].filter((factor) => row.size * factor <= (row.most ?? Infinity)))
    results.push(await measure(row, row.size * factor));
  const times = results.map(({ time }) => time);
  const growth = (times.at(-1) as number) / (times.at(-2) as number);
  const cells = [0, 1, 2].map((step) => (times[step] === undefined ? "" : figure(times[step])));
  const stall = Math.max(...results.map((result) => result.stall));
  const size = `${row.size.toLocaleString("en")} ${row.unit}`;
  console.log(`| ${row.name} | ${size} | ${cells.join(" | ")} | ${growth.toFixed(1)}x | ${stall.toFixed(0)} |`);
}
await fabric.close();
rmSync(root, { recursive: true });
