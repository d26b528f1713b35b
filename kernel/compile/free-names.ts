// Some globals, such as `state` and `tasks`, are also likely names of a variable that a program forgot to declare.
import { type Identifier, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import { conditionsIn } from "./feature-tests.js";
import type { Outline } from "./outline.js";
import { type Finding, findingAt, type Review } from "./review.js";
import { isBinary, isInType, someNode } from "./syntax.js";

/** Whether an identifier is read as a value, and is no key, label or name in a declaration. */
function isReference(node: Identifier): boolean {
  const parent: Node & { name?: Node; propertyName?: Node; label?: Node } = node.parent;
  if (is.isShorthandPropertyAssignment(parent)) return true;
  return ![parent.name, parent.propertyName, parent.label].includes(node) && !isInType(node);
}

/** The places where a program uses one of these names without having declared it. */
export function freeUses(outline: Outline, names: { size: number; has(name: string): boolean }): Identifier[] {
  const uses: Identifier[] = [];
  if (names.size === 0) return uses;
  someNode(outline.body, (node) => {
    if (is.isIdentifier(node) && names.has(node.text) && !outline.declarationOf(node) && isReference(node))
      uses.push(node);
    return false;
  });
  return uses;
}

/** Whether the program takes members from it, gives it another name, or tests what it has. */
function isUsedAsNamespace(node: Node, outline: Outline): boolean {
  const { parent } = node;
  if (is.isParenthesizedExpression(parent) || is.isAsExpression(parent) || is.isNonNullExpression(parent))
    return isUsedAsNamespace(parent, outline);
  if (is.isPropertyAccessExpression(parent) || is.isElementAccessExpression(parent)) return parent.expression === node;
  if (is.isCallExpression(parent))
    return parent.expression === node || outline.globalPathOf(parent.expression) === "Object.keys";
  if (isBinary(parent, SyntaxKind.InKeyword)) return parent.right === node;
  return is.isVariableDeclaration(parent) || is.isTypeOfExpression(parent) || conditionsIn(outline).includes(node);
}

export async function findNamespacesAsValues({ outline, surface }: Review): Promise<Finding[]> {
  return freeUses(outline, surface.commonNames)
    .filter((use) => !isUsedAsNamespace(use, outline))
    .map((use) =>
      findingAt(use, `\`${use.text}\` is not defined. Declare it: the global of that name only holds actions.`),
    );
}
