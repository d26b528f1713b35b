// JavaScript reads "\d" as "d" without a warning, which changes a pattern, a command or the text of a file.
import { type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import { each, STEP_ITEMS, type Steps } from "../../platform/scheduler/steps.js";
import { startInSlices } from "../../platform/scheduler/time-slices.js";
import { listNames } from "../../platform/values/nearest-name.js";
import { MAX_PROBLEMS } from "../language.js";
import { toKeepBackslashes } from "./advice.js";
import type { Outline } from "./outline.js";
import type { Finding, Review } from "./review.js";
import { excerpt, isBinary } from "./syntax.js";

const ESCAPE = /\\./gsu;
/** Real escapes, line continuations, and characters that are escaped only because they delimit something. */
const HARMLESS = /^\\[\\fnrtvxu\d\r\n\u2028\u2029"'`/]/;
const TEMPLATE_DELIMITER = /^\\[${}]/;
/** A `${…}` that is escaped in quotes too, where it needs no escape. */
const ESCAPED_SUBSTITUTION = /(?<=\$)\\\{|\\\$(?=\\?\{)/y;
const WORD_BETWEEN_BOUNDARIES = /(?<![\w\\])\\b(?:[\w(]|\$\{)[^\s]{0,200}?[\w)}]\\b(?!\w)/;
const TAKES_PATTERN = /^(?:RegExp|pi\.grep)$/;

interface Escape {
  text: string;
  offset: number;
}

/** The parts of a literal that are text, without a template's substitutions. */
function partsOf(literal: Node): Node[] {
  return is.isTemplateExpression(literal)
    ? [literal.head, ...literal.templateSpans.map((span) => span.literal)]
    : [literal];
}

/** `\b` is a valid escape, for a backspace. In a pattern, or around a word, it is meant as a word boundary. */
function meansWordBoundary(literal: Node, outline: Outline): boolean {
  let argument = literal;
  while (isBinary(argument.parent, SyntaxKind.PlusToken)) argument = argument.parent;
  const { parent } = argument;
  const isCall = is.isCallExpression(parent) || is.isNewExpression(parent);
  const isPattern = isCall && TAKES_PATTERN.test(outline.globalPathOf(parent.expression) ?? "");
  const text = literal.getText();
  return isPattern ? !/\[[^[\]]{0,200}\\b/.test(text) : WORD_BETWEEN_BOUNDARIES.test(text);
}

function* lostIn(literal: Node, outline: Outline): Steps<Escape[]> {
  const { source } = outline;
  const lost = new Map<string, Escape>();
  let isBoundary: boolean | undefined;
  function isLost({ text, offset }: Escape): boolean {
    if (HARMLESS.test(text)) return false;
    if (text === "\\b") {
      isBoundary ??= meansWordBoundary(literal, outline);
      return isBoundary;
    }
    if (!is.isStringLiteral(literal)) return !TEMPLATE_DELIMITER.test(text);
    ESCAPED_SUBSTITUTION.lastIndex = offset;
    return !ESCAPED_SUBSTITUTION.test(source);
  }
  for (const part of partsOf(literal)) {
    const start = part.getStart();
    yield* each(source.slice(start, part.end).matchAll(ESCAPE), ({ 0: text, index }) => {
      const found = { text, offset: start + index };
      if (!lost.has(text) && isLost(found)) lost.set(text, found);
    });
  }
  return [...lost.values()];
}

function* lostEscapes(outline: Outline): Steps<Finding[]> {
  const findings: Finding[] = [];
  const literals = outline.all(
    SyntaxKind.StringLiteral,
    SyntaxKind.NoSubstitutionTemplateLiteral,
    SyntaxKind.TemplateExpression,
  );
  for (const [index, literal] of literals.entries()) {
    if (index % STEP_ITEMS === STEP_ITEMS - 1) yield;
    if (!outline.source.slice(literal.pos, literal.end).includes("\\")) continue;
    if (is.isTaggedTemplateExpression(literal.parent) || is.isLiteralTypeNode(literal.parent)) continue;
    const lost = yield* lostIn(literal, outline);
    if (!lost[0]) continue;
    const escapes = lost.map(({ text }) => text);
    const backspace = escapes.includes("\\b") ? " \\b is a backspace." : "";
    const message = `${excerpt(literal)} loses the backslash of ${listNames(escapes)}.${backspace} ${toKeepBackslashes(escapes)}`;
    findings.push({ offset: lost[0].offset, message });
    if (findings.length === MAX_PROBLEMS) break;
  }
  return findings;
}

export function findLostEscapes({ outline }: Review): Finding[] | Promise<Finding[]> {
  return outline.source.includes("\\") ? startInSlices(lostEscapes(outline)) : [];
}
