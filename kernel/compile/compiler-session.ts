import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { SourceFile } from "typescript/ast";
import { API, type Checker, type Diagnostic, type Project, type Snapshot } from "typescript/async";
import { createFileSystem, createFileSystemLayer } from "typescript/fs";
import type { CompilerProcess } from "./compiler-process.js";
import { LIBRARY_FILE } from "./library-file.js";

const LIBRARY = "/library.d.ts";
const SURFACE = "/surface.d.ts";
const PROGRAM = "/program.ts";
const ESNEXT = 99;
/** Snapshots are released after this delay, so that a short program need not share the cores with that work. */
const RELEASE_DELAY_MS = 4;

/** The compiler's view of one source. The diagnostics are still being worked out when this is handed over. */
export interface Analysis {
  /** The checker is absent in a check without types, which also has no semantic diagnostics. */
  checker?: Checker;
  syntactic: Promise<readonly Diagnostic[]>;
  semantic: Promise<readonly Diagnostic[]>;
}

/** The tree comes first, so that it is walked while the compiler builds its program. */
export interface Parsed {
  file: SourceFile;
  analysis: Promise<Analysis>;
}

export interface Analyser {
  /** Gives only the tree, with no diagnostics. */
  parse(source: string): Promise<SourceFile>;
  analyse(source: string, declarations: string): Promise<Parsed>;
}

export interface Session {
  api: API;
  base: Snapshot;
}

/** The base snapshot of one compiler process. Its file system is closed: no host file can be read through it. */
export async function openSession(transport: CompilerProcess, assets: string): Promise<Session> {
  const files = [
    [LIBRARY, readFileSync(join(assets, LIBRARY_FILE), "utf8")],
    [SURFACE, ""],
    [PROGRAM, "export {}"],
  ] as const;
  const compilerOptions = { strict: false, target: ESNEXT, noLib: true, noResolve: true, types: [], noEmit: true };
  const api = new API({ transport });
  const base = await api.createSnapshot({
    fileSystem: createFileSystem(files),
    createPrograms: [{ rootFiles: files.map(([name]) => name), compilerOptions }],
  });
  return { api, base };
}

/** The client joins the requests of one tick into a batch, which the compiler answers in turn and all at once. */
function endOfBatch(): Promise<void> {
  return new Promise((resolve) => process.nextTick(resolve));
}

async function analysisOf(snapshot: Snapshot, withTypes: boolean): Promise<Analysis> {
  const { program, checker } = snapshot.getProjects()[0] as Project;
  const syntactic = program.getSyntacticDiagnostics(PROGRAM);
  const semantic = withTypes ? program.getSemanticDiagnostics(PROGRAM) : Promise.resolve([]);
  for (const diagnostics of [syntactic, semantic]) diagnostics.catch(() => {});
  await endOfBatch();
  return { checker: withTypes ? checker : undefined, syntactic, semantic };
}

/** Calls `inspect` with an analyser, and releases its trees and snapshots once the compiler is done with them. */
export async function withAnalyses<T>(
  { api, base }: Session,
  withTypes: boolean,
  inspect: (analyser: Analyser) => Promise<T>,
  onIdle: () => void,
): Promise<T> {
  const disposables: Promise<{ dispose(): Promise<void> }>[] = [];
  const checks: Promise<unknown>[] = [];
  function parse(source: string): Promise<SourceFile> {
    // A raw lone surrogate would kill the compiler. Its replacement has the same length.
    const parsed = api.createSourceFile(PROGRAM, source.toWellFormed());
    disposables.push(parsed);
    return parsed.then(({ sourceFile }) => sourceFile);
  }
  async function analyse(source: string, declarations: string): Promise<Parsed> {
    // The compiler parses each text once, so this is the very tree that its checker knows.
    const file = parse(source);
    file.catch(() => {});
    await endOfBatch();
    const fileSystem = createFileSystemLayer([
      [PROGRAM, source.toWellFormed()],
      [SURFACE, declarations.toWellFormed()],
    ]);
    const snapshot = base.update({ fileSystem, ensurePrograms: true });
    const analysis = snapshot.then((updated) => analysisOf(updated, withTypes));
    disposables.push(snapshot);
    checks.push(analysis.then(({ semantic }) => semantic).catch(() => {}));
    return { file: await file, analysis };
  }
  try {
    return await inspect({ parse, analyse });
  } finally {
    const release = (): unknown => Promise.allSettled(disposables.map(async (held) => (await held).dispose()));
    void Promise.all(checks).then(() => {
      onIdle();
      setTimeout(release, RELEASE_DELAY_MS).unref();
    });
  }
}
