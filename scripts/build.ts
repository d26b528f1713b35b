// Writes dist/. It needs only `dependencies`, since that is all that Pi installs for a package from git.
import { execFile } from "node:child_process";
import { copyFile, cp, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { type BuildOptions, build } from "esbuild";
import { LIBRARY_FILE } from "../kernel/compile/library-file.js";
import { LAZY_MODULES, lazyModuleFile } from "../kernel/guest/web/lazy-modules.js";
import { PYODIDE_FOLDER } from "../kernel/python/pyodide/files.js";
import { buildImage, IMAGE_FILE, WASM_FILE } from "../kernel/sandbox/image.js";
import { WORKFLOW_FILE } from "../platform/temporal/contract.js";
import { keepTogether, requireBuiltIns, trimCompilerClient } from "./bundle-plugins.js";
import { guestLibrary } from "./guest-library.js";
import { thirdPartyNotices } from "./notices.js";
import { writePage } from "./page.js";
import { writePyodide } from "./pyodide.js";
import { writeSkill } from "./skill.js";

const DIST = "dist";
const require = createRequire(resolve("package.json"));
const wasmPath = require.resolve("@jitl/quickjs-wasmfile-release-sync/wasm");

// Dependencies are bundled, because Node takes longer to load their hundreds of files than a first program takes to run.
const forNode = {
  bundle: true,
  platform: "node",
  target: "node20",
  outdir: DIST,
  metafile: true,
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "none",
  mainFields: ["module", "main"],
  external: ["@napi-rs/xattr", "@vscode/ripgrep", "libsql", "oxc-transform", "sharp", "@temporalio/*"],
} satisfies BuildOptions;

const host = {
  ...forNode,
  entryPoints: { index: "host/index.ts", cli: "host/cli/main.ts" },
  format: "esm",
  splitting: true,
  plugins: [trimCompilerClient, requireBuiltIns, keepTogether("host/index.ts")],
  alias: {
    "@modelcontextprotocol/client/_shims": "./scripts/mcp-shims.ts",
    "@modelcontextprotocol/server/_shims": "./scripts/mcp-shims.ts",
  },
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
} satisfies BuildOptions;

// The Pi extension is a separate bundle, so that it does not split the library's into more files.
const piExtension = {
  ...host,
  entryPoints: { pi: "host/pi-extension/index.ts" },
  plugins: [trimCompilerClient],
  chunkNames: "pi-[name]-[hash]",
} satisfies BuildOptions;

const threadsAndChildren = {
  ...forNode,
  entryPoints: {
    worker: "kernel/sandbox/worker.ts",
    native: "kernel/native/child.ts",
    expressions: "kernel/sandbox/lazy/expressions.ts",
    toml: "kernel/sandbox/lazy/toml.ts",
    yaml: "kernel/sandbox/lazy/yaml.ts",
    memory: "host/wiring/memory/process.ts",
  },
  format: "cjs",
  // CommonJS has no `import.meta`. These bundles only pass it to `createRequire`, which also takes a path.
  define: { "import.meta.url": "__filename" },
  outExtension: { ".js": ".cjs" },
  alias: {
    "@jitl/quickjs-wasmfile-release-sync/emscripten-module": require.resolve(
      "@jitl/quickjs-wasmfile-release-sync/emscripten-module",
    ),
  },
} satisfies BuildOptions;

// The guard is one small file, since every Pi child loads it.
const guard = {
  ...forNode,
  entryPoints: { guard: "providers/agents/runners/pi/guard.ts", inventory: "providers/agents/runners/pi/inventory.ts" },
  format: "esm",
} satisfies BuildOptions;

// Temporal's SDK bundles this again on the worker, with its own version of the workflow library.
const workflow = {
  ...guard,
  entryPoints: { [basename(WORKFLOW_FILE, ".js")]: "platform/temporal/workflow.ts" },
} satisfies BuildOptions;

// The output is named .ts because Pi gives its own modules only to a file that it transpiles.
const tuning = {
  ...guard,
  entryPoints: { tuning: "host/pi-extension/tuning.ts" },
  outExtension: { ".js": ".ts" },
  external: ["@earendil-works/pi-coding-agent"],
} satisfies BuildOptions;

/** An expression for the exports of a module that runs in the engine. */
async function guestBundle(entry: BuildOptions): Promise<string> {
  const { outputFiles } = await build({
    ...entry,
    bundle: true,
    write: false,
    format: "iife",
    globalName: "guest",
    target: "es2023",
    minifyWhitespace: true,
  });
  return `(() => { "use strict"; ${outputFiles[0]?.text}; return guest; })()`;
}

async function writeGuestImage(): Promise<void> {
  const source = `${await guestBundle({ entryPoints: ["kernel/guest/quickjs-entry.ts"] })}.boot`;
  await writeFile(join(DIST, IMAGE_FILE), await buildImage(new WebAssembly.Module(await readFile(wasmPath)), source));
}

async function writeLazyModule(module: string): Promise<void> {
  const contents = `export * from "./${module}.js"; export { connectBuiltins } from "./call-builtin.js";`;
  const source = await guestBundle({ stdin: { contents, resolveDir: "kernel/guest/web" } });
  await writeFile(join(DIST, lazyModuleFile(module)), source);
}

async function writeTypes(): Promise<void> {
  const tsc = join(dirname(require.resolve("typescript/package.json")), "bin/tsc");
  await promisify(execFile)(process.execPath, [tsc, "--project", "tsconfig.types.json"]);
}

const startedAt = Date.now();
await rm(DIST, { recursive: true, force: true });
await mkdir(DIST);
const [pyodideInputs, pageInputs, hostBundle, otherBundles, piBundle] = await Promise.all([
  writePyodide(join(DIST, PYODIDE_FOLDER), dirname(require.resolve("pyodide/package.json"))),
  writePage(join(DIST, "ui")),
  build(host),
  build(threadsAndChildren),
  build(piExtension),
  build(guard),
  build(tuning),
  build(workflow),
  writeGuestImage(),
  ...Object.keys(LAZY_MODULES).map(writeLazyModule),
  writeTypes(),
  cp("kernel/python/guest", join(DIST, "python/fabric_guest"), {
    recursive: true,
    filter: (path) => !/__pycache__|\.ruff_cache/.test(path),
  }),
  copyFile(wasmPath, join(DIST, WASM_FILE)),
  writeFile(join(DIST, LIBRARY_FILE), await guestLibrary(require)),
]);
const inputs = [hostBundle, otherBundles, piBundle].flatMap(({ metafile }) => Object.keys(metafile.inputs));
await writeFile(
  join(DIST, "THIRD-PARTY-NOTICES.txt"),
  await thirdPartyNotices([...inputs, ...pyodideInputs, ...pageInputs]),
);
await writeSkill(DIST);
// The test run reads this to tell whether dist/ is complete and newer than the source.
await writeFile(join(DIST, ".build-time"), `${startedAt}`);
