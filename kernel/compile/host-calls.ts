// Tries each host call on the real normalizer and validator, with a sample of its arguments.
import { type CallExpression, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import { setOwn } from "../../guest-types/json-schema.js";
import { type CallFault, opaque } from "../../platform/declarations/sample.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { startInSlices, yieldThen } from "../../platform/scheduler/time-slices.js";
import { MAX_PROBLEMS } from "../language.js";
import { AWAIT_IT, missingPayload } from "./advice.js";
import { type Finding, findingAt, findingsFor, type Review } from "./review.js";
import {
  ancestorOf,
  excerpt,
  isNullish,
  keyOf,
  literalText,
  memberOf,
  unparenthesized,
  valueOfMember,
} from "./syntax.js";

const MAX_CONST_HOPS = 4;
/** The type queries for this many calls go to the compiler in one batch. */
const CALLS_PER_BATCH = 200;

/** Which static types a sample uses, from fastest to slowest. A variable is "stable" if it never changes its type. */
type TypeUse = "none" | "all" | "stable";

class Sampler {
  partial = false;
  readonly promises: Node[] = [];

  constructor(
    private readonly review: Review,
    private readonly typeUse: TypeUse,
  ) {}

  list(items: readonly Node[], hops = 0): Promise<unknown[]> {
    return Promise.all(items.map((item) => this.value(item, hops)));
  }

  async value(given: Node, hops: number): Promise<unknown> {
    const node = unparenthesized(given);
    const text = literalText(node);
    if (text !== undefined) return text;
    if (is.isNumericLiteral(node)) return Number(node.text);
    const isNegation = is.isPrefixUnaryExpression(node) && node.operator === SyntaxKind.MinusToken;
    if (isNegation && is.isNumericLiteral(node.operand)) return -Number(node.operand.text);
    if (node.kind === SyntaxKind.TrueKeyword) return true;
    if (node.kind === SyntaxKind.FalseKeyword) return false;
    if (isNullish(node)) return null;
    if (is.isTemplateExpression(node) || this.review.outline.globalPathOf(node)?.startsWith("π."))
      return opaque("string");
    if (is.isObjectLiteralExpression(node)) return this.#record(node.properties, hops);
    if (is.isArrayLiteralExpression(node))
      return node.elements.some(is.isSpreadElement) ? opaque("array") : this.list(node.elements, hops);
    if (is.isAsExpression(node) && node.type.getText() === "const") return this.value(node.expression, hops);
    if (is.isRegularExpressionLiteral(node)) return opaque("regexp");
    const { outline } = this.review;
    const constant = outline.valueOf(node);
    // An object that is named anywhere else may have been changed there.
    const isUnmodified =
      is.isObjectLiteralExpression(constant) && is.isIdentifier(node) && outline.mentions(node.text) === 2;
    // An empty text often stands for "none", with the call behind a test of it.
    if ((isUnmodified || literalText(constant)) && hops < MAX_CONST_HOPS) return this.value(constant, hops + 1);
    return this.#byType(node);
  }

  async #record(members: readonly Node[], hops: number): Promise<object> {
    const record = {};
    const entries = members.map(async (member) => {
      const key = is.isSpreadAssignment(member) ? undefined : keyOf(member);
      const source = valueOfMember(member);
      if (key === undefined || !source) this.partial = true;
      // An undefined field never leaves the guest.
      else if (!is.isIdentifier(source) || source.text !== "undefined")
        return [key, await this.value(source, hops)] as const;
      return undefined;
    });
    for (const entry of await Promise.all(entries)) if (entry) setOwn(record, ...entry);
    return record;
  }

  async #byType(node: Node): Promise<symbol> {
    if (this.typeUse === "none") return opaque("any");
    const kind = await this.review.kindOf(node);
    if (this.typeUse === "stable" && (await this.review.hasUnstableType(node))) return opaque("any");
    if (kind === "promise") this.promises.push(node);
    if (kind !== "object") return opaque(kind === "promise" ? "any" : kind);
    const name = await this.review.typeNameOf(node);
    if (name === "RegExp") return opaque("regexp");
    // A date or URL becomes a string on its way out, and a set an array.
    const converts = /^(?:Date|URL|URLSearchParams|Set|Map|\w+Array|\w*Iterator\w*)\b/.test(name);
    return opaque(converts ? "any" : kind);
  }
}

function isGuarded(call: CallExpression): boolean {
  const inTry = ancestorOf(
    call,
    (ancestor, child) => is.isTryStatement(ancestor) && !!ancestor.catchClause && child === ancestor.tryBlock,
  );
  return inTry !== undefined || /^(?:catch|then)$/.test(memberOf(call.parent)?.name ?? "");
}

async function faultsOfCall(call: CallExpression, path: string, review: Review, typeUse: TypeUse): Promise<Finding[]> {
  const sampler = new Sampler(review, typeUse);
  const args = await sampler.list(call.arguments);
  const findings = sampler.promises.map((node) =>
    findingAt(node, `${excerpt(node)} is a promise, passed to ${path} as its value. ${AWAIT_IT}.`),
  );
  const sample = { args, partial: sampler.partial, guarded: isGuarded(call) };
  // The first try of each action compiles its validator.
  const fault = await yieldThen(() => review.surface.faultOfCall(path, sample));
  if (fault !== undefined) findings.push(findingAt(placeOf(fault, call), fault.message));
  if (typeUse === "stable") return findings;
  if (findings.length > 0) return faultsOfCall(call, path, review, "stable");
  // Where the compiler reports nothing, the arguments are of the declared types.
  const isInDoubt = typeUse === "none" && (await review.analysis.semantic).length > 0;
  return isInDoubt ? faultsOfCall(call, path, review, "all") : [];
}

/** The node to report: the first key that the fault names, or else the call. */
function placeOf({ pointers }: CallFault, call: CallExpression): Node {
  const members = call.arguments.flatMap((argument) =>
    is.isObjectLiteralExpression(argument) ? [...argument.properties] : [],
  );
  return members.find((member) => pointers?.includes(`/${keyOf(member)}`)) ?? call;
}

export async function findCallFaults(review: Review): Promise<Finding[]> {
  const { outline, surface } = review;
  const findings: Finding[][] = [];
  // A comment such as `@ts-ignore` suppresses the compiler's diagnostics.
  const maySkipTypes = !review.mayHoldPromise && !outline.source.includes("@ts-");
  const tryCall = async (call: CallExpression): Promise<Finding[]> => {
    const path = review.actionOf(call);
    if (!path || call.arguments.some(is.isSpreadElement)) return [];
    return faultsOfCall(call, path, review, maySkipTypes && surface.isFullyTyped(path) ? "none" : "all");
  };
  const { calls } = outline;
  for (let at = 0; at < calls.length; at += CALLS_PER_BATCH)
    findings.push(await yieldThen(() => findingsFor(calls.slice(at, at + CALLS_PER_BATCH), tryCall)));
  return [...findings.flat(), ...(await startInSlices(missingElements(review)))];
}

/** With `strict` off the compiler says nothing of a missing `a["b"]`. */
function* missingElements({ outline, surface, payloadKeys }: Review): Steps<Finding[]> {
  const findings: Finding[] = [];
  for (const access of outline.all(SyntaxKind.ElementAccessExpression)) {
    const member = memberOf(access);
    const owner = member && outline.globalPathOf(member.receiver);
    if (!member || !owner) continue;
    const path = `${owner}.${member.name}`;
    if (owner === "π" && !payloadKeys.includes(member.name))
      findings.push(findingAt(access, missingPayload(member.name, payloadKeys)));
    else if (
      surface.isNamespace(owner) &&
      !surface.isAction(path) &&
      !surface.isNamespace(path) &&
      !surface.isGuestHelper(path)
    )
      findings.push(findingAt(access, surface.explainUnknown(path)));
    if (findings.length === MAX_PROBLEMS) break;
    yield;
  }
  return findings;
}
