// Small questions about the syntax tree.
import {
  type BinaryExpression,
  type FunctionLikeDeclaration,
  type Identifier,
  type Node,
  SyntaxKind,
} from "typescript/ast";
import * as is from "typescript/ast/is";

/** A pass over the tree of this much source takes about a millisecond. */
const STEP_CHARS = 4000;

export function isLong({ pos, end }: Node): boolean {
  return end - pos > STEP_CHARS;
}

export function childrenOf(node: Node): Node[] {
  const children: Node[] = [];
  node.forEachChild((child) => void children.push(child));
  return children;
}

export function unparenthesized(node: Node): Node {
  while (is.isParenthesizedExpression(node) || is.isNonNullExpression(node) || is.isSatisfiesExpression(node)) {
    node = node.expression;
  }
  return node;
}

export function isFunction(node: Node): node is FunctionLikeDeclaration {
  return is.isFunctionLikeDeclaration(node);
}

export function isAsync(node: Node): boolean {
  return node.getModifiers()?.some(({ kind }) => kind === SyntaxKind.AsyncKeyword) ?? false;
}

export function literalText(node: Node | undefined): string | undefined {
  return node && (is.isStringLiteral(node) || is.isNoSubstitutionTemplateLiteral(node)) ? node.text : undefined;
}

export function isNullish(node: Node): boolean {
  return node.kind === SyntaxKind.NullKeyword || (is.isIdentifier(node) && node.text === "undefined");
}

/** The expression that gives an object literal's member its value: the `b` of `a: b`, or the `a` of `{ a }`. */
export function valueOfMember(member: Node): Node | undefined {
  if (is.isPropertyAssignment(member)) return member.initializer;
  return is.isShorthandPropertyAssignment(member) ? member.name : undefined;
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

export function isInType(node: Node): boolean {
  return !!ancestorOf(node, (ancestor) => {
    if (is.isHeritageClause(ancestor))
      return ancestor.token === SyntaxKind.ImplementsKeyword || is.isInterfaceDeclaration(ancestor.parent);
    return is.isTypeNode(ancestor) && !is.isExpressionWithTypeArguments(ancestor);
  });
}

export function someNode(node: Node, matches: (node: Node) => boolean): boolean {
  return matches(node) || (node.forEachChild((child) => someNode(child, matches)) ?? false);
}

export function identifiersIn(node: Node): Identifier[] {
  const found: Identifier[] = [];
  const visit = (child: Node): void => {
    if (is.isIdentifier(child)) found.push(child);
    else child.forEachChild(visit);
  };
  visit(node);
  return found;
}

export function namesIn(node: Node): string[] {
  return identifiersIn(node).map(({ text }) => text);
}

/** The expressions that a function returns. */
export function resultsOf({ body }: FunctionLikeDeclaration): Node[] {
  if (!body || !is.isBlock(body)) return body ? [body] : [];
  const results: Node[] = [];
  const visit = (node: Node): void => {
    if (is.isReturnStatement(node)) results.push(node.expression ?? node);
    else if (!isFunction(node)) node.forEachChild(visit);
  };
  visit(body);
  return results;
}

export function isBinary(node: Node, ...operators: SyntaxKind[]): node is BinaryExpression {
  return is.isBinaryExpression(node) && operators.includes(node.operatorToken.kind);
}

export function isLogical(node: Node): node is BinaryExpression {
  return isBinary(node, SyntaxKind.AmpersandAmpersandToken, SyntaxKind.BarBarToken, SyntaxKind.QuestionQuestionToken);
}

export function isAssignment(node: Node): node is BinaryExpression {
  return is.isBinaryExpression(node) && is.isAssignmentOperator(node.operatorToken.kind);
}

/** The smallest node that covers a span. */
export function nodeAt(root: Node, span: { pos: number; end: number }): Node {
  const covers = (node: Node): Node | undefined => (node.pos <= span.pos && span.end <= node.end ? node : undefined);
  // A list may have tens of thousands of nodes, so it is bisected.
  const child = root.forEachChild(covers, (nodes) => {
    let [low, high] = [0, nodes.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((nodes[middle] as Node).end < span.end) low = middle + 1;
      else high = middle;
    }
    return nodes.length > 0 ? covers(nodes[low] as Node) : undefined;
  });
  return child ? nodeAt(child, span) : root;
}

/** A node's source, short enough for a message. */
export function excerpt(node: Node): string {
  const text = node.getText().replace(/\s+/g, " ");
  return `\`${text.length > 40 ? `${text.slice(0, 39).toWellFormed()}…` : text}\``;
}
