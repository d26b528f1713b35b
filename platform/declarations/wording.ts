// Fabric's advice is written for TypeScript. This gives it in the syntax of the program's language.
// Pass only Fabric's own text: add a user's names, paths and data afterwards.
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import type { Kernel, Wording } from "../../guest-types/kernels.js";

const CONSTANTS: Record<string, string> = { true: "True", false: "False", null: "None" };

export function pythonConstant(value: unknown): string {
  const json = JSON.stringify(value);
  return CONSTANTS[json] ?? json;
}

/** `ref, limit: 5` becomes `ref=…, limit=5`. */
function keywordArguments(members: string): string {
  return members
    .split(/, ?/)
    .map((member) => (/^\w+$/.test(member) ? `${member}=…` : member.replace(/^(\w+): /, "$1=")))
    .join(", ");
}

function inPython(text: string): string {
  return text
    .replace(/(?<=\w\((?:\w+, )*)\{ ?([^{}]+?) ?\}(?=\))/g, (_, members) => keywordArguments(members))
    .replace(/\{ ?(\w+): (true|false) ?\}|\b(\w+): (true|false)\b/g, (_, a, b, c, d) => `${a ?? c}=${b ?? d}`)
    .replace(/\b(\w+): (?="\w+")/g, "$1=")
    .replace(/\b(?:true|false|null)\b/g, (word) => CONSTANTS[word] as string);
}

/** Writes options as keyword arguments and constants by their names in Python, if that is the language. */
export function spell(kernel: Kernel, text: string): string {
  return kernel === "python" ? inPython(text) : text;
}

/** For a place that does not know the language. Give `python` where `spell` is not enough. */
export function inBoth(typescript: string, python = inPython(typescript)): Wording {
  return { typescript, python };
}

export function messageIn(kernel: Kernel, error: unknown): string {
  return (kernel === "python" && error instanceof FabricError && error.pythonMessage) || errorMessage(error);
}

export function inEach(write: (kernel: Kernel) => string): Wording {
  return { typescript: write("typescript"), python: write("python") };
}

export function textIn(kernel: Kernel, text: string | Wording): string {
  return typeof text === "string" ? text : text[kernel];
}
