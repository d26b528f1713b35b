// Compiles a program to JavaScript: repairs its shape, checks it, instruments it and strips its types.
import { setImmediate } from "node:timers/promises";
import type { Block, FunctionDeclaration } from "typescript/ast";
import { declarePayloads } from "../../platform/declarations/declarations.js";
import { inSlices, startInSlices, yieldInOrder, yieldToIo } from "../../platform/scheduler/time-slices.js";
import { MAX_PROBLEMS, type Position, type Problem } from "../language.js";
import { type GuestFailure, PROGRAM_FILE } from "../protocol.js";
import type { Analyser, Parsed } from "./compiler-session.js";
import type { CompileRequest, CompileResult } from "./contract.js";
import { EditedText, positionAt } from "./edits.js";
import { findNamespacesAsValues } from "./free-names.js";
import { findCallFaults } from "./host-calls.js";
import { instrument } from "./instrument.js";
import { unlessFailing } from "./internal-errors.js";
import { findLateAssignmentFaults } from "./late-assignments.js";
import { findListMistakes } from "./list-mistakes.js";
import { hasLongLine, lineBreaks } from "./long-lines.js";
import { findLostEscapes } from "./lost-escapes.js";
import { findMisuses } from "./misuse.js";
import { Outline } from "./outline.js";
import { applyPolicy } from "./policy.js";
import { type Finding, Review } from "./review.js";
import { moduleRepairs, WRAPPER_HEAD, WRAPPER_TAIL, withoutPackaging } from "./shape.js";
import { findHelperFaults } from "./short-names.js";
import { offsetBeforeStripping, stripTypes, surrogateEscapes } from "./strip-types.js";
import { isLong } from "./syntax.js";
import { syntaxFindings, unsupportedSyntax } from "./syntax-faults.js";
import { findTextsAsLists } from "./text-as-list.js";

const RULES = [
  findHelperFaults,
  findNamespacesAsValues,
  findCallFaults,
  findMisuses,
  findListMistakes,
  findTextsAsLists,
  findLateAssignmentFaults,
  findLostEscapes,
];
const UNCLOSED_COMMENT = 1010;
const PROGRAM_FRAME = new RegExp(`${PROGRAM_FILE}:(\\d+):(\\d+)`);

async function outlineOf({ file }: Parsed): Promise<Outline> {
  // Decoding a large tree has just blocked the thread, so the event loop gets a turn first.
  if (isLong(file)) await yieldToIo();
  return startInSlices(Outline.of((file.statements[0] as FunctionDeclaration).body as Block));
}

export async function compile(
  { code, payloadKeys, surface, onTranslated }: CompileRequest,
  { parse, analyse }: Analyser,
): Promise<CompileResult> {
  const declarations = `${surface.declarations}\n${declarePayloads(payloadKeys)}`;
  const given = WRAPPER_HEAD + withoutPackaging(code) + WRAPPER_TAIL;
  const withBreaks = new EditedText(
    given,
    hasLongLine(given) ? await inSlices(lineBreaks(await parse(given), given)) : [],
  );
  const wrapped = withBreaks.text;
  let parsed = await analyse(wrapped, declarations);
  let outline = await outlineOf(parsed);
  const repaired = new EditedText(wrapped, moduleRepairs(outline.body, outline));
  const source = repaired.text;
  if (source !== wrapped) {
    parsed = await analyse(source, declarations);
    outline = await outlineOf(parsed);
  }

  const positionOf = (offset: number): Position =>
    positionAt(code, withBreaks.sourceOffset(repaired.sourceOffset(offset)) - WRAPPER_HEAD.length);
  const problemsOf = (findings: Finding[]): Problem[] =>
    distinct(findings)
      .slice(0, MAX_PROBLEMS)
      .map(({ offset, message }) => ({ ...positionOf(offset), message }));

  // Each pass over a large source takes a while, so the host's other work gets a turn between them.
  const inTurn = <T>(pass: () => T | Promise<T>): T | Promise<T> =>
    isLong(outline.body) ? yieldInOrder().then(pass) : pass();
  const analysis = await parsed.analysis;
  const review = await inTurn(() => new Review(analysis, outline, surface, payloadKeys));
  // The rules ask the compiler for types while it is still working out the diagnostics.
  const fromTree = Promise.all(RULES.map((find) => inTurn(() => unlessFailing(() => find(review)))));
  // Most programs pass, so translation also runs while the compiler works, once the rules' queries are sent.
  const translated = setImmediate().then(async () => {
    const edits = await inTurn(() => startInSlices(instrument(outline, surface)));
    const instrumented = await inTurn(() => new EditedText(source, [...edits, ...surrogateEscapes(source)]));
    const stripped = await inTurn(() => stripTypes(instrumented.text));
    if (stripped.findings.length === 0) onTranslated?.(stripped.js);
    return { instrumented, stripped };
  });
  for (const early of [fromTree, translated]) early.catch(() => {});

  const closedEarly = outline.body.end < source.length;
  const syntactic = (await analysis.syntactic).filter(
    ({ pos, code }) => !closedEarly || pos < outline.body.end || code === UNCLOSED_COMMENT,
  );
  const syntax = syntaxFindings(syntactic, source, source.length - WRAPPER_TAIL.length);
  if (closedEarly && syntax.length === 0)
    syntax.push({ offset: outline.body.end - 1, message: "Syntax error: this `}` closes nothing." });
  if (syntax.length > 0) return { code: "syntax_error", problems: problemsOf(syntax) };

  const fromDiagnostics = await unlessFailing(async () => applyPolicy(await analysis.semantic, review));
  const findings = [...unsupportedSyntax(outline, surface.native), ...fromDiagnostics, ...(await fromTree).flat()];
  if (findings.length > 0) return { code: "check_failed", problems: problemsOf(findings) };

  const { instrumented, stripped } = await translated;
  if (stripped.findings.length > 0) {
    const inSource = stripped.findings.map((found) => ({ ...found, offset: instrumented.sourceOffset(found.offset) }));
    return { code: "syntax_error", problems: problemsOf(inSource) };
  }

  function locate({ stack, offset }: GuestFailure): Position | undefined {
    const frame = PROGRAM_FRAME.exec(stack ?? "");
    const thrownAt =
      frame && offsetBeforeStripping(instrumented.text, { line: Number(frame[1]), column: Number(frame[2]) });
    const found = typeof thrownAt === "number" ? instrumented.sourceOffset(thrownAt) : offset;
    return found === undefined ? undefined : positionOf(found);
  }
  return { program: { js: stripped.js, locate, readsProperty: (name) => outline.readsProperty(name) } };
}

/** Sorts findings into source order, and keeps each offset and each message once. */
function distinct(findings: Finding[]): Finding[] {
  const seen = new Set<string | number>();
  return findings
    .toSorted((a, b) => a.offset - b.offset)
    .filter(({ offset, message }) => !seen.has(offset) && !seen.has(message) && seen.add(offset).add(message));
}
