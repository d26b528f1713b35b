// What a program means to give when it has no closing `return`.
import { type Block, type Expression, type FunctionLikeDeclaration, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Outline } from "./outline.js";
import { identifiersIn, isAssignment, isFunction } from "./syntax.js";

/** Whether a callback does nothing but log and exit: `console.error`, or `(e) => console.error(e)`. */
function onlyLogs(callback: Node): boolean {
  const isLogger = (node: Node): boolean => /^(?:print|console\.\w+|process\.exit(?:Code)?)$/.test(node.getText());
  const isLogCall = (node: Node): boolean =>
    is.isCallExpression(node) ? isLogger(node.expression) : isAssignment(node) && isLogger(node.left);
  if (!isFunction(callback) || !callback.body) return isLogger(callback);
  if (!is.isBlock(callback.body)) return isLogCall(callback.body);
  const { statements } = callback.body;
  return (
    statements.length > 0 && statements.every((item) => is.isExpressionStatement(item) && isLogCall(item.expression))
  );
}

/** Logs are not shown, so `main().then(console.log).catch(console.error)` would hide both result and failure. */
export function withoutLoggingTail(expression: Expression): Expression {
  if (is.isVoidExpression(expression) || is.isAwaitExpression(expression))
    return withoutLoggingTail(expression.expression);
  if (!is.isCallExpression(expression) || !is.isPropertyAccessExpression(expression.expression)) return expression;
  const { name, expression: receiver } = expression.expression;
  const logs = /^(?:then|catch)$/.test(name.text) && expression.arguments.every(onlyLogs);
  return logs ? withoutLoggingTail(receiver) : expression;
}

function topLevelFunctions(body: Block): { name: string; declaration: FunctionLikeDeclaration }[] {
  return body.statements.flatMap((statement): { name: string; declaration: FunctionLikeDeclaration }[] => {
    if (is.isFunctionDeclaration(statement) && statement.name)
      return [{ name: statement.name.text, declaration: statement }];
    if (!is.isVariableStatement(statement)) return [];
    return statement.declarationList.declarations.flatMap(({ name, initializer }) =>
      initializer && isFunction(initializer) && is.isIdentifier(name)
        ? { name: name.text, declaration: initializer }
        : [],
    );
  });
}

/** Whether the program uses this top-level function, other than from inside itself, as a key, or in an export. */
export function isUsed(name: string, outline: Outline): boolean {
  if (outline.mentions(name) === 1) return false;
  const own = topLevelFunctions(outline.body).find((found) => found.name === name)?.declaration;
  return identifiersIn(outline.body).some((node) => {
    const parent = node.parent as Node & { name?: Node };
    const isLabel = parent.name === node && parent.kind !== SyntaxKind.ShorthandPropertyAssignment;
    const isExported = is.isExportAssignment(parent) || is.isExportSpecifier(parent);
    return node.text === name && !isLabel && !isExported && !(own && own.pos <= node.pos && node.end <= own.end);
  });
}

/** An entry function that the program never calls, or its last expression. */
export function implicitResult(
  body: Block,
  outline: Outline,
): { entry: string } | { statement: Node; value: Node } | undefined {
  const last = body.statements.findLast((statement) => !is.isEmptyStatement(statement));
  if (!last || is.isReturnStatement(last)) return undefined;
  const functions = topLevelFunctions(body);
  if (!outline.mainReturns && functions.some(({ name }) => name === "main") && !isUsed("main", outline))
    return { entry: "main" };
  const [entry, otherEntry] = functions.filter(
    ({ name, declaration: { parameters } }) =>
      outline.mentions(name) === 1 && parameters.every((parameter) => parameter.initializer || parameter.questionToken),
  );
  const onlyDeclares =
    !outline.mainAwaitsOrReturns && body.statements.every((statement) => !is.isExpressionStatement(statement));
  if (entry && !otherEntry && onlyDeclares) return { entry: entry.name };
  if (!is.isExpressionStatement(last)) return undefined;
  const { expression } = last;
  return isAssignment(expression) || is.isPostfixUnaryExpression(expression)
    ? undefined
    : { statement: last, value: withoutLoggingTail(expression) };
}
