// Mistakes with lists and callbacks that the compiler lets pass, such as promises taken for their values.
import type { CallExpression, Node } from "typescript/ast";
import * as is from "typescript/ast/is";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import { startInSlices } from "../../platform/scheduler/time-slices.js";
import { type Finding, findingAt, type Review } from "./review.js";
import { excerpt, isAsync, literalText, memberOf, unparenthesized } from "./syntax.js";
import { COMBINATORS } from "./wrappers.js";

const PREDICATE_METHODS =
  /^(?:filter|some|every|find|findIndex|findLast|findLastIndex|sort|toSorted|replace|replaceAll)$/;
function isAsyncCallback(node: Node | undefined, { outline }: Review): boolean {
  const callback = node && outline.functionOf(node);
  return !!callback && isAsync(callback);
}

/** `list.map(async …)`, or a map straight to host calls, awaited or not. */
function isListOfPromises(node: Node, review: Review): boolean {
  const { outline } = review;
  let value = outline.valueOf(node);
  if (is.isAwaitExpression(value)) value = outline.valueOf(value.expression);
  if (!is.isCallExpression(value) || memberOf(value.expression)?.name !== "map") return false;
  const callback = value.arguments[0];
  const callsAction = !!callback && is.isArrowFunction(callback) && !!review.actionOf(unparenthesized(callback.body));
  return callsAction || isAsyncCallback(callback, review);
}

function asyncPredicate(call: CallExpression, review: Review): Finding | undefined {
  const method = memberOf(call.expression);
  if (!method || !PREDICATE_METHODS.test(method.name) || !isAsyncCallback(call.arguments.at(-1), review)) return;
  if (review.outline.keys.defines(method.name)) return;
  const advice = "Await the values first, with Promise.all or a for…of loop, then use a plain callback.";
  return findingAt(
    method.nameNode,
    `.${method.name}() does not await its async callback, so it sees only promises. ${advice}`,
  );
}

function unawaitedList(call: CallExpression, review: Review, combined: Set<Node>): Finding | undefined {
  const method = memberOf(call.expression);
  const [first] = call.arguments;
  if (!method) return;
  const consumes =
    /^(?:join|flat|sort)$/.test(method.name) ||
    (method.name === "includes" &&
      !!first &&
      (literalText(first) !== undefined || /^(?:true|false)$/.test(first.getText()))) ||
    (/^(?:filter|every|some)$/.test(method.name) && first?.getText() === "Boolean");
  const list = consumes ? method.receiver : review.outline.globalPathOf(call.expression) === "JSON.stringify" && first;
  // Flattening or sorting promises before `Promise.all` does no harm.
  if (!list || combined.has(call) || !isListOfPromises(list, review)) return;
  return findingAt(
    list,
    `${excerpt(list)} is a list of promises, used here as its values. Wrap it: await Promise.all(…).`,
  );
}

function combinedWithoutList(call: CallExpression, review: Review): Finding | undefined {
  const [first, second] = call.arguments;
  if (!first || !(second || is.isObjectLiteralExpression(first) || review.actionOf(first))) return;
  return findingAt(call, `${excerpt(call.expression)} takes one array, as in ([a, b]).`);
}

function patternNotGlobal(call: CallExpression, { outline }: Review): Finding | undefined {
  const name = memberOf(call.expression)?.name;
  const [first] = call.arguments;
  if (!first || (name !== "replaceAll" && name !== "matchAll")) return;
  const pattern = outline.valueOf(first);
  if (!is.isRegularExpressionLiteral(pattern) || pattern.text.slice(pattern.text.lastIndexOf("/")).includes("g"))
    return;
  if (outline.keys.defines(name)) return;
  return findingAt(first, `.${name}() needs the g flag on ${excerpt(pattern)}.`);
}

function* mistakesInCalls(review: Review): Steps<(Finding | undefined)[]> {
  const { outline } = review;
  const findings: (Finding | undefined)[] = [];
  const combined = new Set<Node>();
  yield* each(outline.calls, (call) => {
    if (!COMBINATORS.test(outline.globalPathOf(call.expression) ?? "")) return;
    for (const list of call.arguments) combined.add(outline.valueOf(list));
    findings.push(combinedWithoutList(call, review));
  });
  yield* each(outline.calls, (call) => {
    const promiseMistake = asyncPredicate(call, review) ?? unawaitedList(call, review, combined);
    findings.push(promiseMistake ?? patternNotGlobal(call, review));
  });
  return findings;
}

export async function findListMistakes(review: Review): Promise<Finding[]> {
  return (await startInSlices(mistakesInCalls(review))).filter((finding) => finding !== undefined);
}
