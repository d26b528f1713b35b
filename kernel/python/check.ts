// The host's half of the check of a Python program. The guest's half, `guest/check`, reads the syntax tree and knows no action.
import { missingPayload } from "../compile/advice.js";
import { reportInternalError } from "../compile/internal-errors.js";
import { MAX_PROBLEMS, type Problem, type Program, type Refusal } from "../language.js";
import type { Analysis, Finding } from "./check/analysis.js";
import { faultsOfCall } from "./check/calls.js";
import { explainUnknownName } from "./check/names.js";
import { Paths } from "./check/paths.js";

export interface CheckContext {
  roots: readonly string[];
  payloadKeys: string[];
  sandboxed: boolean;
  maxProblems: number;
}

export interface Passed {
  readsProperty(name: string): boolean;
}

export function checkContext({ surface, inputs }: Program, sandboxed: boolean): CheckContext {
  return { roots: surface.roots, payloadKeys: Object.keys(inputs.payloads), sandboxed, maxProblems: MAX_PROBLEMS };
}

/** Applies a rule until it has found enough. A failure of the rule costs only the findings for that item. */
function findingsFor<Item>(items: Item[] | undefined, rule: (item: Item) => Finding[]): Finding[] {
  const findings: Finding[] = [];
  for (const item of items ?? []) {
    if (findings.length >= MAX_PROBLEMS) break;
    try {
      findings.push(...rule(item).slice(0, MAX_PROBLEMS));
    } catch (error) {
      reportInternalError(error);
    }
  }
  return findings;
}

function problemsOf(findings: Finding[], code: string): Problem[] {
  const lines = code.replace(/^\ufeff/, "").split(/\r\n?|\n/);
  const distinct = new Map(findings.map((finding) => [`${finding.line}:${finding.offset}`, finding]));
  return [...distinct.values()]
    .sort((one, other) => one.line - other.line || one.offset - other.offset)
    .slice(0, MAX_PROBLEMS)
    .map(({ line, offset, message }) => ({ line, column: columnAt(lines[line - 1] ?? "", offset), message }));
}

/** The column of a place that Python gives in bytes of UTF-8. */
export function columnAt(line: string, bytes: number): number {
  return Buffer.from(line).subarray(0, bytes).toString().length + 1;
}

export function judge(analysis: Analysis, program: Program): Refusal | Passed {
  if (analysis.syntax) return { code: "syntax_error", problems: [analysis.syntax] };
  for (const error of analysis.errors ?? []) reportInternalError(new Error(error));
  const { code, surface, inputs } = program;
  const paths = new Paths(program);
  const keysSet = new Set(analysis.keysSet);
  const findings = [
    ...(analysis.problems ?? []),
    ...findingsFor(analysis.unknown, (name) => [{ ...name, message: explainUnknownName(name, surface) }]),
    ...findingsFor(analysis.payloads, (key) => [
      { ...key, message: missingPayload(key.name, Object.keys(inputs.payloads)) },
    ]),
    ...findingsFor(analysis.calls, (call) => faultsOfCall(call, { surface, paths, keysSet })),
    ...findingsFor(analysis.paths, (use) => paths.faultsOf(use)),
  ];
  if (findings.length > 0) return { code: "check_failed", problems: problemsOf(findings, code) };
  const properties = analysis.properties && new Set(analysis.properties);
  return { readsProperty: (name) => properties?.has(name) ?? code.includes(name) };
}
