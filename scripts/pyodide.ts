// Writes dist/pyodide: the sandbox's process, Pyodide's build of CPython, and a snapshot of it with the guest imported.
// The snapshot is made here, so that it always matches the guest and no process writes it while programs run.

import { createHash, randomUUID } from "node:crypto";
import { copyFile, mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import { build } from "esbuild";
import { errorMessage } from "../guest-types/errors.js";
import { Engine } from "../kernel/python/pyodide/engine.js";
import { PYODIDE_FILES } from "../kernel/python/pyodide/files.js";

const SOURCE = "kernel/python/pyodide";
const GUEST = "kernel/python/guest";
const GUEST_IN_SANDBOX = "/lib/python3.14/fabric_guest";
const CACHE = "node_modules/.cache/python-snapshots";

/** Keeps the latest result of a step, under a hash of all that it is made from. */
async function cached(step: string, inputs: (string | Buffer)[], make: () => Promise<Buffer>): Promise<Buffer> {
  const hash = createHash("sha256");
  for (const input of inputs) hash.update(`${input.length}:`).update(input);
  const path = join(CACHE, step, hash.digest("hex"));
  return readFile(path).catch(async () => {
    const [result, temporary] = [await make(), join(CACHE, randomUUID())];
    await rm(dirname(path), { recursive: true, force: true });
    await mkdir(dirname(path), { recursive: true });
    await writeFile(temporary, result);
    await rename(temporary, path);
    return result;
  });
}

async function guestFiles(): Promise<[string, Buffer][]> {
  const names = (await readdir(GUEST, { recursive: true })).filter((name) => name.endsWith(".py")).sort();
  return Promise.all(names.map(async (name) => [name.replaceAll(sep, "/"), await readFile(join(GUEST, name))]));
}

async function makeSnapshot(folder: string): Promise<Buffer> {
  const source = (name: string): Promise<string> => readFile(join(SOURCE, name), "utf8");
  const [preload, entry, guest] = await Promise.all([source("preload.py"), source("entry.py"), guestFiles()]);
  const { context, wasm, library } = PYODIDE_FILES;
  const engineFiles = await Promise.all([context, wasm, library].map((name) => readFile(join(folder, name))));
  const after = async (work: (engine: Engine) => void): Promise<Buffer> => {
    const engine = await Engine.load(folder, () => {});
    work(engine);
    return engine.usedMemory();
  };
  // The standard modules take seconds to import and seldom change, so they are a step of their own.
  const standard = await cached("standard", [...engineFiles, await source("engine.ts"), preload], () =>
    after((engine) => {
      engine.initialize();
      engine.run(preload);
    }),
  );
  return cached("guest", [standard, entry, ...guest.flat()], () =>
    after((engine) => {
      for (const [name, content] of guest) engine.addFile(`${GUEST_IN_SANDBOX}/${name}`, content);
      engine.adopt(Buffer.from(standard), Number.POSITIVE_INFINITY);
      engine.addFile("/lib/python3.14/fabric_entry.py", Buffer.from(entry));
      engine.run("import importlib; importlib.invalidate_caches(); import fabric_entry");
    }),
  );
}

/** `pyodide` is that package's folder. Gives the files that were bundled. */
export async function writePyodide(folder: string, pyodide: string): Promise<string[]> {
  await mkdir(folder, { recursive: true });
  const [context] = await Promise.all([
    build({
      entryPoints: [join(SOURCE, "context/boot.ts")],
      outfile: join(folder, PYODIDE_FILES.context),
      bundle: true,
      format: "iife",
      globalName: "sandbox",
      footer: { js: "sandbox" },
      external: ["node:*", "ws"],
      define: { "import.meta.url": '""' },
      minifyWhitespace: true,
      metafile: true,
      logLevel: "error",
    }),
    build({
      entryPoints: [join(SOURCE, "main.ts")],
      outfile: join(folder, PYODIDE_FILES.process),
      bundle: true,
      platform: "node",
      target: "node20",
    }),
    ...[PYODIDE_FILES.wasm, PYODIDE_FILES.library].map((name) => copyFile(join(pyodide, name), join(folder, name))),
  ]);
  try {
    await writeFile(join(folder, PYODIDE_FILES.snapshot), await makeSnapshot(folder));
  } catch (error) {
    // An install goes on without Python. A package that others will install must be whole.
    if (/^(?:pack|publish)$/.test(process.env.npm_command ?? "")) throw error;
    console.warn(`Python's snapshot could not be built, so its sandbox will not run: ${errorMessage(error)}`);
    await writeFile(join(folder, PYODIDE_FILES.failure), errorMessage(error));
  }
  return Object.keys(context.metafile.inputs);
}
