// Times what the snapshot for undo adds to a run with a command, against the same workspace without Git.
// Usage: npm run bench:snapshots
import { execFileSync, execSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { createFabric } from "fabric-exec";
import { figure } from "./turns.js";

const ROUNDS = 9;
const CODE = 'await pi.bash("mkdir -p 0; for name in 0 1 2; do echo more >> 0/$name.ts; done")';
const root = mkdtempSync(join(tmpdir(), "fabric-bench-"));
const home = join(root, "home");

function workspace(files: number): string {
  const cwd = join(root, `${files}`);
  for (let at = 0; at < files; at++) {
    const folder = join(cwd, `${Math.floor(at / 20)}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${at}.ts`), Buffer.alloc(4000, `line ${at}\n`));
  }
  execSync("git init -q && git add -A", { cwd });
  return cwd;
}

async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The median of the differences, with the two workspaces taking turns. */
async function added(inGit: () => unknown, plain: () => unknown): Promise<number> {
  const differences: number[] = [];
  for (let round = 0; round < ROUNDS; round++) differences.push((await timed(inGit)) - (await timed(plain)));
  return differences.sort((a, b) => a - b)[ROUNDS >> 1] as number;
}

async function runner(cwd: string) {
  const fabric = await createFabric({ cwd, home, allow: ["execute"] });
  await fabric.exec({ code: CODE.replace("await", "if (Date.now() < 0) await") });
  const options = { cwd, env: { ...process.env, FABRIC_EXEC_HOME: home }, stdio: "ignore" } as const;
  const args = [join(import.meta.dirname, "../../dist/cli.js"), "run", "--allow", "execute", "-e", CODE];
  return { fabric, exec: () => fabric.exec({ code: CODE }), cli: () => execFileSync(process.execPath, args, options) };
}

const plain = await runner(mkdtempSync(join(root, "plain-")));
console.log(`Node ${process.versions.node}. Added ms, for files of 4 KB of which a command changes three.\n`);
console.log("| Files | First run | Library | CLI | Longest stall |\n|--:|--:|--:|--:|--:|");
for (const files of [2000, 20_000]) {
  const { fabric, exec, cli } = await runner(workspace(files));
  const stalls = monitorEventLoopDelay({ resolution: 1 });
  stalls.enable();
  const times = [await timed(exec), await added(exec, plain.exec)];
  stalls.disable();
  times.push(await added(cli, plain.cli), stalls.max / 1e6);
  console.log(`| ${files.toLocaleString("en")} | ${times.map((time) => figure(time)).join(" | ")} |`);
  await fabric.close();
}
await plain.fabric.close();
rmSync(root, { recursive: true });
