// A module and all that it imports become one script. Trust is given to that text, and only that text is run.
import { readFile } from "node:fs/promises";
import { createRequire, isBuiltin } from "node:module";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { BuildFailure, Loader, Plugin } from "esbuild";
import { FabricError } from "../../guest-types/errors.js";

export interface Bundle {
  /** The body of an async function of `require` and `__host`. It calls `__host.start` with the module's exports. */
  code: string;
  /** The real paths of its sources. */
  files: string[];
}

export const PACKAGE_NAME = "fabric-exec";
const SOURCE_FILE = /\.[cm]?([jt]sx?)$/;

const REDIRECTED_GLOBALS = ["console", "process"].flatMap((name) =>
  ["", "global.", "globalThis."].map((owner) => [owner + name, `__host.${name}`]),
);
const OWN_LOCATION = { "import.meta": "__meta", __dirname: "__meta.dirname", __filename: "__meta.filename" };

const asScript: Plugin = {
  name: "as-script",
  setup(build) {
    const namespace = "host";
    // A script has no import statements, so the modules that the host supplies are required.
    build.onResolve({ filter: /^[^./]/ }, ({ path, kind }) => {
      if (path !== PACKAGE_NAME && !isBuiltin(path)) return undefined;
      return kind === "require-call" ? { path, external: true } : { path, namespace };
    });
    build.onLoad({ filter: /./, namespace }, ({ path }) => ({ contents: `module.exports = require("${path}");` }));
    build.onLoad({ filter: SOURCE_FILE, namespace: "file" }, async ({ path }) => {
      const meta = { url: pathToFileURL(path).href, filename: path, dirname: dirname(path) };
      const source = (await readFile(path, "utf8")).replace(/^\uFEFF?(?:#!.*)?/, "");
      const loader = SOURCE_FILE.exec(path)?.[1] as Loader;
      return { contents: `var __meta = ${JSON.stringify(meta)}; ${source}`, loader };
    });
  },
};

/** Loads an instance of esbuild that nobody shares, since stopping its process would end the builds of others. */
function ownEsbuild(): typeof import("esbuild") {
  const require = createRequire(import.meta.url);
  const path = require.resolve("esbuild");
  const shared = require.cache[path];
  delete require.cache[path];
  const own = require(path);
  delete require.cache[path];
  if (shared) require.cache[path] = shared;
  return own;
}

function buildError(module: string, { errors: [first] }: BuildFailure): FabricError {
  const { file = "<stdin>", line } = first?.location ?? {};
  const path = resolve(dirname(module), file);
  // A message may quote its file, and a program that edits the module can make it import a secret one.
  const reason = SOURCE_FILE.test(file) ? first?.text : "It cannot be imported.";
  const fault = file === "<stdin>" ? first?.text : `${path}:${line}: ${reason}`;
  return new FabricError("invalid_provider", `${module} cannot be built: ${fault}`);
}

/** Runs none of the module's code. */
export async function bundle(module: string): Promise<Bundle> {
  const [esbuild, folder] = [ownEsbuild(), dirname(module)];
  try {
    const { outputFiles, metafile } = await esbuild.build({
      stdin: { contents: `import * as all from ${JSON.stringify(module)}; __host.start(all);`, resolveDir: folder },
      absWorkingDir: folder,
      bundle: true,
      write: false,
      metafile: true,
      platform: "node",
      format: "esm",
      target: "node20",
      // An import that is left for run time then goes through `require`, which refuses it.
      supported: { "dynamic-import": false },
      tsconfigRaw: {},
      define: { ...Object.fromEntries(REDIRECTED_GLOBALS), ...OWN_LOCATION },
      plugins: [asScript],
      logLevel: "silent",
    });
    const files = Object.keys(metafile.inputs).filter((file) => !/^(?:host:|<stdin>$)/.test(file));
    return { code: outputFiles[0]?.text ?? "", files: files.map((file) => resolve(folder, file)) };
  } catch (error) {
    throw Object(error).errors ? buildError(module, error as BuildFailure) : error;
  } finally {
    await esbuild.stop();
  }
}
