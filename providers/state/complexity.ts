// Counts a file's decision points: `if`, `case`, `default`, `catch`, `for` and `while`.
import { basename } from "node:path";
import { parse } from "acorn";
import { full } from "acorn-walk";
import { transform } from "oxc-transform";
import type { CallContext } from "../../guest-types/action.js";
import { errorCode, FabricError } from "../../guest-types/errors.js";
import { MiB, requireChars } from "../../guest-types/limits.js";
import { pathForResult, realPathOf } from "../../platform/fs/paths.js";
import type { Complexity } from "./schemas.js";

const MAX_FILE_CHARS = MiB;
const DECISION = /^(?:If|For|ForIn|ForOf|While|DoWhile)Statement$|^SwitchCase$|^CatchClause$/;

/** `count` is undefined for a file that is gone. */
export type Measured = { file: string; language?: string; count?: number };

function languageOf(file: string): string | undefined {
  const [, kind] = /\.[cm]?([jt])sx?$/i.exec(file) ?? [];
  return kind && (kind.toLowerCase() === "t" ? "typescript" : "javascript");
}

async function countDecisions(file: string, source: string): Promise<number> {
  requireChars(file, source, MAX_FILE_CHARS, "Leave generated files out.");
  // Acorn reads neither types, JSX nor decorators. What replaces them has no decision points.
  const { code, errors } = await transform(basename(file).toLowerCase().replace(/\.js$/, ".jsx"), source, {
    decorator: { legacy: true },
  });
  const fault = errors.find(({ severity }) => severity === "Error");
  if (fault)
    throw new FabricError("invalid_arguments", `${file} has a syntax error: ${fault.message}.`, {
      hint: "Fix it, or leave the file out.",
    });
  // A function's body may hold what only a module or only a script may have at its top level.
  const wrapped = `async function file() {${code.replace(/^#!/, "//")}\n}`;
  let count = 0;
  full(parse(wrapped, { ecmaVersion: "latest", allowImportExportEverywhere: true }), ({ type }) => {
    if (DECISION.test(type)) count++;
  });
  return count;
}

/** Files are read by `pi.read`, so the caller's limits on them hold. One that was recorded may be gone. */
export async function measure(
  files: string[],
  recorded: Map<string, number>,
  context: CallContext,
): Promise<Measured[]> {
  const measured: Measured[] = [];
  for (const file of new Set(files.map((path) => pathForResult(realPathOf(path, context), context)))) {
    const language = languageOf(file);
    const source =
      language &&
      (await context.call("pi.read", { path: file }).catch((error) => {
        if (errorCode(error) !== "ENOENT" || !recorded.has(file)) throw error;
      }));
    measured.push({
      file,
      language,
      count: typeof source === "string" ? await countDecisions(file, source) : undefined,
    });
  }
  return measured;
}

/** A file's first count is its baseline, and so no change. */
export function compare(measured: Measured[], counts: Map<string, number>): Complexity {
  const files = measured.map(({ file, language, count: current = 0 }) => {
    const recorded = counts.get(file);
    return {
      file,
      supported: Boolean(language),
      ...(language && { language, current, recorded, delta: current - (recorded ?? current) }),
    };
  });
  return { files, netDelta: files.reduce((sum, { delta = 0 }) => sum + delta, 0) };
}
