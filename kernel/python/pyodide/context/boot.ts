// Runs inside the empty context. It loads Pyodide's build of CPython without starting Pyodide's own JavaScript API.
import createModule, { type Emscripten } from "pyodide/pyodide.asm.mjs";
import { type Import, restrictImports, type Services } from "./imports.js";

const LIBRARY = "/lib/python3.14";
/** A fixed seed gives sets the same order when a run is resumed. */
const VARIABLES = { PYTHONHASHSEED: "0", PYTHONDONTWRITEBYTECODE: "1", PYTHONUTF8: "1", NO_COLOR: "1", HOME: "/" };
const DEVICES = ["random", "urandom", "tty", "tty1", "stdin", "stdout", "stderr"];

/** The arrays are the process's own, and are copied. */
export async function boot(wasm: Uint8Array, library: Uint8Array, services: Services): Promise<Emscripten> {
  Object.assign(globalThis, { performance: { now: () => services.now() } });
  const module = new WebAssembly.Module(wasm as Uint8Array<ArrayBuffer>);
  // Emscripten adds its exports to this object.
  const settings = {
    noInitialRun: true,
    API: { config: {}, runtimeEnv: { IN_SHELL: true } },
    preRun: [({ ENV }: Emscripten) => Object.assign(ENV, VARIABLES)],
    instantiateWasm(imports: { env: Record<string, Import> }, done: (...made: unknown[]) => void) {
      restrictImports(imports.env, settings as unknown as Emscripten, services);
      done(new WebAssembly.Instance(module, imports), module);
    },
  };
  const python = await createModule(settings);
  python.FS.mkdirTree(`${LIBRARY}/lib-dynload`);
  python.FS.writeFile("/lib/python314.zip", new Uint8Array(library));
  for (const device of DEVICES) python.FS.unlink(`/dev/${device}`);
  return python;
}
