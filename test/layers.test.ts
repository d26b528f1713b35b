// Enforces the layers of docs/architecture.md. Imports of types count too.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { ROOT } from "./support/project.js";

/** Each may import those before it. */
const HOST_ORDER = ["config", "registry", "model", "journal", "render", "gate", "recovery", "runs", "wiring"];
const ADAPTERS = ["cli", "mcp-server", "pi-extension", "ui"];
const BASE_ORDER = ["guest-types", "platform", "kernel"];

const sources = new Map(
  ["guest-types", "platform", "kernel", "providers", "host"]
    .flatMap((top) => readdirSync(join(ROOT, top), { recursive: true }).map((name) => `${top}/${name}`))
    .filter((file) => /\.tsx?$/.test(file))
    .map((file) => [file, readFileSync(join(ROOT, file), "utf8")]),
);

function importsOf(file) {
  const specifiers = sources.get(file).matchAll(/(?:\bfrom |^import |\bimport\()"([^"]+)"/gm);
  return Array.from(specifiers, ([, name]) =>
    name[0] === "." ? join(dirname(file), name).replace(/js$/, "ts") : name,
  );
}

function layerOf(path) {
  const [top, second] = path.split("/");
  if (path === "host/index.ts") return "host/wiring";
  return top === "providers" || top === "host" ? `${top}/${second}` : top;
}

function mayImport(file, target) {
  if (target.startsWith("@earendil-works/")) return file.startsWith("host/pi-extension/");
  if (!target.endsWith(".ts")) return !(file.startsWith("guest-types/") && target.startsWith("node:"));
  const [from, to] = [layerOf(file), layerOf(target)];
  if (from === to) return true;
  if (from.startsWith("providers/")) return to === "guest-types" || to === "platform";
  if (!from.startsWith("host/")) return BASE_ORDER.slice(0, BASE_ORDER.indexOf(from)).includes(to);
  const folder = from.slice("host/".length);
  const isAdapter = ADAPTERS.includes(folder);
  if (to.startsWith("providers/"))
    return isAdapter || folder === "wiring" || (folder === "config" && target.endsWith("/settings.ts"));
  const below = isAdapter ? HOST_ORDER : HOST_ORDER.slice(0, Math.max(0, HOST_ORDER.indexOf(folder)));
  const allowed = [...below, ...(folder === "cli" ? ["mcp-server", "ui"] : [])].map((name) => `host/${name}`);
  return [...BASE_ORDER, ...allowed].includes(to);
}

/** The groups of files that import each other, directly or not. */
function cyclesOf(files, targetsOf) {
  const reachable = new Map(files.map((file) => [file, new Set(targetsOf(file))]));
  const direct = new Map([...reachable].map(([file, targets]) => [file, [...targets]]));
  for (const found of reachable.values())
    for (const file of found) for (const next of direct.get(file)) found.add(next);
  const groups = files.map((file) => [...reachable.get(file)].filter((other) => reachable.get(other).has(file)).sort());
  return [...new Map(groups.filter((group) => group.length > 1).map((group) => [group[0], group])).values()];
}

const filesMatching = (pattern) => [...sources].filter(([, text]) => pattern.test(text)).map(([file]) => file);
const outside = (folder, files) => files.filter((file) => !file.startsWith(folder));
const lineCount = (file) => sources.get(file).split("\n").length - 1;

it("each folder imports only the layers below it", () => {
  const imports = [...sources.keys()].flatMap((file) => importsOf(file).map((target) => [file, target]));
  expect(imports.length).toBeGreaterThan(sources.size);
  expect(imports.filter(([file, target]) => !mayImport(file, target)).map((pair) => pair.join(" > "))).toEqual([]);
});

it.each([
  ["guest-types/a.ts", "node:fs"],
  ["guest-types/a.ts", "platform/async.ts"],
  ["platform/a.ts", "kernel/protocol.ts"],
  ["kernel/a.ts", "providers/pi/index.ts"],
  ["providers/pi/a.ts", "providers/tools/index.ts"],
  ["providers/pi/a.ts", "kernel/protocol.ts"],
  ["providers/agents/a.ts", "host/model/run.ts"],
  ["host/model/a.ts", "host/journal/journal.ts"],
  ["host/recovery/a.ts", "providers/agents/resume.ts"],
  ["host/config/a.ts", "providers/mcp/index.ts"],
  ["host/wiring/a.ts", "host/cli/main.ts"],
  ["host/mcp-server/a.ts", "host/cli/main.ts"],
  ["host/unlisted/a.ts", "host/config/home.ts"],
  ["host/wiring/a.ts", "@earendil-works/pi-coding-agent"],
])("%s may not import %s", (file, target) => {
  expect(mayImport(file, target)).toBe(false);
});

it("no import cycle spans two folders or has over two files", () => {
  expect(cyclesOf(["a", "b", "c", "d"], (file) => ({ a: ["b"], b: ["c"], c: ["a", "d"], d: [] })[file])).toEqual([
    ["a", "b", "c"],
  ]);
  const cycles = cyclesOf([...sources.keys()], (file) => importsOf(file).filter((target) => sources.has(target)));
  expect(cycles.filter((files) => files.length > 2 || dirname(files[0]) !== dirname(files[1]))).toEqual([]);
});

it("processes, SQLite and timed regular expressions each have one home", () => {
  const asValue = (name) => new RegExp(`^import (?!type )[^;]*"${name}"|(?:require|import)\\("${name}"`, "m");
  expect(outside("platform/process/", filesMatching(asValue("node:child_process")))).toEqual([]);
  expect(outside("platform/sqlite/", filesMatching(/"libsql/))).toEqual([]);
  expect(filesMatching(/const DRAIN_MS\b/)).toHaveLength(1);
  expect(outside("kernel/python/pyodide/", filesMatching(/\bcreateContext\(/))).toHaveLength(1);
});

it("the start loads neither execa nor a Python interpreter", () => {
  const loaded = new Set(["host/index.ts", "host/cli/main.ts"]);
  for (const file of loaded)
    for (const [, name] of sources.get(file)?.matchAll(/^(?:import|export) (?!type )[^;]*?from "([^"]+)"/gm) ?? [])
      loaded.add(name[0] === "." ? join(dirname(file), name).replace(/js$/, "ts") : name);
  expect(loaded).toContain("host/gate/gate.ts");
  expect([...loaded].filter((name) => /^execa$|cpython|pyodide/.test(name))).toEqual([]);
});

it("nothing forges a run, a child or a call's context", () => {
  expect(filesMatching(/\bas Child\b|as unknown as CallContext/)).toEqual([]);
  expect(filesMatching(/\bnew Run\(/)).toHaveLength(1);
});

it("the contract stays small and pure", () => {
  const files = [...sources.keys()].filter((file) => file.startsWith("guest-types/") && !file.endsWith(".d.ts"));
  expect(files.filter((file) => /\bBuffer\b|\bset(?:Timeout|Immediate|Interval)\(/.test(sources.get(file)))).toEqual(
    [],
  );
  expect(files.reduce((sum, file) => sum + lineCount(file), 0)).toBeLessThanOrEqual(1300);
});

it("no file has over 300 lines, and no folder over 20 files", () => {
  expect([...sources.keys()].filter((file) => lineCount(file) > 300)).toEqual([]);
  const counts = new Map();
  for (const folder of [...sources.keys()].map(dirname)) counts.set(folder, (counts.get(folder) ?? 0) + 1);
  expect([...counts].filter(([folder, count]) => count > 20 && !/^kernel|pi-extension/.test(folder))).toEqual([]);
});
