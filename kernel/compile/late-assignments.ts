// With `strict` off, `let r; try { r = await pi.bash(…) } …` makes `r` an `any`, though it holds only that result.
import { type Node, type PropertyAccessExpression, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import { missingProperty } from "./missing-property.js";
import { type Finding, findingAt, findingsFor, type Review } from "./review.js";
import { identifiersIn, isBinary, unparenthesized } from "./syntax.js";

const MAX_ACCESSES = 100;

function startsEmpty(declaration: Node): boolean {
  if (!is.isVariableDeclaration(declaration) || declaration.type) return false;
  const { initializer, parent } = declaration;
  return is.isVariableStatement(parent.parent) && (!initializer || initializer.kind === SyntaxKind.NullKeyword);
}

/** The variables that start empty and are assigned once, from a host call, each with that value. */
function lateAssignments(review: Review): Map<Node | undefined, Node> {
  const { outline } = review;
  const results = new Map<Node | undefined, Node>();
  const assigned = new Set<Node>();
  for (const assignment of outline.assignments) {
    const { left, right } = assignment;
    if (is.isPropertyAccessExpression(left) || is.isElementAccessExpression(left)) continue;
    const isResult =
      is.isIdentifier(left) &&
      isBinary(assignment, SyntaxKind.EqualsToken) &&
      is.isAwaitExpression(right) &&
      review.actionOf(unparenthesized(right.expression));
    for (const declaration of identifiersIn(left).flatMap((name) => outline.declarationOf(name) ?? [])) {
      if (isResult && !assigned.has(declaration) && startsEmpty(declaration)) results.set(declaration, right);
      else results.delete(declaration);
      assigned.add(declaration);
    }
  }
  return results;
}

export async function findLateAssignmentFaults(review: Review): Promise<Finding[]> {
  const { outline } = review;
  const results = lateAssignments(review);
  if (results.size === 0 || !review.analysis.checker) return [];
  const accesses = outline
    .all<PropertyAccessExpression>(SyntaxKind.PropertyAccessExpression)
    .filter(
      ({ expression, name }) => results.has(outline.declarationOf(expression)) && !/^(?:ok|output)$/.test(name.text),
    )
    .slice(0, MAX_ACCESSES);
  return findingsFor(accesses, async ({ expression, name }) => {
    const message = await missingProperty(name, review, results.get(outline.declarationOf(expression)));
    return message === undefined ? [] : [findingAt(name, message)];
  });
}
