// brace-expansion follows bash: it drops backslashes, and leaves `${a,b}` and `{a}` alone. Globs here do neither.
import { expand } from "brace-expansion";
import { FabricError } from "../../../guest-types/errors.js";
import { LIMITS } from "../../../guest-types/limits.js";
import type { Steps } from "../../scheduler/steps.js";

/** The library sees each of these as a NUL and its index. No file name holds a NUL. */
const MASKED = ["\\{", "\\}", "\\,", "\\.", "\\\\", "$", "\0"];
/** Braces around neither a list nor a range. */
const SINGLE_CHOICE = /\{(?!\d+\.\.\d+\}|[a-z]\.\.[a-z]\})([^{},]*)\}/gi;

const mask = (glob: string): string => glob.replace(/\\[{},.\\]|[$\0]/g, (text) => `\0${MASKED.indexOf(text)}`);
const unmask = (glob: string): string => glob.replace(/\0(\d)/g, (_, index) => MASKED[index] as string);

function requireWithinLimit(count: number): void {
  if (count <= LIMITS.globAlternatives) return;
  const message = `The glob's braces stand for more than the limit of ${LIMITS.globAlternatives.toLocaleString("en")} globs.`;
  throw new FabricError("limit_exceeded", message, { hint: "Use a wildcard, and filter the result." });
}

function expandMasked(glob: string): string[] {
  // `*.{ts}` is a list of one, but `{name}` may be a template's folder, so both readings are kept.
  const withLists = glob.replace(SINGLE_CHOICE, (_, text) => `{${text},${mask("\\{")}${text}${mask("\\}")}}`);
  const choices = expand(withLists, { max: LIMITS.globAlternatives + 1, maxLength: Number.POSITIVE_INFINITY });
  requireWithinLimit(choices.length);
  return choices.length > 0 ? choices : [""];
}

/** Expands a glob into globs without braces. The second pass is for the `{a}` and `{b}` that `{{a,b}}` leaves. */
export function* expandBraces(glob: string): Steps<string[]> {
  const choices = new Set<string>();
  for (const outer of expandMasked(mask(glob))) {
    for (const choice of expandMasked(outer)) yield choices.add(unmask(choice));
    requireWithinLimit(choices.size);
  }
  return [...choices];
}
