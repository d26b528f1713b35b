// Times the live view in Chromium, on a journal of 100,000 runs. Usage: npm run bench:view [-- RUNS]
import { strictEqual } from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createFabric } from "fabric-exec";
import { chromium } from "playwright-core";
import which from "which";
import { figure, inTurns } from "./turns.js";

const RUNS = Number(process.argv[2] ?? 100_000);
const CALLS = 10_000;
const UPDATES = 40;
const OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"];

const root = mkdtempSync(join(tmpdir(), "fabric-bench-"));
const [cwd, home] = [join(root, "workspace"), join(root, "home")];
mkdirSync(cwd);
writeFileSync(join(cwd, "a.txt"), "a");
const fabric = await createFabric({ cwd, home });
await fabric.exec({ code: 'return "the oldest run"' });
for (let run = 0; run < RUNS; run++) await fabric.call("pi.exists", { path: `src/${run}.ts` });
const large = await fabric.exec({ code: `for (let i = 0; i < ${CALLS}; i++) await pi.exists("file" + i)` });
strictEqual(large.calls.length, CALLS);
await fabric.runs.list();

const browser = await chromium.launch({ executablePath: which.sync("chromium"), args: OFFLINE_FLAGS });
const startedAt = performance.now();
const server = spawn(process.execPath, ["dist/cli.js", "ui", "--no-open", "--cwd", cwd], {
  env: { ...process.env, FABRIC_EXEC_HOME: home },
  stdio: ["ignore", "pipe", "ignore"],
});
const address = String(await once(server.stdout, "data")).trim();
const rows: [string, string][] = [["The command, until it prints the address", figure(performance.now() - startedAt)]];

/** Loads a route in a new page, and gives the page's own clock when `selector` first matches. */
async function timeToShow(route: string, selector: string): Promise<number> {
  const page = await browser.newPage();
  await page.goto(`${address}#/${route}`, { waitUntil: "commit" });
  const shown = page.evaluate<number>(`(async () => {
    while (!document.querySelector(${JSON.stringify(selector)})) await new Promise(requestAnimationFrame);
    return performance.now();
  })()`);
  return shown.finally(() => page.close());
}

function spread(values: number[]): string {
  const sorted = values.toSorted((a, b) => a - b);
  return `${figure(sorted[sorted.length >> 1] as number)}; ${figure(sorted.at(-1) as number)}`;
}

try {
  for (const [name, route, selector] of [
    ["The list of runs", "runs", "tbody a"],
    ["A search that finds only the oldest run", "runs?search=oldest", "tbody a"],
    [`A run of ${CALLS.toLocaleString("en")} calls`, `runs/${large.runId}`, "#call-0"],
  ] as const)
    rows.push([name, figure((await inTurns(1, 5, () => timeToShow(route, selector)))[0] as number)]);

  const page = await browser.newPage();
  await page.goto(`${address}#/runs/${large.runId}`);
  await page.waitForSelector("#call-0");
  const frames: number[] = await page.evaluate(`(async () => {
    const times = [];
    for (let frame = 0, last = await new Promise(requestAnimationFrame); frame < 200; frame++) {
      document.querySelector("[role=listbox]").scrollTop += 1000;
      times.push(-last + (last = await new Promise(requestAnimationFrame)));
    }
    return times;
  })()`);
  rows.push(["A frame while scrolling it (median; longest)", spread(frames)]);

  const code = `await new Promise((resolve) => setTimeout(resolve, 2000));
    for (let i = 0; i < ${UPDATES}; i++) { print("at" + Date.now()); await new Promise((resolve) => setTimeout(resolve, 317)); }`;
  const { runId } = await fabric.exec({ code, background: true });
  await page.goto(`${address}#/runs/${runId}`);
  const delays: number[] = await page.evaluate(`new Promise((resolve) => {
    const delays = new Map();
    new MutationObserver(() => {
      for (const [, at] of document.body.textContent.matchAll(/at(\\d{13})/g)) delays.has(at) || delays.set(at, Date.now() - at);
      if (delays.size === ${UPDATES}) resolve([...delays.values()]);
    }).observe(document.body, { subtree: true, childList: true, characterData: true });
  })`);
  rows.push(["From a program's log line to the page (median; longest)", spread(delays)]);
  console.log(`Node ${process.versions.node}, Chromium ${browser.version()}, ${RUNS} runs. In ms.\n`);
  console.log(["| Step | Time |", "|---|--:|", ...rows.map((row) => `| ${row.join(" | ")} |`)].join("\n"));
} finally {
  server.kill();
  await Promise.all([browser.close(), fabric.close(), once(server, "exit")]);
  rmSync(root, { recursive: true });
}
