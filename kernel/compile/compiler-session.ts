import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { SourceFile } from "typescript/ast";
import { API, type Checker, type Diagnostic, type Snapshot } from "typescript/async";
import { createFileSystem, createFileSystemLayer } from "typescript/fs";
import type { CompilerProcess } from "./compiler-process.js";
import { LIBRARY_FILE } from "./library-file.js";

const LIBRARY = "/library.d.ts";
const SURFACE = "/surface.d.ts";
const PROGRAM = "/program.ts";
const ESNEXT = 99;

/** What the compiler makes of one source. The diagnostics are still being worked out when this is handed over. */
export interface Analysis {
  file: SourceFile;
  checker: Checker;
  syntactic: Promise<readonly Diagnostic[]>;
  semantic: Promise<readonly Diagnostic[]>;
}

export type Analyse = (source: string, declarations: string) => Promise<Analysis>;

/** The base snapshot of one compiler process. Its file system is closed: no host file can be read through it. */
export async function openSession(transport: CompilerProcess, assets: string): Promise<Snapshot> {
  const files = [
    [LIBRARY, await readFile(join(assets, LIBRARY_FILE), "utf8")],
    [SURFACE, ""],
    [PROGRAM, "export {}"],
  ] as const;
  const compilerOptions = { strict: false, target: ESNEXT, noLib: true, noResolve: true, types: [], noEmit: true };
  return new API({ transport }).createSnapshot({
    fileSystem: createFileSystem(files),
    createPrograms: [{ rootFiles: files.map(([name]) => name), compilerOptions }],
  });
}

/** Lends `inspect` a way to analyse sources, and releases their snapshots once the compiler is done with them. */
export async function withAnalyses<T>(
  base: Snapshot,
  inspect: (analyse: Analyse) => Promise<T>,
  onQuiet: () => void,
): Promise<T> {
  const releases: (() => Promise<void>)[] = [];
  try {
    return await inspect(async (source, declarations) => {
      const files = [
        // A raw lone surrogate would kill the compiler. Its replacement has the same length.
        [PROGRAM, source.toWellFormed()],
        [SURFACE, declarations.toWellFormed()],
      ] as const;
      const snapshot = await base.update({ fileSystem: createFileSystemLayer(files), ensurePrograms: true });
      const { program, checker } = snapshot.getProjects()[0] as ReturnType<Snapshot["getProjects"]>[number];
      // The tree is asked for first and by itself, so that it is walked while the diagnostics are worked out.
      const file = program.getSourceFile(PROGRAM);
      file.catch(() => {});
      await undefined;
      const [syntactic, semantic] = [program.getSyntacticDiagnostics(PROGRAM), program.getSemanticDiagnostics(PROGRAM)];
      const checked = Promise.allSettled([syntactic, semantic]);
      releases.push(() => checked.then(() => snapshot.dispose()));
      return { file: (await file) as SourceFile, checker, syntactic, semantic };
    });
  } finally {
    setImmediate(() => Promise.allSettled(releases.map((release) => release())).then(onQuiet));
  }
}
