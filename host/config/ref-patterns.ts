// Approval patterns: what they match, and which of them can never match.
import { RISKS } from "../../guest-types/action.js";
import { type BuiltInAction, UNKNOWN_TEXT } from "../../guest-types/built-in.js";
import { foldName, nearestName, suggestName } from "../../platform/values/nearest-name.js";

export const APPROVAL_KEYS: readonly string[] = [...RISKS, "outside"];

export interface KnownActions {
  /** The exact refs and the property paths of the actions that are listed now. */
  refs: readonly string[];
  /** The built-in providers with a fixed set of actions. Any other provider may differ by host, project or time. */
  fixedProviders: readonly string[];
  /** Refs that only some hosts have. */
  hostSpecificRefs: readonly string[];
  /** Every provider that is registered now. */
  providers: readonly string[];
  /** The actions whose arguments a pattern can test, by ref. */
  testable: ReadonlyMap<string, Pick<BuiltInAction, "faultOfRule">>;
}

/** `*` stands for any text. */
export function matchesPattern(pattern: string, name: string): boolean {
  const [head = "", ...middle] = pattern.split("*");
  const tail = middle.pop();
  if (tail === undefined) return name === pattern;
  if (!name.startsWith(head)) return false;
  let end = head.length;
  for (const part of middle) {
    const start = name.indexOf(part, end);
    if (start < 0) return false;
    end = start + part.length;
  }
  return name.length - tail.length >= end && name.endsWith(tail);
}

/** Splits `pi.bash(git status*)` into the pattern for the action and that for its argument. */
export function splitPattern(pattern: string): { name: string; argument?: string } {
  const open = pattern.indexOf("(");
  if (open < 0 || !pattern.endsWith(")")) return { name: pattern };
  return { name: pattern.slice(0, open), argument: pattern.slice(open + 1, -1) };
}

/** `ls *` also matches a bare `ls`. Only a `*` matches an unknown part. */
export function matchesText(argument: string, text: string): boolean {
  return matchesPattern(argument, text) || (argument.endsWith(" *") && matchesPattern(argument.slice(0, -2), text));
}

/** Whether some value of a text's unknown parts might match, judged by how both begin. */
export function mayMatchText(argument: string, text: string): boolean {
  const [head = ""] = argument.split("*", 1);
  const [known = ""] = text.split(UNKNOWN_TEXT, 1);
  return head.startsWith(known) || known.startsWith(head);
}

const didYouMean = (spelling: string): string => `Did you mean "${spelling}"?`;

/** The known ref that a pattern is closest to, by the whole ref or by the action's name alone. */
function nearestRef(pattern: string, refs: readonly string[]): string | undefined {
  const nameOf = (ref: string): string => ref.slice(ref.indexOf(".") + 1);
  const bare = pattern.replaceAll("*", "");
  if (bare.includes(".")) return nearestName(bare, refs);
  const name = nearestName(bare, refs.map(nameOf));
  return refs.find((ref) => nameOf(ref) === name);
}

function faultOfArgument(name: string, argument: string, { testable }: KnownActions): string | undefined {
  const action = [...testable].find(([ref]) => matchesPattern(name, ref))?.[1];
  if (!action)
    return `A pattern can test the arguments of ${[...testable.keys()].join(" and ")} only. ${didYouMean(name)}`;
  const tidy = argument.replace(/('[^']*')|\s+/g, (_, quoted) => quoted ?? " ").trim();
  if (tidy === "") return `It has nothing in its parentheses. ${didYouMean(name)}`;
  return tidy === argument
    ? action.faultOfRule?.(argument)
    : `It has extra white space. ${didYouMean(`${name}(${tidy})`)}`;
}

/** Why a pattern can match no action in any host, with the nearest valid spelling. Undefined if it can match. */
export function faultOfPattern(pattern: string, known: KnownActions): string | undefined {
  const { name, argument } = splitPattern(pattern);
  if (argument !== undefined) return faultOfPattern(name, known) ?? faultOfArgument(name, argument, known);
  const refs = [...known.refs, ...known.hostSpecificRefs];
  if (refs.some((ref) => matchesPattern(pattern, ref))) return undefined;
  const nearest = (text: string): string => {
    const ref = known.providers.includes(text) ? `${text}.*` : nearestRef(text, refs);
    return ref ? didYouMean(ref) : 'A pattern looks like "pi.bash" or "mcp.github.get_*".';
  };

  if (pattern !== pattern.trim()) return `It has white space at one end. ${didYouMean(pattern.trim())}`;
  if (/^[^)]*\([^)]*$/.test(pattern)) return `Its parenthesis is not closed. ${didYouMean(`${pattern})`)}`;
  if (pattern.startsWith("mcp__")) {
    const [server = "", ...tool] = pattern.slice("mcp__".length).split("__");
    return `MCP tools are named mcp.<server>.<tool>. ${didYouMean(`mcp.${server || "*"}.${tool.join("__") || "*"}`)}`;
  }
  if (/^mcp\.[^.*]+$/.test(pattern) || known.providers.includes(pattern))
    return `It names a provider, but no action. ${didYouMean(`${pattern}.*`)}`;
  if (/^[^*]*\.$/.test(pattern)) return `It names no action. ${didYouMean(`${pattern}*`)}`;
  if (APPROVAL_KEYS.includes(pattern)) return `Set approvals.${pattern} instead.`;
  if (!/[.*]/.test(pattern) || pattern.startsWith(".")) return `A ref starts with its provider. ${nearest(pattern)}`;

  const [root = ""] = pattern.split(".", 1);
  const fixed = known.fixedProviders.find((name) => name === root.toLowerCase());
  if (!fixed || root === pattern || (root !== fixed && known.providers.includes(root))) return undefined;
  const respelled = fixed + pattern.slice(root.length);
  const own = refs.filter((ref) => ref.startsWith(`${fixed}.`));
  if (own.some((ref) => matchesPattern(respelled, ref))) return `Refs are case-sensitive. ${didYouMean(respelled)}`;
  return `${fixed} has no such action. ${suggestName(respelled.replaceAll("*", ""), own, "It has")}`;
}

/** The intended spelling of a valid pattern that matches nothing here and is probably a typo. */
export function typoCorrection(
  pattern: string,
  { refs, providers, hostSpecificRefs }: KnownActions,
): string | undefined {
  if (refs.some((ref) => matchesPattern(pattern, ref))) return undefined;
  const owner = providers.findLast((name) => pattern.startsWith(`${name}.`));
  if (owner !== undefined) {
    const own = refs.filter((ref) => ref.startsWith(`${owner}.`));
    return hostSpecificRefs.includes(pattern) || pattern.includes("*") ? undefined : nearestName(pattern, own);
  }
  if (!pattern.includes(".")) {
    const ref = refs.find((known) => matchesPattern(foldName(pattern), foldName(known.slice(known.indexOf(".") + 1))));
    return providers.some((name) => name.startsWith(pattern.split("*", 1)[0] ?? "")) ? undefined : ref;
  }
  const written = pattern.slice(0, pattern.lastIndexOf("."));
  const meant = providers.find((name) => [name, name.replace(/s$/, "")].map(foldName).includes(foldName(written)));
  return meant && meant + pattern.slice(written.length);
}
