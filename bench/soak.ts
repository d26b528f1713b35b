// Runs many mixed programs at once, one in twenty a runaway, and fails if any result is wrong or anything leaks.
// Usage: npm run soak [-- COUNT]
import { deepStrictEqual, match } from "node:assert";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { createFabric, defineAction, Type } from "fabric-exec";

const COUNT = Number(process.argv[2] ?? 20_000);
const AT_ONCE = 16;
const RUNAWAY_TIMEOUT_MS = 150;
const SAMPLES = 10;

const HEALTHY: ((n: number) => [code: string, expected: unknown])[] = [
  (n) => [`return (await host.echo({ value: ${n} })).value`, n],
  (n) => [
    `const all = await Promise.all([1, 2, 3].map((k) => host.echo({ value: k * ${n} }))); return all.map((a) => a.value)`,
    [n, 2 * n, 3 * n],
  ],
  (n) => [
    `await pi.write("f${n % 997}", "v${n}"); await pi.edit("f${n % 997}", "v", "w"); return pi.read("f${n % 997}")`,
    `w${n}`,
  ],
  (n) => [`await new Promise((resolve) => setTimeout(resolve, 5)); return "t" + ${n}`, `t${n}`],
  (n) => [`let sum = 0; for (let i = 0; i < 20000; i++) sum += i % 7; return sum + ${n}`, 59_997 + n],
  (n) => [`return (await host.echo({ value: "é".repeat(20000) + ${n} })).value.slice(19999)`, `é${n}`],
  (n) => [`try { await pi.read("missing-${n}") } catch (error) { return error.code }`, "ENOENT"],
];
const COMMAND = (n: number): [string, unknown] => [`return (await pi.bash("echo ${n}")).output`, `${n}\n`];
const RUNAWAYS = [
  "for (;;);",
  "for (;;) await host.echo({ value: 1 });",
  "return Array(2 ** 31).join()",
  "const kept = []; for (;;) kept.push(new ArrayBuffer(4e6));",
  "await new Promise(() => {})",
  '/(a+)+$/.test("a".repeat(50) + "b")',
  'await pi.bash("sleep 60")',
];

function children(): string[] {
  const rows = execFileSync("ps", ["-A", "-o", "ppid=,args="], { encoding: "utf8" }).split("\n");
  return rows.filter((row) => Number.parseInt(row, 10) === process.pid && !row.includes("ps -A"));
}

const root = mkdtempSync(join(tmpdir(), "fabric-soak-"));
mkdirSync(join(root, "workspace"));
const echo = defineAction({
  description: "Echo.",
  risk: "read",
  input: Type.Object({ value: Type.Any() }),
  run: (args) => args,
});
const fabric = await createFabric({
  cwd: join(root, "workspace"),
  home: join(root, "home"),
  allow: ["execute"],
  config: { executor: { memoryLimitBytes: 64 * 2 ** 20 } },
  providers: [{ name: "host", description: "For the soak.", actions: { echo } }],
});

async function runOne(n: number): Promise<void> {
  if (n % 20 === 19) {
    const { error } = await fabric.exec({
      code: RUNAWAYS[Math.floor(n / 20) % RUNAWAYS.length],
      timeoutMs: RUNAWAY_TIMEOUT_MS,
    });
    match(`${error?.code}`, /^(?:timed_out|out_of_memory|stalled)$/);
    return;
  }
  const [code, expected] = (n % 50 === 0 ? COMMAND : (HEALTHY[n % HEALTHY.length] as typeof COMMAND))(n);
  const { value, text } = await fabric.exec({ code });
  deepStrictEqual(value, expected, `${code}\n${text}`);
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
await fabric.close();
deepStrictEqual(children(), []);
rmSync(root, { recursive: true });
console.log("\nEvery result was right, and no process is left.");
