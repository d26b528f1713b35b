// Times background runs on a Temporal dev server, which needs the `temporal` command. Usage: npm run bench:workers [-- ROWS]
import { strictEqual } from "node:assert";
import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createFabric, type Fabric } from "fabric-exec";
import { figure, inTurns } from "./turns.js";

const SLOTS = 4;
const pause = (ms: number): string => `await new Promise((resolve) => setTimeout(resolve, ${ms}));`;

const root = mkdtempSync(join(tmpdir(), "fabric-bench-"));
const probe = createServer().listen(0, "127.0.0.1");
await once(probe, "listening");
const { port } = probe.address() as AddressInfo;
probe.close();
const address = `127.0.0.1:${port}`;
const serverFlags = ["--ip", "127.0.0.1", "--port", `${port}`, "--headless", "-f", join(root, "temporal.db")];
const server = spawn("temporal", ["server", "start-dev", ...serverFlags], { env: { ...process.env, HOME: root } });
await once(server.stdout, "data");

/** Gives `work` a Fabric and workers on a task queue of their own. */
async function withWorkers<Result>(count: number, work: (fabric: Fabric, workers: ChildProcess[]) => Promise<Result>) {
  const taskQueue = randomUUID();
  const cwd = join(root, taskQueue);
  mkdirSync(cwd);
  const flags = ["--temporal", address, "--task-queue", taskQueue, "--cwd", cwd, "--slots", `${SLOTS}`];
  const workers: ChildProcess[] = [];
  const fabric = await createFabric({ cwd, home: join(root, "home"), config: { temporal: { address, taskQueue } } });
  try {
    while (workers.length < count) {
      const env = { ...process.env, FABRIC_EXEC_HOME: join(root, "workers") };
      const worker = spawn(process.execPath, ["dist/cli.js", "worker", ...flags], { env });
      workers.push(worker);
      for await (const [text] of on(worker.stderr, "data")) if (text.includes("Ready")) break;
    }
    return await work(fabric, workers);
  } finally {
    for (const worker of workers) worker.kill("SIGKILL");
    await fabric.close();
  }
}

async function timed(fabric: Fabric, code: string, expected: unknown, background = true): Promise<number> {
  const startedAt = performance.now();
  const outcome = await fabric.exec({ code, background, timeoutMs: 900_000 });
  const { value, text } = background ? await fabric.runs.wait(outcome.runId) : outcome;
  strictEqual(value, expected, text);
  return performance.now() - startedAt;
}

/** From the signal until another worker has made the run's next effect. */
function takeover(signal: NodeJS.Signals): Promise<number> {
  return withWorkers(2, async (fabric, workers) => {
    const read = (name: string): string => readFileSync(join(fabric.cwd, name), { encoding: "utf8", flag: "a+" });
    await fabric.exec({
      code: `for (let n = 0; ; n++) { await pi.write("n", "" + n); ${pause(50)} }`,
      background: true,
    });
    while (Number(read("n")) < 20) await sleep(10);
    // The worker that has waited longest gets the run.
    workers[0]?.kill(signal);
    const startedAt = performance.now();
    await sleep(500);
    for (const last = read("n"); read("n") === last; ) await sleep(10);
    return performance.now() - startedAt;
  });
}

const fanOut = (waitMs: number): string => `const code = ${JSON.stringify(`${pause(waitMs)} return 1`)};
  const started = await Promise.all(Array.from({ length: 200 }, () => runs.start({ code })));
  return (await Promise.all(started.map((run) => runs.wait(run)))).filter(({ value }) => value === 1).length`;
const timeFanOut = (workers: number, waitMs: number): Promise<number> =>
  withWorkers(workers, (fabric) => timed(fabric, fanOut(waitMs), 200, false));
const writes = (count: number): string => `for (let n = 0; n < ${count}; n++) await pi.write("f" + n, "x"); return 1`;
const median = async (sample: () => Promise<number>): Promise<number> => (await inTurns(1, 15, sample))[0] as number;

const ROWS: Record<string, () => Promise<number>> = {
  "An empty run, until its result is back": () =>
    withWorkers(1, (fabric) => median(() => timed(fabric, "return 1", 1))),
  "One of 20,000 `pi.write` in turn": () =>
    withWorkers(1, async (fabric) => (await timed(fabric, writes(20_000), 1)) / 20_000),
  "One of 2,000 `pi.write` at once": () =>
    withWorkers(1, async (fabric) => {
      const code = 'await Promise.all(Array.from({ length: 2000 }, (_, n) => pi.write("f" + n, "x"))); return 1';
      return (await timed(fabric, code, 1)) / 2000;
    }),
  "A takeover after SIGKILL": () => takeover("SIGKILL"),
  "A takeover after SIGSTOP": () => takeover("SIGSTOP"),
  "200 runs that wait 2 s, on one worker": () => timeFanOut(1, 2000),
  "200 runs that wait 2 s, on four workers": () => timeFanOut(4, 2000),
  "200 runs that wait 10 s, on one worker": () => timeFanOut(1, 10_000),
  "200 runs that wait 10 s, on four workers": () => timeFanOut(4, 10_000),
};

try {
  console.log(`Node ${process.versions.node}, ${SLOTS} slots a worker. In ms.\n\n| Work | Time |\n|---|--:|`);
  for (const [name, measure] of Object.entries(ROWS))
    if (new RegExp(process.argv[2] ?? "", "i").test(name)) console.log(`| ${name} | ${figure(await measure())} |`);
} finally {
  server.kill("SIGKILL");
  await sleep(500);
  rmSync(root, { recursive: true, force: true });
}
