// Small questions about the syntax tree.
import { type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";

export function unparenthesized(node: Node): Node {
  while (is.isParenthesizedExpression(node) || is.isNonNullExpression(node) || is.isSatisfiesExpression(node)) {
    node = node.expression;
  }
  return node;
}

export function isFunction(node: Node): boolean {
  return is.isFunctionLikeDeclaration(node);
}

export function isAsync(node: Node): boolean {
  return node.getModifiers()?.some(({ kind }) => kind === SyntaxKind.AsyncKeyword) ?? false;
}

export function literalText(node: Node | undefined): string | undefined {
  return node && (is.isStringLiteral(node) || is.isNoSubstitutionTemplateLiteral(node)) ? node.text : undefined;
}

/** `a.b` or `a["b"]`, as its two parts. */
export function memberOf(node: Node): { receiver: Node; name: string; nameNode: Node } | undefined {
  if (is.isPropertyAccessExpression(node))
    return { receiver: node.expression, name: node.name.text, nameNode: node.name };
  if (!is.isElementAccessExpression(node)) return undefined;
  const name = literalText(node.argumentExpression);
  return name === undefined ? undefined : { receiver: node.expression, name, nameNode: node.argumentExpression };
}

/** The key of an object literal's member or of a destructured one, unless it is computed. */
export function keyOf(member: Node): string | undefined {
  const { propertyName, name } = member as Node & { propertyName?: Node; name?: Node };
  const key = propertyName ?? name;
  return key && (is.isIdentifier(key) || is.isNumericLiteral(key)) ? key.text : literalText(key);
}

/** The variable at the start of `a.b[c].d`. */
export function rootName(node: Node): string | undefined {
  let root = unparenthesized(node);
  while (is.isPropertyAccessExpression(root) || is.isElementAccessExpression(root) || is.isAsExpression(root)) {
    root = unparenthesized(root.expression);
  }
  return is.isIdentifier(root) ? root.text : undefined;
}

export function ancestorOf(node: Node, matches: (ancestor: Node, child: Node) => boolean): Node | undefined {
  for (let child = node; child.parent; child = child.parent) if (matches(child.parent, child)) return child.parent;
  return undefined;
}

export function someNode(node: Node, matches: (node: Node) => boolean): boolean {
  return matches(node) || (node.forEachChild((child) => someNode(child, matches)) ?? false);
}

export function namesIn(node: Node): string[] {
  const names: string[] = [];
  someNode(node, (child) => is.isIdentifier(child) && names.push(child.text) < 0);
  return names;
}

/** The smallest node that covers a span. */
export function nodeAt(root: Node, span: { pos: number; end: number }): Node {
  const child = root.forEachChild((node) => (node.pos <= span.pos && span.end <= node.end ? node : undefined));
  return child ? nodeAt(child, span) : root;
}

/** A node's source, short enough for a message. */
export function excerpt(node: Node): string {
  const text = node.getText().replace(/\s+/g, " ");
  return `\`${text.length > 40 ? `${text.slice(0, 39).toWellFormed()}…` : text}\``;
}
