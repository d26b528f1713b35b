// Derives guards from the tool calls in a Pi session.

import { plainText } from "../backend.js";
import { guardOf, SECRET } from "../guards.js";
import { commandNamesSecret, isSecretPath, programWritesSecret } from "../secret-text.js";

type Fields = Record<string, unknown>;

/** These tools never return a file's content. */
const NAMES_ONLY = /^(?:pi\.)?(?:ls|find|exists|stat|move|copy|remove|write)$/;

export function writesSecret({ name, arguments: given }: Fields): boolean {
  const { path, code } = Object(given);
  return name === "write" || name === "edit" ? isSecretPath(path, plainText(given)) : programWritesSecret(code);
}

export function readsSecret({ name, arguments: given }: Fields): boolean {
  const { path, command } = Object(given);
  // Only the result could tell whether a `.npmrc` has a token, so one that is read counts as having it.
  return !NAMES_ONLY.test(`${name}`) && (isSecretPath(path, "_auth=x") || commandNamesSecret(command));
}

/** Derives guards from a call in a run's trace. The journal knows more, but keeps the run only for a while. */
export function guardsOfTracedCall({ ref, risk, summary, approval, outcome }: Fields): string[] {
  if (typeof ref !== "string" || outcome === "denied") return [];
  const isSecret = ref.startsWith("pi.") && ref !== "pi.grep" && !NAMES_ONLY.test(ref) && commandNamesSecret(summary);
  if (isSecret) return [SECRET];
  if (risk === "read" && approval)
    return [guardOf({ kind: "beyond", resource: "" }), guardOf({ kind: "result", ref, risk })];
  return approval === "once" && (risk === "execute" || risk === "network")
    ? [guardOf({ kind: "result", ref, risk })]
    : [];
}
