// Times 32 Pi children at a concurrency of 4 against the same Pi processes launched directly, and then an
// actor's messages against prompts to one such process. Pi needs Node 22.19.
// Usage: npm run bench:agents [-- ROUNDS]
import { deepStrictEqual } from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { availableParallelism, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { createFabric } from "fabric-exec";
import pLimit from "p-limit";

const [CHILDREN, CONCURRENCY, GOAL] = [32, 4, 1.15];
const rounds = Number(process.argv[2] ?? 5);
const root = mkdtempSync(join(tmpdir(), "fabric-bench-"));
const [cwd, bin, agentDir] = ["workspace", "bin", "agent"].map((name) => join(root, name)) as [string, string, string];
for (const folder of [cwd, bin, agentDir]) mkdirSync(folder);

// A model that answers at once leaves only the overhead to measure.
const chunk = { choices: [{ index: 0, delta: { role: "assistant", content: "done" }, finish_reason: "stop" }] };
const model = createServer((request, response) => {
  request.resume().on("end", () => {
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  });
});
await once(model.listen(0, "127.0.0.1"), "listening");
const baseUrl = `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1`;
const scripted = { baseUrl, api: "openai-completions", apiKey: "unused", models: [{ id: "main" }] };
writeFileSync(join(agentDir, "models.json"), JSON.stringify({ providers: { scripted } }));
writeFileSync(join(agentDir, "settings.json"), JSON.stringify({ defaultProvider: "scripted", defaultModel: "main" }));
const cli = resolve("node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");
writeFileSync(join(bin, "pi"), `#!/bin/sh\nexec "${process.execPath}" "${cli}" "$@"\n`, { mode: 0o755 });
const env = { PATH: `${bin}:/usr/bin:/bin`, HOME: root, PI_CODING_AGENT_DIR: agentDir, PI_OFFLINE: "1" };

/** Plain Pi in RPC mode, without the guard. It is detached as a child is, since Linux shares out the CPU by session. */
function startDirectly(): { ask(message: string): Promise<string>; close(): Promise<unknown> } {
  const child = spawn(join(bin, "pi"), ["--mode", "rpc"], {
    cwd,
    env,
    detached: true,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const closed = once(child, "close");
  let text = "";
  let onSettled = (_: string): void => {};
  createInterface({ input: child.stdout }).on("line", (line) => {
    const { type, message } = JSON.parse(line);
    if (type === "message_end" && message.role === "assistant") text = message.content[0]?.text;
    if (type === "agent_settled") onSettled(text);
  });
  return {
    ask(message) {
      child.stdin.write(`${JSON.stringify({ type: "prompt", message })}\n`);
      return new Promise((resolve) => (onSettled = resolve));
    },
    close() {
      child.stdin.end();
      return closed;
    },
  };
}

function launchDirectly(task: string): Promise<string> {
  const pi = startDirectly();
  return pi.ask(task).finally(pi.close);
}

/** Of this process and its ended children, in ms. A busy machine disturbs it far less than the clock. */
function cpuTime(): number {
  if (!existsSync("/proc/self/stat")) return Number.NaN;
  const ticks = readFileSync("/proc/self/stat", "latin1")
    .replace(/^.*\) /s, "")
    .split(" ")
    .slice(11, 15);
  return ticks.reduce((sum, tick) => sum + Number(tick) * 10, 0);
}

const tasks = Array.from({ length: CHILDREN }, (_, n) => `Task ${n}`);
const config = { agents: { maxConcurrent: CONCURRENCY } };
const fabric = await createFabric({ cwd, home: join(root, "home"), allow: ["agent"], config, agents: { env } });
const code = `return Promise.all(${JSON.stringify(tasks)}.map(async (task) => (await agents.run(task)).text))`;
const contestants = [
  { Time: [] as number[], CPU: [] as number[], run: async () => (await fabric.exec({ code })).value },
  { Time: [] as number[], CPU: [] as number[], run: () => pLimit(CONCURRENCY).map(tasks, launchDirectly) },
];
await Promise.all([launchDirectly("Warm up"), fabric.call("agents.run", { task: "Warm up" })]);
for (let round = 0; round < rounds; round++) {
  for (const { Time, CPU, run } of round % 2 === 0 ? contestants : contestants.toReversed()) {
    const [start, cpu] = [performance.now(), cpuTime()];
    deepStrictEqual(await run(), Array(CHILDREN).fill("done"));
    Time.push(Math.round(performance.now() - start));
    CPU.push(cpuTime() - cpu);
  }
}
console.log(`Node ${process.versions.node}, ${availableParallelism()} cores. Medians of ${rounds} rounds, in ms.\n`);
console.log(
  `| ${CHILDREN} Pi children, ${CONCURRENCY} at once | agents.run | Launched directly | Ratio | Goal |\n|---|--:|--:|--:|--:|`,
);
for (const measure of ["Time", "CPU"] as const) {
  const [ours = 0, direct = 0] = contestants.map((samples) => samples[measure].sort((a, b) => a - b)[rounds >> 1]);
  console.log(`| ${measure} | ${ours} | ${direct} | ${(ours / direct).toFixed(2)}x | ${GOAL}x |`);
}

/** The median time of 50 turns of one conversation, after the first has started its process. */
async function timeTurns(turn: () => Promise<unknown>): Promise<string> {
  const times: number[] = [];
  for (let n = 0; n <= 50; n++) {
    const start = performance.now();
    await turn();
    times.push(performance.now() - start);
  }
  const [first = 0, second = 0] = times;
  const median = times.slice(1).sort((a, b) => a - b)[25] ?? 0;
  return [first, second, median].map((ms) => ms.toFixed(1)).join(" | ");
}

await fabric.call("agents.create", { name: "actor", instructions: "Answer." });
const direct = startDirectly();
console.log("\n| One conversation | First message | Second | Median of 50 |\n|---|--:|--:|--:|");
console.log(`| Pi, prompted directly | ${await timeTurns(() => direct.ask("Hello"))} |`);
await direct.close();
console.log(`| agents.ask | ${await timeTurns(() => fabric.call("agents.ask", { id: "actor", message: "Hello" }))} |`);
await fabric.close();
model.close();
rmSync(root, { recursive: true, force: true });
