// Before a program runs, its calls are tried on the normalizer and validator with samples of their arguments.
// A literal stands for itself. Any other value is a symbol that says only what kind it is.
import type { JsonSchema } from "../../guest-types/json-schema.js";

export type OpaqueKind =
  "any" | "string" | "number" | "boolean" | "array" | "object" | "envelope" | "regexp" | "function";

export function opaque(kind: OpaqueKind): symbol {
  return Symbol(kind);
}

export function opaqueKind(value: unknown): OpaqueKind | undefined {
  return typeof value === "symbol" ? (value.description as OpaqueKind) : undefined;
}

export interface CallSample {
  args: unknown[];
  /** Some keys or items are unknown, as with a spread. */
  partial: boolean;
  /** The program catches this call's failure, so it may be trying a value on purpose. */
  guarded: boolean;
}

export interface CallFault {
  message: string;
  /** The JSON pointers of the arguments that the message names. */
  pointers?: string[];
}

/** What the check needs to know of the actions that a program can reach. Paths are dotted, as in `pi.read`. */
export interface Surface {
  declarations: string;
  /** The program runs in Node, with its globals and `import()`. */
  native: boolean;
  /** The globals that lead to actions. */
  roots: readonly string[];
  /** The program names `fetch`, which is then an action's path too. */
  usesFetch: boolean;
  /** The short names that the program may be using, such as `agent`, each with the path that it stands for. */
  shortNames: ReadonlyMap<string, string>;
  /** Those of the roots in its text that are also likely names of a variable. */
  commonNames: ReadonlySet<string>;
  isAction(path: string): boolean;
  /** The guest serves this path itself, so it is no action. */
  isGuestHelper(path: string): boolean;
  /** The compiler knows the action by this path, and objects to any argument of a kind that it would refuse. */
  isFullyTyped(path: string): boolean;
  /** The action's result is a text with one item on each line. */
  givesLines(path: string): boolean;
  /** The schema of what a call of the action gives a program. */
  outputOf(path: string): JsonSchema | undefined;
  hasView(path: string): boolean;
  isNamespace(path: string): boolean;
  /** Why no action is at this path or has this bare name, and what to write. */
  explainUnknown(path: string): string;
  /** The path of the action with this bare name, if there is one. A helper's name, such as `item`, counts only if it is called. */
  pathOfBareName(name: string, isCalled: boolean): string | undefined;
  /** Why the call is sure to be refused, if it is. */
  faultOfCall(path: string, sample: CallSample): CallFault | undefined;
}
