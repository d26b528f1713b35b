// Times each pi.* action, through the gate and the journal, against Pi's own tool, on a copy of this project's node_modules.
// Usage: npm run bench:tools -- [ROWS [FOLDER]], where ROWS is a regex and FOLDER keeps the copy for the next time.
// Pi needs Node 22.19 or later, and `fd` on the PATH.
import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import * as pi from "@earendil-works/pi-coding-agent";
import { rgPath } from "@vscode/ripgrep";
import { createFabric } from "fabric-exec";
import { figure, inTurns } from "./turns.js";

const root = mkdtempSync(join(tmpdir(), "fabric-bench-"));
const [chosen = "", keptIn = root] = process.argv.slice(2);
const cwd = join(keptIn, "fabric-bench-tree");
if (!existsSync(cwd)) cpSync("node_modules", cwd, { recursive: true, verbatimSymlinks: true });
Object.assign(process.env, {
  PATH: dirname(rgPath) + delimiter + process.env.PATH,
  PI_CODING_AGENT_DIR: join(root, "pi"),
  PI_OFFLINE: "1",
});

rmSync(join(cwd, "out"), { recursive: true, force: true });
const lines = (count: number): string => Array.from({ length: count }, (_, i) => `const value${i} = ${i};\n`).join("");
writeFileSync(join(cwd, "small.ts"), `${lines(200)}// 0`);
const LARGE = `${lines(100_000)}// 0`;
writeFileSync(join(cwd, "large.ts"), LARGE);
const edits = new Map<string, number>();
function nextEdit(path: string): object {
  const count = edits.get(path) ?? 0;
  edits.set(path, count + 1);
  return { path, edits: [{ oldText: `// ${count}`, newText: `// ${count + 1}` }] };
}

writeFileSync(join(cwd, "windows.ts"), lines(2500).replaceAll("\n", "\r\n"));
let editedLines = 0;
function nextEdits(): object {
  const line = editedLines++;
  const edits = [line, line + 800, line + 1600].map((at) => ({
    oldText: `const value${at} = ${at};\n`,
    newText: `let value${at};\nvalue${at} = ${at};\n`,
  }));
  return { path: "windows.ts", edits };
}

const TOOLS = {
  read: pi.createReadTool(cwd),
  write: pi.createWriteTool(cwd),
  edit: pi.createEditTool(cwd),
  ls: pi.createLsTool(cwd),
  bash: pi.createBashTool(cwd),
  grep: pi.createGrepTool(cwd),
  find: pi.createFindTool(cwd),
};
let serial = 0;
/** Where the hundredth match lies is luck for both, so it takes many patterns to tell. */
const COMMON_PATTERNS = [
  ...["function", "readFileSync", "TODO", "setImmediate", "AbortController", "WeakRef", "createHash", "ENOENT"],
  ...["@internal", "sha512", "process\\.exit\\(", "import .* from .node:os", "new (Map|Set)<", "localhost:\\d+"],
];
const SEARCHES: [label: string, args: object][] = [
  ["one file", { pattern: "value19", path: "small.ts" }],
  ["one file, a regex", { pattern: "value\\d+9 =", path: "small.ts" }],
  ["a 2.5 MB file", { pattern: "value\\d+9999 =", path: "large.ts" }],
  ["one package", { pattern: "exitOverride", path: "commander" }],
  ["one package, any case and context", { pattern: "deprecated", path: "express", ignoreCase: true, context: 2 }],
  ["one package, no plain text in the regex", { pattern: "[A-Z]{4,}\\d", path: "semver" }],
  ["one package, Russian", { pattern: "\\bневерн\\w+", path: "zod/src/v4/locales", ignoreCase: true }],
  ["one package, a Unicode class", { pattern: "\\p{Greek}", path: "commander" }],
  ["one package of 200 files, choices", { pattern: "\\b(TODO|FIXME|XXX)\\b", path: "undici" }],
  ["one package of 500 files, a regex", { pattern: "^export (async )?function \\w+Ref", path: "ajv" }],
  ["a large package, a regex and a glob", { pattern: "class \\w+Error", path: "@types", glob: "*.ts" }],
  ["the tree, few matches", { pattern: "exitOverride" }],
  ["the tree, few matches, any case", { pattern: "segfault", ignoreCase: true }],
  ["the tree, few matches, a regex", { pattern: "function\\s+\\w+Tarball|class \\w+Mutex" }],
  ["the tree, few matches, no plain text in the regex", { pattern: "\\d{3}[-.]\\d{3}[-.]\\d{4}\\s[a-z]" }],
  ["the tree, few matches, a glob", { pattern: "postinstall", glob: "*.json" }],
  ...COMMON_PATTERNS.map((pattern): [string, object] => [`the tree, past the limit, \`${pattern}\``, { pattern }]),
];
type Row = [label: string, tool: keyof typeof TOOLS, args: () => object, rounds: number];
const ROWS: Row[] = [
  ["a 4 KB file", "read", () => ({ path: "small.ts" }), 200],
  ["80 lines of a 2.5 MB file", "read", () => ({ path: "large.ts", offset: 50_000, limit: 80 }), 30],
  ["a new 4 KB file", "write", () => ({ path: `out/${serial++}.ts`, content: lines(200) }), 200],
  ["over a 4 KB file", "write", () => ({ path: "out/same.ts", content: lines(200) + serial++ }), 200],
  ["over a 2.5 MB file", "write", () => ({ path: "out/large.ts", content: LARGE + serial++ }), 21],
  ["a 4 KB file", "edit", () => nextEdit("small.ts"), 200],
  ["a 2.5 MB file", "edit", () => nextEdit("large.ts"), 21],
  ["three places in a 60 KB file with CRLF", "edit", nextEdits, 60],
  ["the top folder", "ls", () => ({ path: "." }), 100],
  ["`echo`", "bash", () => ({ command: "echo hi" }), 60],
  ["`echo`, in the sandbox", "bash", () => ({ command: "echo hi" }), 60],
  ["700 KB of output", "bash", () => ({ command: "seq 1 110000" }), 30],
  ...SEARCHES.map(([label, args]): Row => [label, "grep", () => args, "path" in args ? 30 : 7]),
  ["one package", "find", () => ({ pattern: "*.js", path: "commander" }), 60],
  ["the tree, few matches", "find", () => ({ pattern: "*.wasm", path: "." }), 9],
  ["the tree, a glob with folders", "find", () => ({ pattern: "*/lib/**/index.js", path: "." }), 9],
  ["the tree, late past the limit", "find", () => ({ pattern: "*.md", path: ".", limit: 300 }), 9],
  ["a large package", "find", () => ({ pattern: "*stream*", path: "openai" }), 30],
  ["the tree, past the limit", "find", () => ({ pattern: "*.js", path: "." }), 15],
];

const fabric = await createFabric({ cwd, home: join(root, "home"), allow: ["execute"] });
const confining = await createFabric({ cwd, home: join(root, "home"), allow: ["sandbox"] });
const fileCount = readdirSync(cwd, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile()).length;
console.log(
  `Node ${process.versions.node}, ${fileCount} files. Medians in ms.\n\n| Work | fabric-exec | Pi | Ratio |\n|---|--:|--:|--:|`,
);
for (const [label, tool, argsOf, rounds] of ROWS.filter(([label, tool]) =>
  new RegExp(chosen).test(`${tool}: ${label}`),
)) {
  const [ours = 0, theirs = 0] = await inTurns(2, rounds, async (contestant) => {
    const args = argsOf();
    const start = performance.now();
    await (contestant === 0
      ? (label.endsWith("sandbox") ? confining : fabric).call(`pi.${tool}`, args, { textOnly: true })
      : TOOLS[tool].execute("call", args as never));
    return performance.now() - start;
  });
  console.log(
    `| ${tool}: ${label.replaceAll("|", "\\|")} | ${figure(ours)} | ${figure(theirs)} | ${(theirs / ours).toFixed(1)}x |`,
  );
}
await Promise.all([fabric.close(), confining.close()]);
rmSync(root, { recursive: true });
