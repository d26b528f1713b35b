// Mistakes that the compiler lets pass and that give a wrong result without any error: a promise or an envelope
// used as a condition, as text, or as a collection.
import { type BinaryExpression, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import { AWAIT_IT } from "./advice.js";
import { conditionsIn, lastOperand } from "./feature-tests.js";
import type { Outline } from "./outline.js";
import { type Finding, findingAt, findingsFor, type Review } from "./review.js";
import { excerpt, isAsync, isFunction, keyOf, memberOf, resultsOf, unparenthesized, valueOfMember } from "./syntax.js";
import { mayHoldEnvelope } from "./wrappers.js";

const TEXT_FUNCTIONS = /^(?:String|Number)$/;
const VALUE_FUNCTIONS = /^(?:JSON\.stringify|Object\.(?:keys|values|entries)|Array\.(?:from|isArray)|Boolean)$/;
/** These methods give a stored promise or nothing, so testing their result is sound. */
const LOOKUP_METHODS = /^(?:get|at|pop|shift|find|findLast|deref)$/;
const MAX_HELPER_HOPS = 3;
/** Each use costs a type query. Beyond this many, the guest's run-time guards still catch the mistake. */
const MAX_USES = 2000;

type Use = [node: Node, kinds: "promise" | "both"];

export async function misusedWrapper(node: Node, review: Review, kinds: Use[1] = "both"): Promise<string | undefined> {
  const kind = await review.kindOf(node);
  const isWrapper = kind === "promise" || (kind === "envelope" && kinds === "both");
  if (!isWrapper || (await review.hasUnstableType(node))) return undefined;
  const subject = is.isArrayBindingPattern(node) ? "The value" : excerpt(node);
  if (kind === "promise") return `${subject} is a promise, used here as its value. ${AWAIT_IT}.`;
  return `${subject} is { ok, output, details }, used here as text. Its text is in .output.`;
}

/** Rules out, without asking the compiler, most of what cannot be a promise or an envelope. */
function mayBeWrapper(node: Node): boolean {
  const inner = unparenthesized(node);
  if (is.isPropertyAccessExpression(inner)) return !/^(?:length|size|output|ok)$/.test(inner.name.text);
  if (is.isCallExpression(inner)) {
    const method = memberOf(inner.expression)?.name ?? "";
    return !(method in String.prototype || /^(?:join|test|has|toFixed|stringify|isArray|some|every)$/.test(method));
  }
  return is.isIdentifier(inner) || is.isAwaitExpression(inner) || is.isElementAccessExpression(inner);
}

function conditionsOf({ outline }: Review): Node[] {
  const tests = conditionsIn(outline);
  for (const call of outline.calls) {
    const callback = call.arguments[0];
    const isPredicate = /^(?:filter|some|every|find)$/.test(memberOf(call.expression)?.name ?? "");
    if (isPredicate && callback && isFunction(callback) && !isAsync(callback)) tests.push(...resultsOf(callback));
  }
  const methods = new Map(outline.all(SyntaxKind.MethodDeclaration).map((method) => [keyOf(method), method]));
  return tests.map(lastOperand).filter((test) => isNeverNullish(test, outline, methods));
}

/** Only a promise that was just made is sure to be there: a variable, a lookup or a helper may give one or nothing. */
function isNeverNullish(node: Node, outline: Outline, methods: Map<unknown, Node>, hops = 0): boolean {
  const call = outline.valueOf(node);
  if (hops > 0 && is.isNewExpression(call)) return true;
  if (!is.isCallExpression(call) || call.questionDotToken || !mayBeWrapper(call) || hops > MAX_HELPER_HOPS)
    return false;
  const method = memberOf(call.expression)?.name;
  const helper = method === undefined ? outline.functionOf(call.expression) : methods.get(method);
  if (outline.declarationOf(call.expression)?.kind === SyntaxKind.Parameter) return false;
  if (!helper || !isFunction(helper)) return !LOOKUP_METHODS.test(method ?? "");
  if (isAsync(helper)) return true;
  const { body } = helper;
  const last = body && is.isBlock(body) ? body.statements.at(-1) : undefined;
  const result = last ? is.isReturnStatement(last) && resultsOf(helper).length === 1 && last.expression : body;
  return !!result && isNeverNullish(result, outline, methods, hops + 1);
}

function usesOf(review: Review): Use[] {
  const { outline } = review;
  const uses: Use[] = conditionsOf(review).map((node) => [node, "promise"]);
  type WithExpression = Node & { expression: Node };
  for (const span of outline.all<WithExpression>(SyntaxKind.TemplateSpan)) {
    if (!is.isTaggedTemplateExpression(span.parent.parent)) uses.push([span.expression, "both"]);
  }
  const valueReaders = [SyntaxKind.SpreadAssignment, SyntaxKind.ForInStatement, SyntaxKind.SwitchStatement];
  for (const node of outline.all<WithExpression>(...valueReaders)) uses.push([node.expression, "promise"]);
  for (const { expression } of outline.all<WithExpression>(SyntaxKind.ElementAccessExpression)) {
    if (is.isCallExpression(outline.valueOf(expression))) uses.push([expression, "promise"]);
  }
  for (const { left, right, operatorToken } of outline.all<BinaryExpression>(SyntaxKind.BinaryExpression)) {
    if (operatorToken.kind === SyntaxKind.PlusToken) uses.push([left, "both"], [right, "both"]);
    if (operatorToken.kind === SyntaxKind.PlusEqualsToken) uses.push([right, "both"]);
    if (operatorToken.kind === SyntaxKind.InKeyword) uses.push([right, "promise"]);
  }
  for (const { expression, arguments: args } of outline.calls) {
    const callee = outline.globalPathOf(expression) ?? "";
    const joined = memberOf(expression);
    if (joined?.name === "join" && is.isArrayLiteralExpression(joined.receiver))
      for (const item of joined.receiver.elements) uses.push([item, "both"]);
    if (args[0] && TEXT_FUNCTIONS.test(callee)) uses.push([args[0], "both"]);
    if (!args[0] || !VALUE_FUNCTIONS.test(callee)) continue;
    const fields = is.isObjectLiteralExpression(args[0]) && callee === "JSON.stringify" ? args[0].properties : [];
    for (const field of fields) uses.push([valueOfMember(field) ?? field, "promise"]);
    uses.push([args[0], "promise"]);
  }
  return uses
    .filter(([node, kinds]) => (kinds === "both" || review.mayHoldPromise) && mayBeWrapper(node))
    .slice(0, MAX_USES);
}

export async function findMisuses(review: Review): Promise<Finding[]> {
  if (!review.mayHoldPromise && !mayHoldEnvelope(review.outline, review.surface)) return [];
  return findingsFor(usesOf(review), async ([node, kinds]) => {
    const message = await misusedWrapper(node, review, kinds);
    return message === undefined ? [] : [findingAt(node, message)];
  });
}
