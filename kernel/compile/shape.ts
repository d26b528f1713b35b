// Takes a program in the shapes that models send, and makes it the body of an async function.
import {
  type Block,
  type Expression,
  type FunctionDeclaration,
  type Node,
  type Statement,
  SyntaxKind,
} from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Edit } from "./edits.js";
import type { Outline } from "./outline.js";
import { isAssignment } from "./syntax.js";

export const WRAPPER_HEAD = "export async function __main() {";
export const WRAPPER_TAIL = "\n}";

/** A block that is meant as an object, rather than one that starts with a labelled loop. */
const OBJECT_OPENING = /^\{\s*(?:[\w$]+\s*(?:[,}]|:(?!\s*(?:for|while|do)\b))|\.\.\.|["'][^"'\n]*["']\s*:)/;

const blank = (text: string): string => text.replace(/[^\r\n]/g, " ");

/** Blanks what surrounds the code, so that every position stays as it was sent. */
export function withoutPackaging(code: string): string {
  const opening = /^\s*(`{3,}|~{3,})(?:[\w-]*[ \t]*(?=[\r\n]))?/.exec(code);
  let text = code;
  if (opening) {
    const body = code.slice(opening[0].length).trimEnd();
    const fence = opening[1] as string;
    text = blank(opening[0]) + (body.endsWith(fence) ? body.slice(0, -fence.length) : body);
  }
  return text.replace(/^\s*#!.*/, blank);
}

function removal(node: Node, end = node.end): Edit {
  const at = node.getStart();
  return { at, remove: end - at };
}

function isModuleExports(statement: Statement, outline: Outline): Expression | undefined {
  if (!is.isExpressionStatement(statement) || !is.isBinaryExpression(statement.expression)) return undefined;
  const { left, right } = statement.expression;
  return outline.globalPathOf(left) === "module.exports" ? right : undefined;
}

/** Edits for the shapes that do not parse or check as a function's body. The result must be checked again. */
export function moduleRepairs(body: Block, outline: Outline): Edit[] {
  const edits: Edit[] = [];
  let entry: string | undefined;
  for (const statement of body.statements) {
    const modifiers = statement.getModifiers() ?? [];
    const exports = modifiers.filter(
      ({ kind }) => kind === SyntaxKind.ExportKeyword || kind === SyntaxKind.DefaultKeyword,
    );
    const exported = is.isExportAssignment(statement) ? statement.expression : isModuleExports(statement, outline);
    const isTypeImport = is.isImportDeclaration(statement) && /^import\s+type\b/.test(statement.getText());
    if (isTypeImport || (is.isExportDeclaration(statement) && !statement.moduleSpecifier))
      edits.push(removal(statement));
    else if (exported || (is.isFunctionDeclaration(statement) && !statement.name?.text)) {
      const at = statement.getStart();
      edits.push({ at, remove: (exported?.pos ?? exports.at(-1)?.end ?? at) - at, insert: "const __entry = " });
      edits.push({ at: statement.end, insert: ";" });
      entry = "__entry";
    } else if (exports.length > 0) {
      edits.push(removal(statement, exports.at(-1)?.end));
      const name = exports.length === 2 && is.isFunctionDeclaration(statement) ? statement.name?.text : undefined;
      if (name && outline.mentions(name) === 1) entry = name;
    }
  }
  const last = body.statements.at(-1);
  if (entry) edits.push({ at: body.end - WRAPPER_TAIL.length, insert: `\n;return ${entry};` });
  else if (last && is.isBlock(last) && OBJECT_OPENING.test(last.getText())) {
    edits.push({ at: last.getStart(), insert: ";return " });
  }
  return edits;
}

/** A callback that does nothing but log: `console.error`, or `(e) => console.error(e)`. */
function onlyLogs(callback: Node): boolean {
  const isLogger = (node: Node): boolean => /^(?:print|console\.\w+)$/.test(node.getText());
  const isLogCall = (node: Node): boolean => is.isCallExpression(node) && isLogger(node.expression);
  if (!is.isArrowFunction(callback)) return isLogger(callback);
  if (!is.isBlock(callback.body)) return isLogCall(callback.body);
  const { statements } = callback.body;
  return (
    statements.length > 0 && statements.every((item) => is.isExpressionStatement(item) && isLogCall(item.expression))
  );
}

/** Logs are not shown, so `main().then(console.log).catch(console.error)` would hide both result and failure. */
function withoutLoggingTail(expression: Expression): Expression {
  if (is.isVoidExpression(expression) || is.isAwaitExpression(expression))
    return withoutLoggingTail(expression.expression);
  if (!is.isCallExpression(expression) || !is.isPropertyAccessExpression(expression.expression)) return expression;
  const { name, expression: receiver } = expression.expression;
  const logs = /^(?:then|catch)$/.test(name.text) && expression.arguments.every(onlyLogs);
  return logs ? withoutLoggingTail(receiver) : expression;
}

function topLevelFunctions(body: Block): { name: string; parameters: FunctionDeclaration["parameters"] }[] {
  return body.statements.flatMap((statement) => {
    if (is.isFunctionDeclaration(statement) && statement.name)
      return { name: statement.name.text, parameters: statement.parameters };
    if (!is.isVariableStatement(statement)) return [];
    return statement.declarationList.declarations.flatMap(({ name, initializer }) => {
      const isFunction = initializer && (is.isArrowFunction(initializer) || is.isFunctionExpression(initializer));
      return isFunction && is.isIdentifier(name) ? { name: name.text, parameters: initializer.parameters } : [];
    });
  });
}

/** What a program with no closing `return` means to give: an entry function that it never calls, or its last expression. */
export function implicitResult(
  body: Block,
  outline: Outline,
): { entry: string } | { statement: Node; value: Node } | undefined {
  const last = body.statements.findLast((statement) => !is.isEmptyStatement(statement));
  if (!last || is.isReturnStatement(last)) return undefined;
  const unused = topLevelFunctions(body).filter(
    ({ name, parameters }) =>
      outline.mentions(name) === 1 && parameters.every((parameter) => parameter.initializer || parameter.questionToken),
  );
  const onlyDeclares = !outline.mainActs && body.statements.every((statement) => !is.isExpressionStatement(statement));
  const main = outline.mainReturns ? undefined : unused.find(({ name }) => name === "main");
  const entry = main ?? (onlyDeclares && unused.length === 1 ? unused[0] : undefined);
  if (entry) return { entry: entry.name };
  if (!is.isExpressionStatement(last)) return undefined;
  const { expression } = last;
  return isAssignment(expression) || is.isPostfixUnaryExpression(expression)
    ? undefined
    : { statement: last, value: withoutLoggingTail(expression) };
}
