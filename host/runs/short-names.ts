import type { ProviderEntry } from "../registry/provider-entry.js";
import type { RegisteredAction } from "../registry/registered-action.js";

const NO_NAME_BEFORE = String.raw`(?<![\w$]|[^.]\.)`;
const FUNCTION = String.raw`(?:async\s*)?(?:function\b|console\b|\([^()]*\)\s*(?::|=>)|\w+\s*=>)`;

function mayUse(code: string, { name, definition }: RegisteredAction): boolean {
  const use = definition.helper?.adapter === "budget" ? String.raw`\??\.\s*(?:total|spent|remaining)\b` : "[(<]";
  // A program with a function of this name means that one, even where it is out of scope.
  const own = String.raw`\bfunction\s+${name}\b|\b${name}\s*=\s*${FUNCTION}|globalThis\b[^.\n]*\.${name}\s*=[^=]`;
  return new RegExp(String.raw`${NO_NAME_BEFORE}${name}\s*${use}`).test(code) && !new RegExp(own).test(code);
}

/** The actions that have a short name. A provider of such a name takes its place. */
export function withShortNames(entries: ProviderEntry[]): RegisteredAction[] {
  return entries.flatMap(({ globals }) => globals).filter(({ name }) => !entries.some(({ root }) => root === name));
}

/** Those that a program may be using by that name, going by its text. The check decides on each use. */
export function shortNamesIn(code: string, words: Set<string>, entries: ProviderEntry[]): RegisteredAction[] {
  return withShortNames(entries).filter((action) => words.has(action.name) && mayUse(code, action));
}

/** They are declared with `let`, so that an assignment is reported as one to an undefined name, not to a constant. */
export function declareShortNames(actions: RegisteredAction[]): string {
  return actions.map(({ name, path }) => `\ndeclare let ${name}: typeof ${path};`).join("");
}
