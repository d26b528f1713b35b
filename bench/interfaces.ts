// Times every provider through every interface, and checks each result. Pi, also as a child, needs Node 22.19.
// Usage: npm run bench:interfaces [-- ROWS [COLUMNS [ROUNDS]]], where the first two are patterns for names.
import { match, strictEqual } from "node:assert";
import { availableParallelism } from "node:os";
import { createFabric } from "fabric-exec";
import { DRIVERS, type Driver } from "./interfaces/drivers.js";
import { createFixture } from "./interfaces/fixture.js";
import { EARLIER_RUNS, JOBS, type Job } from "./interfaces/jobs.js";
import { figure, inTurns } from "./turns.js";

const [rows = "", columns = "", rounds = "7"] = process.argv.slice(2);
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
const piRuns = major > 22 || (major === 22 && minor >= 19);
const wanted = Object.entries(DRIVERS).filter(
  ([name]) => new RegExp(columns, "i").test(name) && (piRuns || name !== "Pi"),
);

let serial = 0;
async function sample({ name, code, expected }: Job, column: string, driver: Driver): Promise<number> {
  // No two programs have the same text.
  const { text: shown, ms } = await driver.run(`${code} // ${serial++}`);
  // The other interfaces are peers, of which an MCP client is told with a result.
  const text = shown.replace(/<fabric-peers>.*/s, "");
  const complaint = `${column} gave a wrong result for "${name}": ${text.slice(0, 500)}`;
  if (typeof expected === "string") strictEqual(text, expected, complaint);
  else match(text, expected, complaint);
  return ms;
}

const fixture = await createFixture();
for (const name of Object.keys(process.env)) delete process.env[name];
Object.assign(process.env, fixture.env);
const open: [string, Driver][] = [];
try {
  const earlier = await createFabric({ cwd: fixture.cwd });
  for (let run = 0; run < EARLIER_RUNS; run++) await earlier.call("pi.read", { path: `src/${run}.ts` });
  await earlier.close();
  for (const [name, start] of wanted) open.push([name, await start(fixture)]);

  console.log(`Node ${process.versions.node}, ${availableParallelism()} cores. Medians of ${rounds} rounds, in ms.`);
  console.log("A script that uses the library, and the CLI, start a process for each program; the others are warm.");
  if (!piRuns) console.log("Pi and child agents are left out: they need Node 22.19.");
  console.log(`\n| Job | ${open.map(([name]) => name).join(" | ")} |\n|---|${"--:|".repeat(open.length)}`);
  for (const job of JOBS.filter(({ name, needs }) => new RegExp(rows, "i").test(name) && (piRuns || !needs))) {
    const able = open.filter(([name]) => job.needs !== "Pi as the host" || name === "Pi");
    const medians = await inTurns(able.length, Number(rounds), (at) => sample(job, ...(able[at] as [string, Driver])));
    const cells = open.map((column) => (able.includes(column) ? figure(medians[able.indexOf(column)] as number) : "–"));
    console.log(`| ${job.name} | ${cells.join(" | ")} |`);
  }
} finally {
  await Promise.all(open.map(([, driver]) => driver.close?.()));
  fixture.close();
}
