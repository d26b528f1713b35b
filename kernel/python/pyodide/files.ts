/** The folder in dist/ that holds all that the sandbox's process may read. */
export const PYODIDE_FOLDER = "pyodide";

export const PYODIDE_FILES = {
  process: "process.cjs",
  context: "context.js",
  wasm: "pyodide.asm.wasm",
  library: "python_stdlib.zip",
  snapshot: "snapshot.bin",
  /** Takes the place of a snapshot that could not be built, and says why. */
  failure: "failure.txt",
} as const;
