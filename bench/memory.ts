// Times memory.recall against ripgrep on a generated history, which it removes afterwards. CPU, memory and bytes read need Linux.
// Usage: npm run bench:memory [-- CONVERSATIONS]
import { strictEqual } from "node:assert";
import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rgPath } from "@vscode/ripgrep";
import { createFabric } from "fabric-exec";
import type { Recalled } from "../providers/memory/outputs.js";
import { ENTRIES_PER_CONVERSATION, entryLine, HITS_PER_NEEDLE, needleOf, writeHistory } from "./memory-history.js";

const ROUNDS = 60;
const conversations = Number(process.argv[2] ?? 1000);
const root = mkdtempSync(join(tmpdir(), "fabric-bench-"));
const sessions = join(root, "sessions");
process.env.PI_CODING_AGENT_DIR = root;
delete process.env.PI_CODING_AGENT_SESSION_DIR;

const proc = (path: string): string => (existsSync(`/proc/${path}`) ? readFileSync(`/proc/${path}`, "utf8") : "");
const indexPid = (): string | undefined =>
  proc(`self/task/${process.pid}/children`)
    .split(" ")
    .find((pid) => proc(`${pid}/cmdline`).includes("memory.cjs"));
const indexFigure = (file: string, name: string): number =>
  Number(new RegExp(`${name}:\\s*(\\d+)`).exec(proc(`${indexPid()}/${file}`))?.[1]);

/** The CPU time of the index's process, of its main thread, or of this process's children that have ended, in ticks of 10 ms. */
function cpuMs(of: "index" | "indexThread" | "ended"): number {
  const fields = proc(
    of === "ended" ? "self/stat" : `${indexPid()}${of === "index" ? "" : `/task/${indexPid()}`}/stat`,
  ).split(" ");
  const first = of === "ended" ? 15 : 13;
  return (Number(fields[first]) + Number(fields[first + 1])) * 10;
}

async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] as number;
const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(0);

const fabric = await createFabric({ cwd: root, home: join(root, "home"), allow: ["outside"] });
async function recall(query: string, expected?: number): Promise<void> {
  const { total, error } = (await fabric.call("memory.recall", { query, scope: "global" })) as Recalled;
  strictEqual(error, undefined);
  strictEqual(total, expected ?? total);
}

function ripgrep(query: string): void {
  const lines = execFileSync(rgPath, ["--no-config", "--ignore-case", "--fixed-strings", query, sessions]);
  strictEqual(lines.toString().trimEnd().split("\n").length, HITS_PER_NEEDLE);
}

try {
  const { files, bytes, leaf } = writeHistory(sessions, conversations);
  console.log(
    `${conversations} conversations, ${conversations * ENTRIES_PER_CONVERSATION} entries, ${megabytes(bytes)} MB`,
  );

  const firstMs = await timed(() => recall(needleOf(0), HITS_PER_NEEDLE));
  const rate = (ms: number): string => `${(ms / 1000).toFixed(1)} s (${(bytes / 1000 / ms).toFixed(1)} MB/s)`;
  console.log(`first indexing: ${rate(firstMs)}, CPU ${rate(cpuMs("index"))}`);
  console.log(`  CPU of the busier thread ${rate(cpuMs("indexThread"))}`);
  const indexBytes = statSync(join(root, "home/memory.db")).size;
  console.log(
    `  peak memory ${megabytes(indexFigure("status", "VmHWM") * 1024)} MB, index ${megabytes(indexBytes)} MB`,
  );

  const needle = (round: number): string => needleOf(round % Math.floor(conversations / HITS_PER_NEEDLE));
  for (let round = 0; round < ROUNDS / 3; round++) await recall(needle(ROUNDS + round), HITS_PER_NEEDLE);
  const [ours, theirs] = [[] as number[], [] as number[]];
  const before = { index: cpuMs("index"), ended: cpuMs("ended") };
  let hostMs = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const usage = process.cpuUsage();
    ours.push(await timed(() => recall(needle(round), HITS_PER_NEEDLE)));
    hostMs += (process.cpuUsage(usage).user + process.cpuUsage(usage).system) / 1000;
    theirs.push(await timed(() => ripgrep(needle(round))));
  }
  const versus = (a: number, b: number): string =>
    `${a.toFixed(1)} ms, ripgrep ${b.toFixed(1)} ms (${(b / a).toFixed(1)}x)`;
  console.log(`warm recall: ${versus(median(ours), median(theirs))}`);
  console.log(
    `  CPU ${versus((cpuMs("index") - before.index + hostMs) / ROUNDS, (cpuMs("ended") - before.ended) / ROUNDS)}`,
  );

  const [appends, reads] = [[] as number[], [] as number[]];
  for (let round = 0, parent = leaf; round < ROUNDS; parent = `new${round++}`) {
    appendFileSync(files.at(-1) as string, entryLine(`new${round}`, parent, Date.now(), 0, `fresh${round}x `));
    const readBefore = indexFigure("io", "rchar");
    appends.push(await timed(() => recall(`fresh${round}x`, 1)));
    reads.push((indexFigure("io", "rchar") - readBefore) / 1000);
  }
  console.log(`recall after an append: ${median(appends).toFixed(1)} ms, ${median(reads).toFixed(0)} kB read in all`);
  console.log(`  at worst ${Math.max(...appends).toFixed(1)} ms, ${Math.max(...reads).toFixed(0)} kB`);
  console.log(`recall of a word in most entries: ${(await timed(() => recall("const await"))).toFixed(0)} ms`);
  rmSync(files[0] as string);
  console.log(
    `recall after a deletion: ${(await timed(() => recall(needleOf(0), HITS_PER_NEEDLE - 1))).toFixed(0)} ms`,
  );
} finally {
  await fabric.close();
  rmSync(root, { recursive: true, force: true });
}
