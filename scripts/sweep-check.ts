// Runs the check over published code, which is mostly sound, to find its crashes and false refusals.
// Prints a line of JSON for each problem, and then the totals.
import { createHash } from "node:crypto";
import { subscribe } from "node:diagnostics_channel";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { API } from "typescript/sync";
import { LIMITS } from "../guest-types/limits.js";
import type { Fabric, RunError } from "../host/index.js";
import { lineAt } from "../kernel/compile/edits.js";
import { CHECK_ERRORS } from "../kernel/compile/internal-errors.js";
import { withBuiltFabric } from "./built-fabric.js";
import { withoutModuleSyntax } from "./module-syntax.js";

const SOURCE_FILE = /\.[cm]?[jt]s$/;
/** All problems of a check share one code, so only the wording marks an unknown name. */
const UNKNOWN_NAME = /^`([^`]+)` is not defined\./;

function filesAt(path: string): string[] {
  if (statSync(path).isFile()) return [path];
  return readdirSync(path, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && SOURCE_FILE.test(entry.name))
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
}

/** Declares unknown names until none is left, since a refusal lists only so many problems. */
async function problemsOf(fabric: Fabric, code: string, declared: string[] = []): Promise<RunError[]> {
  const problems = await fabric.check({ code: `${code}\n;${declared.map((name) => `var ${name}: any;`).join("")}` });
  const unknown = problems.flatMap(({ message }) => UNKNOWN_NAME.exec(message)?.[1] ?? []);
  const added = unknown.filter((name) => !declared.includes(name));
  return added.length > 0 ? problemsOf(fabric, code, [...new Set([...declared, ...added])]) : problems;
}

const totals = { checked: 0, crashed: 0, refused: 0 };
const seen = new Set<string>();
const parser = new API();
const crashes: unknown[] = [];
subscribe(CHECK_ERRORS, (error) => crashes.push(error));

await withBuiltFabric({ config: { executor: { checkTimeoutMs: 60_000 } } }, async (fabric) => {
  for (const file of process.argv.slice(2).flatMap(filesAt)) {
    const text = readFileSync(file, "utf8");
    const hash = createHash("sha256").update(text).digest("hex");
    if (text.length > LIMITS.codeChars || seen.has(hash)) continue;
    seen.add(hash);
    const code = withoutModuleSyntax(text, parser);
    const problems = await problemsOf(fabric, code).catch((error) => {
      if (error.code === "limit_exceeded") return [error as RunError];
      crashes.push(error);
      return [];
    });
    totals.checked++;
    if (crashes.length > 0) totals.crashed++;
    if (problems.length > 0) totals.refused++;
    for (const error of crashes.splice(0)) console.log(JSON.stringify({ file, crash: (error as Error).stack }));
    for (const { message, line = 1, column = 1 } of problems) {
      const near = lineAt(code, line).slice(Math.max(0, column - 80), column + 80);
      console.log(JSON.stringify({ file, line, message, near: near.trim() }));
    }
  }
});
parser.close();
console.log(JSON.stringify(totals));
