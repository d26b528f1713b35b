// Mistakes that the compiler lets pass and that give a wrong result without any error: a promise or an envelope
// used as a condition, as text, or as a collection.
import { type BinaryExpression, type CallExpression, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import { AWAIT_IT } from "./advice.js";
import { type Finding, findingAt, type Review } from "./review.js";
import { excerpt, isAsync, memberOf, unparenthesized } from "./syntax.js";

const PREDICATE_METHODS =
  /^(?:filter|some|every|find|findIndex|findLast|findLastIndex|sort|toSorted|replace|replaceAll)$/;
const TEXT_FUNCTIONS = /^(?:String|Number)$/;
const VALUE_FUNCTIONS = /^(?:JSON\.stringify|Object\.(?:keys|values|entries)|Array\.(?:from|isArray)|Boolean)$/;
/** These give a stored promise or nothing, so testing their result is sound. */
const LOOKUP_METHODS = /^(?:get|at|pop|shift|find|findLast)$/;

type Use = [node: Node, kinds: "promise" | "both"];

export async function misusedWrapper(node: Node, review: Review, kinds: Use[1] = "both"): Promise<string | undefined> {
  const kind = await review.kindOf(node);
  const isWrapper = kind === "promise" || (kind === "envelope" && kinds === "both");
  if (!isWrapper || (await review.isShifting(node))) return undefined;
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
  const tests = outline
    .all<Node & { expression?: Node; condition?: Node }>(
      SyntaxKind.IfStatement,
      SyntaxKind.WhileStatement,
      SyntaxKind.DoStatement,
      SyntaxKind.ForStatement,
      SyntaxKind.ConditionalExpression,
    )
    .flatMap((node) => node.condition ?? node.expression ?? []);
  for (const node of outline.all(SyntaxKind.PrefixUnaryExpression)) {
    if (is.isPrefixUnaryExpression(node) && node.operator === SyntaxKind.ExclamationToken) tests.push(node.operand);
  }
  for (const node of outline.all<BinaryExpression>(SyntaxKind.BinaryExpression))
    if (isLogical(node)) tests.push(node.left);
  for (const call of outline.calls) {
    const callback = call.arguments[0];
    if (
      callback &&
      is.isArrowFunction(callback) &&
      /^(?:filter|some|every|find)$/.test(memberOf(call.expression)?.name ?? "")
    )
      tests.push(callback.body);
  }
  const lastOperand = (node: Node): Node => {
    const inner = unparenthesized(node);
    return is.isBinaryExpression(inner) && isLogical(inner) ? lastOperand(inner.right) : inner;
  };
  // Only a promise that was just made is sure to be there: a variable may hold one or nothing.
  return tests.map(lastOperand).filter((test) => {
    const value = outline.valueOf(test);
    return (
      is.isCallExpression(value) && mayBeWrapper(value) && !LOOKUP_METHODS.test(memberOf(value.expression)?.name ?? "")
    );
  });
}

function isLogical({ operatorToken: { kind } }: BinaryExpression): boolean {
  return kind === SyntaxKind.AmpersandAmpersandToken || kind === SyntaxKind.BarBarToken;
}

function usesOf(review: Review): Use[] {
  const { outline } = review;
  const uses: Use[] = conditionsOf(review).map((node) => [node, "promise"]);
  type Holder = Node & { expression: Node };
  for (const span of outline.all<Holder>(SyntaxKind.TemplateSpan)) {
    if (!is.isTaggedTemplateExpression(span.parent.parent)) uses.push([span.expression, "both"]);
  }
  for (const node of outline.all<Holder>(
    SyntaxKind.SpreadAssignment,
    SyntaxKind.ForInStatement,
    SyntaxKind.SwitchStatement,
  ))
    uses.push([node.expression, "promise"]);
  for (const { expression } of outline.all<Holder>(SyntaxKind.ElementAccessExpression)) {
    if (is.isCallExpression(outline.valueOf(expression))) uses.push([expression, "promise"]);
  }
  for (const { left, right, operatorToken } of outline.all<BinaryExpression>(SyntaxKind.BinaryExpression)) {
    if (operatorToken.kind === SyntaxKind.PlusToken) uses.push([left, "both"], [right, "both"]);
    if (operatorToken.kind === SyntaxKind.PlusEqualsToken) uses.push([right, "both"]);
    if (operatorToken.kind === SyntaxKind.InKeyword) uses.push([right, "promise"]);
  }
  for (const { expression, arguments: args } of outline.calls) {
    const callee = outline.globalPathOf(expression) ?? "";
    if (args[0] && TEXT_FUNCTIONS.test(callee)) uses.push([args[0], "both"]);
    if (!args[0] || !VALUE_FUNCTIONS.test(callee)) continue;
    const fields = is.isObjectLiteralExpression(args[0]) && callee === "JSON.stringify" ? args[0].properties : [];
    for (const field of fields)
      uses.push([
        is.isPropertyAssignment(field)
          ? field.initializer
          : is.isShorthandPropertyAssignment(field)
            ? field.name
            : field,
        "promise",
      ]);
    uses.push([args[0], "promise"]);
  }
  return uses.filter(([node]) => mayBeWrapper(node));
}

function isAsyncCallback(node: Node | undefined, { outline }: Review): boolean {
  if (!node) return false;
  const declaration = outline.declarationOf(node);
  return isAsync(declaration && is.isFunctionDeclaration(declaration) ? declaration : outline.valueOf(node));
}

/** `list.map(async …)`, or a map straight to host calls, awaited or not. */
function isListOfPromises(node: Node, review: Review): boolean {
  const { outline, surface } = review;
  let value = outline.valueOf(node);
  if (is.isAwaitExpression(value)) value = outline.valueOf(value.expression);
  if (!is.isCallExpression(value) || memberOf(value.expression)?.name !== "map") return false;
  const callback = value.arguments[0];
  const result = callback && is.isArrowFunction(callback) ? unparenthesized(callback.body) : undefined;
  const callsAction =
    !!result && is.isCallExpression(result) && surface.isAction(outline.globalPathOf(result.expression) ?? "");
  return callsAction || isAsyncCallback(callback, review);
}

function misusedCallback(call: CallExpression, review: Review): Finding[] {
  const method = memberOf(call.expression);
  if (!method) return [];
  const [first] = call.arguments;
  const isOwnMethod =
    review.outline.declarationsNamed(method.name).length > 0 ||
    review.outline.all(SyntaxKind.MethodDeclaration).length > 0;
  if (PREDICATE_METHODS.test(method.name) && !isOwnMethod && isAsyncCallback(call.arguments.at(-1), review)) {
    const advice = "Await the values first, with Promise.all or a for…of loop, then use a plain callback.";
    return [
      findingAt(
        method.nameNode,
        `.${method.name}() does not await its async callback, so it sees only promises. ${advice}`,
      ),
    ];
  }
  const consumes =
    /^(?:join|flat|includes|sort)$/.test(method.name) ||
    (/^(?:filter|every|some)$/.test(method.name) && first?.getText() === "Boolean");
  const list = consumes
    ? method.receiver
    : review.outline.globalPathOf(call.expression) === "JSON.stringify"
      ? first
      : undefined;
  // Flattening or sorting promises before `Promise.all` does no harm.
  const isAwaitedLater = is.isCallExpression(call.parent) && /^Promise\./.test(call.parent.expression.getText());
  if (!list || isAwaitedLater || !isListOfPromises(list, review)) return [];
  return [
    findingAt(list, `${excerpt(list)} is a list of promises, used here as its values. Wrap it: await Promise.all(…).`),
  ];
}

export async function findMisuses(review: Review): Promise<Finding[]> {
  const findings = usesOf(review).map(async ([node, kinds]) => {
    const message = await misusedWrapper(node, review, kinds);
    return message === undefined ? [] : [findingAt(node, message)];
  });
  return [
    ...(await Promise.all(findings)).flat(),
    ...review.outline.calls.flatMap((call) => misusedCallback(call, review)),
  ];
}
