// A host call's text taken for a list of its lines. The compiler lets that pass, since a string is a list of characters.
import { type CallExpression, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import { startInSlices } from "../../platform/scheduler/time-slices.js";
import { CHARACTER_NAMES, LINE_NAMES } from "./advice.js";
import { type Finding, findingAt, findingsFor, type Review } from "./review.js";
import { memberOf, namesIn, unparenthesized } from "./syntax.js";
import { COMBINATORS } from "./wrappers.js";

const TAKES_LIST = /^(?:Array\.from(?:Async)?|Set|(?:Object|Map)\.groupBy)$/;

function actionBehind(node: Node, review: Review): string | undefined {
  let value = review.outline.valueOf(node);
  const member = memberOf(value);
  if (member?.name === "output") value = review.outline.valueOf(member.receiver);
  return is.isAwaitExpression(value) ? review.actionOf(unparenthesized(value.expression)) : undefined;
}

/** Why a host call's text cannot serve as a list, if that is what this is. */
export async function textTakenForList(node: Node, review: Review): Promise<string | undefined> {
  const action = actionBehind(node, review);
  if (!action || (await review.kindOf(node)) !== "string") return undefined;
  return `${action} gives one text, not a list. Split it into lines first: .split("\\n").filter(Boolean).`;
}

function loopVariable(node: Node): string {
  return (is.isForOfStatement(node) && namesIn(node.initializer)[0]) || "";
}

/** The value that a node walks through or picks from. */
function usedAsList(node: Node, { outline }: Review): Node | undefined {
  if (is.isForOfStatement(node)) return CHARACTER_NAMES.test(loopVariable(node)) ? undefined : node.expression;
  if (is.isSpreadElement(node)) return node.expression;
  if (is.isVariableDeclaration(node)) return is.isArrayBindingPattern(node.name) ? node.initializer : undefined;
  if (is.isElementAccessExpression(node))
    return is.isNumericLiteral(node.argumentExpression) ? node.expression : undefined;
  const call = node as CallExpression;
  const callee = outline.globalPathOf(call.expression) ?? "";
  return TAKES_LIST.test(callee) || COMBINATORS.test(callee) ? call.arguments?.[0] : undefined;
}

/** Finds the results used as lists that are listings, or whose loop variable is named like a line. */
function* candidates(review: Review): Steps<Node[]> {
  const found: Node[] = [];
  const uses = review.outline.all(
    SyntaxKind.ForOfStatement,
    SyntaxKind.SpreadElement,
    SyntaxKind.VariableDeclaration,
    SyntaxKind.ElementAccessExpression,
    SyntaxKind.CallExpression,
    SyntaxKind.NewExpression,
  );
  yield* each(uses, (use) => {
    const list = usedAsList(use, review);
    const action = list && actionBehind(list, review);
    if (action && (review.surface.givesLines(action) || LINE_NAMES.test(loopVariable(use)))) found.push(list);
  });
  return found;
}

export async function findTextsAsLists(review: Review): Promise<Finding[]> {
  return findingsFor(await startInSlices(candidates(review)), async (list) => {
    const message = await textTakenForList(list, review);
    return message ? [findingAt(list, message)] : [];
  });
}
