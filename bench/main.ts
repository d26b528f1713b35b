// Runs every workload on fabric-exec and its two peers, each in its own process and in turns, and prints the medians.
// Nothing is warmed up: these are the first programs that each process runs, as in a conversation.
// Usage: npm run bench [-- REGEX], to run only the rows whose names match. The chart goes to bench/out/speed.svg.
import { deepStrictEqual } from "node:assert";
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { chart, type Row } from "./chart.js";
import type { Report } from "./contestant.js";
import { figure, inTurns } from "./turns.js";
import { PARKED, SMALL, WORKLOADS, type Workload } from "./workloads.js";

const NAMES = ["fabric-exec", "pi-codemode", "run"];
const [SMALL_PROGRAMS, OTHER_PROGRAMS, COLD_STARTS] = [25, 5, 9];
/** A contestant that takes this long is not run again in that row. It is far from the better peer in any case. */
const HOPELESS_MS = 2000;
const selected = new RegExp(process.argv[2] ?? "", "i");
const home = mkdtempSync(join(tmpdir(), "fabric-bench-"));
const rows: Row[] = [];
let serial = 0;

type Measured = Exclude<Report, { error: string }>;

async function reportOf(child: ChildProcess): Promise<Measured> {
  const [report] = (await once(child, "message")) as [Report];
  if ("error" in report) throw new Error(`${child.spawnargs[2]}: ${report.error}`);
  return report;
}

function launch(name: string, ...firstSource: string[]): ChildProcess {
  return fork(fileURLToPath(new URL("contestant.js", import.meta.url)), [name, ...firstSource], {
    env: { ...process.env, FABRIC_EXEC_HOME: home, NODE_NO_WARNINGS: "1" },
  });
}

function ask(child: ChildProcess, sources: string[]): Promise<Measured> {
  child.send({ sources });
  return reportOf(child);
}

async function stopChild(child: ChildProcess): Promise<void> {
  child.disconnect();
  await once(child, "exit");
}

function printRow(name: string, [ours = 0, ...peers]: number[], goal: number): void {
  const figures = [ours, ...peers].map(figure);
  const ratio = Math.min(...peers) / ours;
  rows.push({ name, ratio, goal });
  console.log(`| ${name} | ${figures.join(" | ")} | ${ratio.toFixed(ratio < 2 ? 2 : 1)}x | ${goal}x |`);
}

async function firstPrograms(workloads: Workload[]): Promise<void> {
  const children = NAMES.map((name) => launch(name));
  await Promise.all(children.map(reportOf));
  for (const workload of workloads) {
    const { name, goal, source, expected } = workload;
    const givenUp = new Map<number, number>();
    const sample = async (contestant: number): Promise<number> => {
      if (givenUp.has(contestant)) return givenUp.get(contestant) as number;
      try {
        const { ms, values } = await ask(children[contestant] as ChildProcess, [source(++serial)]);
        deepStrictEqual(values, [expected(serial)]);
        if (ms > HOPELESS_MS) givenUp.set(contestant, ms);
        return ms;
      } catch (error) {
        console.error(`${name}: ${error}`);
        givenUp.set(contestant, Number.POSITIVE_INFINITY);
        return Number.POSITIVE_INFINITY;
      }
    };
    printRow(name, await inTurns(NAMES.length, workload === SMALL ? SMALL_PROGRAMS : OTHER_PROGRAMS, sample, 0), goal);
  }
  await Promise.all(children.map(stopChild));
}

async function coldStart(contestant: number): Promise<number> {
  const start = performance.now();
  const child = launch(NAMES[contestant] as string, SMALL.source(++serial));
  const { values } = await reportOf(child);
  const ms = performance.now() - start;
  deepStrictEqual(values, [SMALL.expected(serial)]);
  await stopChild(child);
  return ms;
}

async function parkedMegabytes(name: string): Promise<number> {
  const child = launch(name, SMALL.source(++serial));
  await reportOf(child);
  const { values, addedBytes } = await ask(
    child,
    Array.from({ length: PARKED.programs }, (_, n) => PARKED.source(n)),
  );
  deepStrictEqual(new Set(values).size, PARKED.programs);
  await stopChild(child);
  return addedBytes / 2 ** 20;
}

console.log(
  `Node ${process.versions.node}, ${availableParallelism()} cores. Medians in ms; the ratio is to the better peer.\n`,
);
console.log(`| Work | ${NAMES.join(" | ")} | Ratio | Goal |\n|---|--:|--:|--:|--:|--:|`);
await firstPrograms(WORKLOADS.filter(({ name }) => selected.test(name)));
const [COLD, WAITING] = ["Process start to first result", `${PARKED.programs} programs waiting at once (MB added)`];
if (selected.test(COLD)) printRow(COLD, await inTurns(NAMES.length, COLD_STARTS, coldStart, 0), 1.25);
if (selected.test(WAITING)) {
  const megabytes: number[] = [];
  for (const name of NAMES) megabytes.push(await parkedMegabytes(name));
  printRow(WAITING, megabytes, 10);
}
rmSync(home, { recursive: true, force: true });
writeFileSync(new URL("speed.svg", import.meta.url), chart(rows));
