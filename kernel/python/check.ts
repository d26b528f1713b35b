// The host's half of the check of a Python program. The guest's half, `guest/check`, reads the syntax tree.
import type { Problem, Program, Refusal } from "../language.js";

export interface CheckContext {
  roots: readonly string[];
  payloadKeys: string[];
  sandboxed: boolean;
}

export interface Analysis {
  syntax?: Problem;
}

export interface Passed {
  readsProperty(name: string): boolean;
}

export function checkContext({ surface, inputs }: Program, sandboxed: boolean): CheckContext {
  return { roots: surface.roots, payloadKeys: Object.keys(inputs.payloads), sandboxed };
}

export function judge(analysis: Analysis, { code }: Program): Refusal | Passed {
  if (analysis.syntax) return { code: "syntax_error", problems: [analysis.syntax] };
  return { readsProperty: (name) => code.includes(name) };
}
