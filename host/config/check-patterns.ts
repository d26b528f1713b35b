import { FabricError } from "../../guest-types/errors.js";
import { nearestName } from "../../platform/values/nearest-name.js";
import type { ApprovalLayer } from "./load.js";
import { APPROVAL_KEYS, faultOfPattern, type KnownActions, splitPattern, typoCorrection } from "./ref-patterns.js";

const ALLOW_WORDS = [...APPROVAL_KEYS, "sandbox", "all"];

function typoNotices(pattern: string, source: string, known: KnownActions): string[] {
  const meant = typoCorrection(splitPattern(pattern).name, known);
  return meant ? [`The pattern "${pattern}" in ${source} matches no action here. Did you mean "${meant}"?`] : [];
}

/** Throws for a pattern that can never match. Returns notices about those that may be typos. */
export function checkConfigPatterns(layers: readonly ApprovalLayer[], known: KnownActions): string[] {
  return layers.flatMap(({ source, patterns }) =>
    patterns.flatMap((pattern) => {
      const fault = faultOfPattern(pattern, known);
      if (!fault) return typoNotices(pattern, source, known);
      const message = `Invalid config in ${source}: approvals.refs[${JSON.stringify(pattern)}] can never match.`;
      throw new FabricError("invalid_config", message, { hint: fault });
    }),
  );
}

/** Checks the words of `--allow` as `checkConfigPatterns` checks patterns. */
export function checkAllowed(allowed: readonly string[], known: KnownActions): string[] {
  return allowed.flatMap((word) => {
    if (ALLOW_WORDS.includes(word)) return [];
    const fault = faultOfPattern(word, known);
    if (!fault) return typoNotices(word, "--allow", known);
    const isWord = !/[.*(]/.test(word) && !known.refs.includes(`pi.${word}`);
    const nearest = isWord && nearestName(word, ALLOW_WORDS);
    const words = isWord ? ` The words are ${ALLOW_WORDS.join(", ")}.` : "";
    throw new FabricError("invalid_config", `"${word}" cannot be allowed: it is no risk, and can never match.`, {
      hint: nearest ? `Did you mean "${nearest}"?` : fault + words,
    });
  });
}
