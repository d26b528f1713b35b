import { originalPositionFor, TraceMap } from "@jridgewell/trace-mapping";
import { type TransformOptions, transformSync } from "oxc-transform";
import type { Position } from "../language.js";
import type { Edit } from "./edits.js";
import type { Finding } from "./review.js";

const MAX_FINDINGS = 20;
const FILE = "program.ts";
const OPTIONS: TransformOptions = { sourceType: "script" };
const LONE_SURROGATE = /\p{Surrogate}/gu;

/** Edits that spell raw lone surrogates as escapes, since the stripper and the engine both take UTF-8. */
export function surrogateEscapes(source: string): Edit[] {
  if (source.isWellFormed()) return [];
  return Array.from(source.matchAll(LONE_SURROGATE), ({ index, 0: unit }) => ({
    at: index,
    remove: 1,
    insert: `\\u${unit.charCodeAt(0).toString(16)}`,
  }));
}

export function stripTypes(source: string): { js: string; findings: Finding[] } {
  const { code, errors } = transformSync(FILE, source, OPTIONS);
  const findings = errors
    .filter(({ severity }) => severity === "Error")
    .slice(0, MAX_FINDINGS)
    .map(({ message, labels }) => ({
      offset: Buffer.from(source).toString("utf8", 0, labels.at(-1)?.start ?? 0).length,
      message: `Syntax error: ${message}`,
    }));
  return { js: code, findings };
}

/** The offset in `source` that a position in its stripped form came from. Only a failure pays for the source map. */
export function offsetBeforeStripping(source: string, { line, column }: Position): number | undefined {
  const { map } = transformSync(FILE, source, { ...OPTIONS, sourcemap: true });
  const traced = new TraceMap(JSON.stringify(map));
  const found = [1, -1]
    .map((bias) => originalPositionFor(traced, { line, column: column - 1, bias: bias as 1 | -1 }))
    .find((place) => place.line !== null);
  if (!found || found.line === null) return undefined;
  const breaks = [...source.matchAll(/\r\n|[\r\n\u2028\u2029]/g)];
  const before = breaks[found.line - 2];
  return (before ? before.index + before[0].length : 0) + found.column;
}
