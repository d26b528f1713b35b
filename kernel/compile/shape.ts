// Takes a program in the shapes that models send, and makes it the body of an async function.
import { type Block, type Expression, type Node, type Statement, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Edit } from "./edits.js";
import { isUsed, withoutLoggingTail } from "./implicit-result.js";
import type { Outline } from "./outline.js";

export const WRAPPER_HEAD = "export async function __main() {";
export const WRAPPER_TAIL = "\n}";

/** A block that is meant as an object, rather than one that starts with a labelled loop. */
const OBJECT_OPENING = /^\{\s*(?:[\w$]+\s*(?:[,}]|:(?!\s*(?:for|while|do)\b))|\.\.\.|["'][^"'\n]*["']\s*:)/;
/** The start of a Markdown code fence, with its language tag. */
const FENCE_OPENING = /^\s*(`{3,}|~{3,})(?:(?:[jt]sx?\b[^\r\n]*|\w+script\b[^\r\n]*|[\w-]*[ \t]*)(?=[\r\n]))?/;

const blank = (text: string): string => text.replace(/[^\r\n]/g, " ");

/** Blanks out a code fence or a shebang, so that every position stays as it was sent. */
export function withoutPackaging(code: string): string {
  const opening = FENCE_OPENING.exec(code);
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

function moduleExportsValue(statement: Statement, outline: Outline): Expression | undefined {
  if (!is.isExpressionStatement(statement) || !is.isBinaryExpression(statement.expression)) return undefined;
  const { left, right } = statement.expression;
  return outline.globalPathOf(left) === "module.exports" ? right : undefined;
}

function importsOnlyTypes(statement: Statement): boolean {
  if (!is.isImportDeclaration(statement)) return false;
  const { name, namedBindings } = statement.importClause ?? {};
  const listsTypes =
    !name &&
    !!namedBindings &&
    is.isNamedImports(namedBindings) &&
    namedBindings.elements.every((item) => item.isTypeOnly);
  return listsTypes || /^import\s+type\b/.test(statement.getText());
}

/** The name in `export default main` or `export { main as default }`. */
function defaultExportName(statement: Statement): Node | undefined {
  if (is.isExportAssignment(statement)) return is.isIdentifier(statement.expression) ? statement.expression : undefined;
  const list = is.isExportDeclaration(statement) && !statement.moduleSpecifier ? statement.exportClause : undefined;
  return list && is.isNamedExports(list)
    ? list.elements.find(({ name }) => name.text === "default")?.propertyName
    : undefined;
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
    const exported = is.isExportAssignment(statement) ? statement.expression : moduleExportsValue(statement, outline);
    const named = defaultExportName(statement);
    if (importsOnlyTypes(statement) || named || (is.isExportDeclaration(statement) && !statement.moduleSpecifier)) {
      edits.push(removal(statement));
      if (named && !(outline.functionOf(named) && isUsed(named.getText(), outline))) entry = named.getText();
    } else if (exported || (is.isFunctionDeclaration(statement) && !statement.name?.text)) {
      const at = statement.getStart();
      edits.push({ at, remove: (exported?.pos ?? exports.at(-1)?.end ?? at) - at, insert: "const __entry = " });
      edits.push({ at: statement.end, insert: ";" });
      entry = "__entry";
    } else if (exports.length > 0) {
      edits.push(removal(statement, exports.at(-1)?.end));
      const name = exports.length === 2 && is.isFunctionDeclaration(statement) ? statement.name?.text : undefined;
      if (name && !isUsed(name, outline)) entry = name;
    }
  }
  const last = body.statements.at(-1);
  if (entry) edits.push({ at: body.end - WRAPPER_TAIL.length, insert: `\n;return ${entry};` });
  else if (last && is.isBlock(last) && OBJECT_OPENING.test(last.getText())) {
    edits.push({ at: last.getStart(), insert: ";return " });
  } else if (last && is.isExpressionStatement(last) && outline.mentions("process") > 0) {
    // `main().catch(() => process.exit(1))` would be refused for the part that is never run.
    const { end } = withoutLoggingTail(last.expression);
    if (end < last.expression.end) edits.push({ at: end, remove: last.expression.end - end });
  }
  return edits;
}
