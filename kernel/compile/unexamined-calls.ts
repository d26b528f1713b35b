// Finds the host calls whose results a program only returns or drops. Such a call need not produce more than its view
// shows. A wrong "yes" would hand the program cut data, so anything that is not plainly one of these forms is a "no".
import { type CallExpression, type Identifier, type Node, NodeFlags, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Surface } from "../../platform/declarations/sample.js";
import type { Outline } from "./outline.js";
import { ancestorOf, identifiersIn, isFunction, isLong } from "./syntax.js";

/** Whether the parent's value is the child's, or a literal that holds it. */
function passesOn(parent: Node, child: Node): boolean {
  if (is.isPropertyAssignment(parent)) return parent.initializer === child;
  if (is.isConditionalExpression(parent)) return parent.condition !== child;
  return PASSING_KINDS.has(parent.kind);
}

const PASSING_KINDS = new Set([
  SyntaxKind.AwaitExpression,
  SyntaxKind.ParenthesizedExpression,
  SyntaxKind.AsExpression,
  SyntaxKind.ArrayLiteralExpression,
  SyntaxKind.ObjectLiteralExpression,
  SyntaxKind.ShorthandPropertyAssignment,
]);

class ResultFlow {
  #identifiers: Identifier[] | undefined;
  readonly #variables = new Map<Node, boolean>();

  constructor(private readonly outline: Outline) {}

  isUnexamined(node: Node): boolean {
    const { parent } = node;
    if (is.isExpressionStatement(parent) || is.isReturnStatement(parent))
      return ancestorOf(parent, isFunction) === this.outline.body.parent;
    if (is.isVariableDeclaration(parent)) return parent.initializer === node && this.#bindsUnexamined(parent.name);
    if (this.#isPromiseAll(parent) && is.isArrayLiteralExpression(node)) return this.#isUnexaminedList(parent);
    return passesOn(parent, node) && this.isUnexamined(parent);
  }

  #isPromiseAll(node: Node): boolean {
    return is.isCallExpression(node) && this.outline.globalPathOf(node.expression) === "Promise.all";
  }

  /** This also covers `const [a, b] = await Promise.all([…])`, which takes the list apart but none of its items. */
  #isUnexaminedList(call: Node): boolean {
    const declaration = is.isAwaitExpression(call.parent) ? call.parent.parent : undefined;
    if (!declaration || !is.isVariableDeclaration(declaration) || !is.isArrayBindingPattern(declaration.name))
      return this.isUnexamined(call);
    return declaration.name.elements.every(({ name }) => !name || this.#bindsUnexamined(name));
  }

  #bindsUnexamined(name: Node): boolean {
    const { outline } = this;
    // Finding a variable's uses walks the whole tree in one step.
    if (!is.isIdentifier(name) || isLong(outline.body)) return false;
    const list = ancestorOf(name, is.isVariableDeclarationList);
    if (!list || !(list.flags & NodeFlags.Const)) return false;
    if (!this.#variables.has(name)) {
      // The entry is set first, so that variables which refer to each other end the search.
      this.#variables.set(name, false);
      this.#identifiers ??= identifiersIn(outline.body);
      const isKey = (use: Node): boolean => is.isPropertyAssignment(use.parent) && use.parent.name === use;
      const uses = this.#identifiers.filter((use) => use.text === name.text && use !== name && !isKey(use));
      const isUnexamined = uses.every((use) => this.isUnexamined(use));
      this.#variables.set(name, isUnexamined);
    }
    return this.#variables.get(name) as boolean;
  }
}

export function unexaminedCalls(outline: Outline, surface: Surface): (call: CallExpression) => boolean {
  const flow = new ResultFlow(outline);
  // Code in a string could read any variable.
  const isOpaque = outline.mentions("eval") > 0;
  return (call) => !isOpaque && surface.hasView(outline.globalPathOf(call.expression) ?? "") && flow.isUnexamined(call);
}
