import { type Node, NodeFlags, SyntaxKind } from "typescript/ast";
import type { Diagnostic } from "typescript/async";
import { NO_MODULES, NOT_PYTHON, SHELL_IN_TEMPLATE, toKeepBackslashes } from "./advice.js";
import type { Outline } from "./outline.js";
import { type Finding, findingAt } from "./review.js";
import { WRAPPER_HEAD } from "./shape.js";

const MAX_SYNTAX_FINDINGS = 3;
const MAX_LOOKBACK = 200;
const STATEMENT_EXPECTED = 1128;
const UNTERMINATED = [1002, 1160];
/** The compiler takes `\1` for an octal escape and suggests `\x01`, which would lose the backslash. */
const BACK_REFERENCE = /^\\[1-9]$/;
const LAST_MATCH = /^RegExp\.(?:\$.|input|last(?:Match|Paren)|(?:left|right)Context)$/;
const PYTHON = /^[ \t]{0,80}(?:def \w+\(.{0,200}\):|from [\w.]+ import |(?:for|if|while|with) [^({].{0,200}:[ \t]*$)/m;

function adviceFor({ code, pos }: Diagnostic, source: string): string {
  const line = source.slice(Math.max(source.lastIndexOf("\n", pos - 1) + 1, pos - MAX_LOOKBACK), pos + 1);
  if (PYTHON.test(source.slice(WRAPPER_HEAD.length))) return NOT_PYTHON;
  if (/\$\{[^}]*$/.test(line.slice(0, -1))) return SHELL_IN_TEMPLATE;
  if (line.endsWith("#")) return "Comments start with //.";
  if (/\bf["']$/.test(line)) return `${NOT_PYTHON} Use a template in backticks.`;
  if (UNTERMINATED.includes(code) || /["'`][\w$/.-]$/.test(line)) {
    return "Check the quotes: text with quotes or line breaks is best passed in `payloads` and read as π.key.";
  }
  return "";
}

/** One mistake sets off a cascade of syntax errors, so only those well apart are kept. */
export function syntaxFindings(diagnostics: readonly Diagnostic[], source: string, codeEnd: number): Finding[] {
  const findings: Finding[] = [];
  let lastLine = -2;
  for (const diagnostic of diagnostics) {
    const line = diagnostic.startPosition?.line ?? 0;
    const follows = line <= lastLine + 1 || diagnostic.pos >= codeEnd || diagnostic.code === STATEMENT_EXPECTED;
    lastLine = line;
    if (findings.length > 0 && follows) continue;
    const flagged = source.slice(diagnostic.pos, diagnostic.end);
    if (BACK_REFERENCE.test(flagged)) {
      const message = `Syntax error: ${flagged} is no valid escape. ${toKeepBackslashes([flagged])}`;
      findings.push({ offset: diagnostic.pos, message });
      break;
    }
    const advice = adviceFor(diagnostic, source);
    findings.push({ offset: diagnostic.pos, message: `Syntax error: ${diagnostic.text} ${advice}`.trim() });
    if (advice !== "" || findings.length === MAX_SYNTAX_FINDINGS) break;
  }
  return findings;
}

/** QuickJS gives `undefined` for `RegExp.$1` and its like. */
function lastMatchesIn(outline: Outline): Node[] {
  if (outline.mentions("RegExp") === 0) return [];
  return outline
    .all(SyntaxKind.PropertyAccessExpression, SyntaxKind.ElementAccessExpression)
    .filter((node) => LAST_MATCH.test(outline.globalPathOf(node) ?? ""));
}

/** Syntax that parses and cannot run here. */
export function unsupportedSyntax(outline: Outline, native: boolean): Finding[] {
  const dynamicImports = outline.calls.filter(({ expression }) => expression.kind === SyntaxKind.ImportKeyword);
  const imports = outline.all(
    SyntaxKind.ImportDeclaration,
    SyntaxKind.ImportEqualsDeclaration,
    SyntaxKind.ExportDeclaration,
  );
  const metas = outline.all(SyntaxKind.MetaProperty).filter((node) => node.getText().startsWith("import"));
  const usings = outline.all(SyntaxKind.VariableDeclarationList).filter(({ flags }) => flags & NodeFlags.Using);
  const shellLengths = outline
    .all(SyntaxKind.PrivateIdentifier)
    .filter(({ parent }) => parent.kind === SyntaxKind.TemplateSpan);
  const refuse = (nodes: Node[], message: string): Finding[] => nodes.map((node) => findingAt(node, message));
  return [
    ...(native
      ? refuse([...imports, ...metas], 'A program is the body of a function. Load a module with `await import("…")`.')
      : refuse([...imports, ...dynamicImports, ...metas], NO_MODULES)),
    ...refuse(shellLengths, SHELL_IN_TEMPLATE),
    ...refuse(
      native ? [] : lastMatchesIn(outline),
      "RegExp does not keep the last match. Use the result of .match() or .exec(), as in match[1].",
    ),
    ...refuse(usings, "`using` is not supported. Use try…finally."),
    ...refuse(outline.all(SyntaxKind.Decorator), "Decorators are not supported. Call the function directly."),
  ];
}
