// Finds the rule that the layers of config have for an action, or for one of a call's texts.
import type { Risk } from "../../../guest-types/action.js";
import type { ApprovalLayer, Approvals } from "../../config/load.js";
import { matchesPattern, matchesText, splitPattern } from "../../config/ref-patterns.js";
import { MODES, type Mode } from "../../config/schema.js";

/** A mode, with the config key that set it. */
export interface ModeSetting {
  mode: Mode;
  key: string;
  /** The call runs in the sandbox if it can, even where it would be allowed outside. */
  confines?: boolean;
  /** The denial at `key` may apply to the call, so only a person can allow it. */
  mayBeDenied?: boolean;
}

export interface Rule extends ModeSetting {
  /** A pattern's characters besides `*`. A risk's mode is less specific than any pattern. */
  specificity: number;
  testsArguments?: boolean;
}

/** What patterns are matched against. Without `text`, none that tests arguments matches. */
export interface Subject {
  ref: string;
  path: string;
  text?: string;
}

export const strictness = ({ mode }: ModeSetting): number => MODES.indexOf(mode);

export function matches(pattern: string, { ref, path, text }: Subject): boolean {
  const { name, argument } = splitPattern(pattern);
  if (!matchesPattern(name, ref) && !matchesPattern(name, path)) return false;
  return argument === undefined || (text !== undefined && matchesText(argument, text));
}

export function patternRule(pattern: string, mode: Mode): Rule {
  return {
    mode,
    key: `approvals.refs[${JSON.stringify(pattern)}]`,
    specificity: pattern.replaceAll("*", "").length,
    testsArguments: splitPattern(pattern).argument !== undefined,
  };
}

export function byKey(approvals: Approvals, key: Risk | "outside"): Rule | undefined {
  const mode = approvals[key];
  return mode && { mode, key: `approvals.${key}`, specificity: -1 };
}

/** A denial wins; otherwise the most specific pattern does, and of two that are equally specific, the stricter. */
export function byPattern({ refs = {} }: Approvals, subject: Subject): Rule | undefined {
  const rules = Object.entries(refs)
    .filter(([pattern]) => matches(pattern, subject))
    .map(([pattern, mode]) => patternRule(pattern, mode))
    .sort((a, b) => b.specificity - a.specificity || strictness(b) - strictness(a));
  return rules.find(({ mode }) => mode === "deny") ?? rules[0];
}

/**
 * Combines the rule that each layer has by itself. A `deny` is final, unless it is only a default. A higher layer can
 * always be stricter. It can be looser only if it is trusted, and its rule is at least as specific.
 */
export function acrossLayers(layers: readonly ApprovalLayer[], ruleOf: (approvals: Approvals) => Rule | undefined) {
  let current: Rule | undefined;
  for (const { approvals, kind } of layers) {
    const rule = ruleOf(approvals);
    if (!rule) continue;
    if (rule.mode === "deny" && kind !== "defaults") return rule;
    // An untrusted `ask` adds a question, and must not take the sandbox away.
    rule.confines = rule.mode === "sandbox" || (kind === "untrusted" && current?.confines);
    if (!current || strictness(rule) > strictness(current)) current = rule;
    else if (rule.specificity >= current.specificity && (kind !== "untrusted" || rule.mode === current.mode))
      current = rule;
  }
  return current;
}
