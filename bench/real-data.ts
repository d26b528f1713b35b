// Times programs that work on large files, with the default limits, against the same code in plain Node.
// Usage: npm run bench:data -- [ROWS], where ROWS is a regex.
import { deepStrictEqual } from "node:assert";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createFabric } from "fabric-exec";
import { figure, inTurns } from "./turns.js";

const MB = 1e6;
const ROUNDS = 3;
const SOURCE_FILES = 3000;
const LEVELS = ["INFO", "INFO", "DEBUG", "INFO", "WARN", "INFO", "ERROR"];
const CITIES = ["Lisbon", "Oslo", "Nairobi", "Osaka", "Lima", "Toronto", "Perth", "Pune", "Cairo"];

const root = mkdtempSync(join(tmpdir(), "fabric-bench-"));
const cwd = join(root, "project");
mkdirSync(join(cwd, "src"), { recursive: true });

const scatter = (i: number, range: number): number => (Math.imul(i + 1, 2654435761) >>> 8) % range;
const timeOf = (i: number): string => new Date(1.75e12 + i * 137).toISOString();
const cityOf = (i: number): string | undefined => CITIES[scatter(i, CITIES.length)];

function linesOf(bytes: number, line: (i: number) => string): string[] {
  const lines: string[] = [];
  for (let size = 0; size < bytes; size += (lines.at(-1) as string).length + 1) lines.push(line(lines.length));
  return lines;
}

const logLine = (i: number): string =>
  `${timeOf(i)} ${LEVELS[scatter(i, 7)]} [worker-${i % 16}] GET /api/orders/${scatter(i, 99991)} status=${i % 41 ? 200 : 503} took ${scatter(i, 1900)}ms`;
const csvLine = (i: number): string =>
  `${i},${timeOf(i)},customer${scatter(i, 50021)}@example.com,${cityOf(i)},${scatter(i, 9) + 1},${scatter(i, 50000) / 100}`;
const order = (i: number): string =>
  JSON.stringify({
    id: i,
    createdAt: timeOf(i),
    customer: { name: `Customer ${scatter(i, 50021)}`, city: cityOf(i) },
    cents: scatter(i, 50000),
    tags: ["web", i % 3 ? "standard" : "express"],
    note: i === 1000 ? "It’s a gift" : "Leave the parcel at the front desk",
  });

const INPUTS: Record<string, () => string> = {
  "app.log": () => linesOf(30 * MB, logLine).join("\n"),
  "orders.csv": () => `id,time,email,city,count,price\n${linesOf(30 * MB, csvLine).join("\n")}\n`,
  "orders.json": () => `[${linesOf(50 * MB, order).join(",")}]`,
};
for (const [name, content] of Object.entries(INPUTS)) writeFileSync(join(cwd, name), content());

const sourcePaths = Array.from({ length: SOURCE_FILES }, (_, i) => join(cwd, `src/module${i}.ts`));
const sourceText = (name: string): string =>
  Array.from({ length: 40 }, (_, i) => `export const value${i} = ${name}(${i});\n`).join("");

interface Job {
  name: string;
  code: string;
  prepare?(): void;
  check?(): void;
}

const JOBS: Job[] = [
  {
    name: "Split a 30 MB log by a regex",
    code: String.raw`const lines = (await pi.read("app.log")).split(/\r?\n/);
      return [lines.length, lines.filter((line) => line.includes(" ERROR ")).length];`,
  },
  {
    name: "`matchAll` over the log",
    code: String.raw`const slowest = new Map();
      for (const match of (await pi.read("app.log")).matchAll(/ERROR \[(worker-\d+)\].* took (\d+)ms/g))
        slowest.set(match[1], Math.max(slowest.get(match[1]) ?? 0, Number(match[2])));
      return [...slowest];`,
  },
  {
    name: "`matchAll` with a match in every line",
    code: String.raw`let total = 0;
      for (const match of (await pi.read("app.log")).matchAll(/status=(\d+) took (\d+)ms/g)) total += Number(match[2]);
      return total;`,
  },
  {
    name: "`test` each line of the log",
    code: String.raw`const lines = (await pi.read("app.log")).split("\n");
      return lines.filter((line) => /status=5\d\d|took \d{4}ms/.test(line)).length;`,
  },
  {
    name: "`replace` over the log",
    code: String.raw`return (await pi.read("app.log")).replace(/orders\/\d+/g, "orders/:id").length;`,
  },
  {
    name: "Parse and total 50 MB of JSON",
    code: `const totals = new Map();
      for (const { customer, cents } of JSON.parse(await pi.read("orders.json")))
        totals.set(customer.city, (totals.get(customer.city) ?? 0) + cents);
      return [...totals];`,
  },
  {
    name: "Split and total a 30 MB CSV",
    code: String.raw`const rows = (await pi.read("orders.csv")).trim().split("\n").map((line) => line.split(","));
      const totals = new Map();
      for (const row of rows.slice(1)) totals.set(row[3], (totals.get(row[3]) ?? 0) + Number(row[4]) * Number(row[5]));
      return [...totals];`,
  },
  {
    name: "Rewrite 3,000 files",
    code: `await Promise.all(Array.from({ length: ${SOURCE_FILES} }, async (_, i) => {
        const path = "src/module" + i + ".ts";
        await pi.write(path, (await pi.read(path)).replaceAll("oldName", "newName"));
      }));
      return "done";`,
    prepare() {
      for (const path of sourcePaths) writeFileSync(path, sourceText("oldName"));
    },
    check() {
      for (const path of sourcePaths) deepStrictEqual(readFileSync(path, "utf8"), sourceText("newName"));
    },
  },
];

const fabric = await createFabric({ cwd, home: join(root, "home") });
const plainPi = {
  read: (path: string) => readFile(join(cwd, path), "utf8"),
  write: (path: string, content: string) => writeFile(join(cwd, path), content),
};

const inNode = (code: string): Promise<unknown> => new Function("pi", `return (async () => {${code}})()`)(plainPi);

async function inFabric(code: string): Promise<unknown> {
  const { status, value, text } = await fabric.exec({ code });
  if (status !== "completed") throw new Error(text);
  return value;
}

try {
  await inFabric("return 1");
  console.log(`Node ${process.versions.node}. Medians in ms.\n\n| Work | fabric-exec | Node | Times as long |`);
  console.log("|---|--:|--:|--:|");
  for (const { name, code, prepare, check } of JOBS.filter(({ name }) => name.match(process.argv[2] ?? ""))) {
    const values: unknown[] = [];
    const [ours = 0, nodes = 0] = await inTurns(2, ROUNDS, async (contestant) => {
      prepare?.();
      const start = performance.now();
      values[contestant] = await (contestant === 0 ? inFabric : inNode)(code);
      const ms = performance.now() - start;
      check?.();
      return ms;
    });
    deepStrictEqual(values[0], values[1]);
    console.log(`| ${name} | ${figure(ours)} | ${figure(nodes)} | ${(ours / nodes).toFixed(1)} |`);
  }
} finally {
  await fabric.close();
  rmSync(root, { recursive: true });
}
