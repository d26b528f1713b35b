// Routes async functions, `await`, `throw` and `new Promise` through the guest's hooks, which is how it learns of
// unhandled failures, of the losers of a race, and of where a program is stuck. An error passes
// through them when it is caught, and on the way to its `stack`.
import {
  type Block,
  type CatchClause,
  type FunctionLikeDeclaration,
  type Node,
  NodeFlags,
  SyntaxKind,
} from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Surface } from "../../platform/declarations/sample.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import type { Edit } from "./edits.js";
import { implicitResult } from "./implicit-result.js";
import type { Outline } from "./outline.js";
import { WRAPPER_HEAD, WRAPPER_TAIL } from "./shape.js";
import { shortNameParameters } from "./short-names.js";
import { ancestorOf, isFunction, isLong, memberOf, namesIn, someNode } from "./syntax.js";
import { unexaminedCalls } from "./unexamined-calls.js";

const OPEN_TASK = "__fabric.task(async (__task) => ";

/** `for await` and `yield*` await each step themselves, and are far quicker when nothing watches them. */
const GENERATOR_STEPS = /\bnext\s*[!?.]*\(|\bnext\.(?:bind|call|apply)\b|["'`]next["'`]|[."'`](?:return|throw)\b/;

/** The `error` in `error.stack`, where a call may stand in its place. A class's own `this.stack` is mostly a list. */
function ownerOfStack(node: Node): Node | undefined {
  const member = memberOf(node);
  if (member?.name !== "stack") return undefined;
  const { receiver } = member;
  const isConstructed = ancestorOf(
    node,
    (ancestor, child) => is.isNewExpression(ancestor) && child === ancestor.expression,
  );
  const isFixed =
    isConstructed ||
    [SyntaxKind.SuperKeyword, SyntaxKind.ThisKeyword].includes(receiver.kind) ||
    receiver.flags & NodeFlags.OptionalChain;
  return isFixed ? undefined : receiver;
}

function hasArrayPattern(name: Node): boolean {
  return !is.isIdentifier(name) && someNode(name, is.isArrayBindingPattern);
}

/** A failing default or pattern must reject the function's promise, so it has to be inside the task. */
function mayFailToBind({ parameters }: FunctionLikeDeclaration): boolean {
  return parameters.some(({ name, initializer }) => initializer || !is.isIdentifier(name));
}

/** Moving only the body into an inner function would separate a `var` from the parameter of the same name. */
function redeclaresParameter({ parameters, body }: FunctionLikeDeclaration): boolean {
  const names = parameters.flatMap(({ name }) => namesIn(name));
  return someNode(body as Node, (node) => {
    if (!is.isVariableDeclarationList(node) || node.flags & NodeFlags.BlockScoped) return false;
    return node.declarations.some(({ name }) => namesIn(name).some((declared) => names.includes(declared)));
  });
}

/** The edits that turn the checked source into an expression for a function that takes the hooks. */
export function* instrument(outline: Outline, surface: Surface): Steps<Edit[]> {
  const { body } = outline;
  const result = implicitResult(body, outline);
  const usesVar = outline.all(SyntaxKind.VariableDeclarationList).some(({ flags }) => !(flags & NodeFlags.BlockScoped));
  const head = `(__fabric${shortNameParameters(outline, surface)}) => ${OPEN_TASK}{`;
  const edits: Edit[] = [{ at: 0, remove: WRAPPER_HEAD.length, insert: head }];
  if (GENERATOR_STEPS.test(outline.source))
    edits.push({ at: WRAPPER_HEAD.length, insert: "__fabric.watchGenerators();" });
  const readsStack = !surface.native && outline.source.includes("stack");
  const isUnexamined = unexaminedCalls(outline, surface);
  /** Long blocks wait for later steps. No edit from outside a block falls inside it, so the order stays right. */
  const longBlocks: [Block, boolean][] = [];

  function wrap(node: Node, before: string, after: string, inTask: boolean, at = node.pos): void {
    edits.push({ at, insert: before });
    visit(node, inTask);
    edits.push({ at: node.end, insert: after });
  }

  function visitFunction(node: FunctionLikeDeclaration): void {
    const keyword = node.getModifiers()?.find(({ kind }) => kind === SyntaxKind.AsyncKeyword);
    const { body: inner } = node;
    if (!keyword || !inner || node.asteriskToken) return void node.forEachChild((child) => visit(child, false));
    // Without a keyword before it, a computed name would index the field on the line above.
    const opensMember = is.isClassLikeDeclaration(node.parent) && keyword.pos === node.pos;
    edits.push({ at: keyword.end - "async".length, remove: "async".length, insert: opensMember ? ";" : "" });
    const isArrow = is.isArrowFunction(node);
    const hasParentheses = node.parameters[0] && !(isArrow && node.parameters.end === node.equalsGreaterThanToken.pos);
    const movesParameters = hasParentheses && (mayFailToBind(node) || (usesVar && redeclaresParameter(node)));
    const call = movesParameters ? moveParameters(node) : undefined;
    node.forEachChild((child) => {
      if (child !== inner) visit(child, false);
      else if (!is.isBlock(inner)) wrap(inner, `${call ? "" : OPEN_TASK}__task.on((`, `))${call ?? ")"}`, true);
      else if (call) wrap(inner, isArrow ? "" : " => ", isArrow ? call : `${call} }`, true);
      else wrap(inner, `{ return ${OPEN_TASK}`, ") }", true);
    });
  }

  /** Makes the parameters and body an async arrow inside the task. Gives the text that calls that arrow. */
  function moveParameters(node: FunctionLikeDeclaration): string {
    const [first, second] = node.parameters;
    const typesThis = first?.name.getText() === "this";
    const real = [...node.parameters].slice(typesThis ? 1 : 0);
    const optional = real.findIndex(({ initializer, dotDotDotToken }) => initializer || dotDotDotToken);
    // The outer function has as many required parameters as before, so that it keeps its `length`.
    const names = real.slice(0, optional < 0 ? undefined : optional).map((_, index) => `__argument${index}`);
    const list = `(${[...names, "...__arguments"].join(", ")})`;
    const opening = is.isArrowFunction(node) ? "=>" : "{ return";
    edits.push({ at: node.parameters.pos - 1, insert: `${list} ${opening} __fabric.task((__task) => (async ` });
    if (typesThis && second) edits.push({ at: node.parameters.pos, remove: second.pos - node.parameters.pos });
    return `)${list})`;
  }

  /** The last argument is evaluated just before the call, so a hook around it can tell the guest where the call is. */
  function lastArgumentOfHostCall(node: Node): Node | undefined {
    if (!is.isCallExpression(node) || !surface.isAction(outline.globalPathOf(node.expression) ?? "")) return undefined;
    const last = node.arguments.at(-1);
    return last && !is.isSpreadElement(last) ? last : undefined;
  }

  function hookAround(node: Node): string | undefined {
    if (is.isCallExpression(node)) return isUnexamined(node) ? "unexamined" : undefined;
    const makesPromise =
      is.isNewExpression(node) && is.isIdentifier(node.expression) && node.expression.text === "Promise";
    return makesPromise ? "track" : undefined;
  }

  /** A pattern reads the error before the block starts, so it is caught, reworded and thrown again first. */
  function hookCatch(clause: CatchClause): void {
    const name = clause.variableDeclaration?.name;
    if (!name) return;
    if (is.isIdentifier(name))
      edits.push({ at: clause.block.getStart() + 1, insert: `__fabric.caught(${name.text});` });
    else {
      edits.push({ at: clause.parent.getStart() + "try".length, insert: " { try " });
      edits.push({ at: clause.pos, insert: " catch (__error) { throw __fabric.caught(__error); } }" });
    }
  }

  function visit(node: Node, inTask: boolean): void {
    if (!surface.native && is.isCatchClause(node)) hookCatch(node);
    // QuickJS gives a pattern no position, and would blame whatever ran before it. This marker has one.
    if (!surface.native && is.isVariableDeclaration(node) && node.initializer && hasArrayPattern(node.name))
      edits.push({ at: node.getStart(), insert: " {} = __fabric, " });
    if (isFunction(node)) visitFunction(node);
    else if (is.isBlock(node) && isLong(node)) longBlocks.push([node, inTask]);
    else if (result && "statement" in result && node === result.statement) {
      edits.push({ at: node.pos, remove: result.value.pos - node.pos });
      wrap(result.value, "\n;return __task.on((", `), ${node.end - 1})`, true);
      edits.push({ at: result.value.end, remove: node.end - result.value.end });
    } else if (inTask && (is.isAwaitExpression(node) || is.isReturnStatement(node)) && node.expression) {
      wrap(node.expression, " __task.on((", `), ${node.getStart()})`, true);
    } else if (is.isThrowStatement(node)) wrap(node.expression, " __fabric.thrown((", `), ${node.getStart()})`, inTask);
    else {
      const hook = hookAround(node);
      if (hook) edits.push({ at: node.getStart(), insert: `__fabric.${hook}(` });
      const marked = lastArgumentOfHostCall(node);
      const owner = readsStack && ownerOfStack(node);
      node.forEachChild((child) => {
        if (child === marked) wrap(child, " __fabric.calling((", `), ${node.getStart()})`, inTask);
        else if (child === owner) wrap(child, " __fabric.withHeading(", ")", inTask, child.getStart());
        else visit(child, inTask);
      });
      if (hook) edits.push({ at: node.end, insert: ")" });
    }
  }

  visit(body, true);
  for (const [{ statements }, inTask] of longBlocks) {
    for (const statement of statements) yield visit(statement, inTask);
  }
  if (result && "entry" in result)
    edits.push({ at: body.end - WRAPPER_TAIL.length, insert: `\n;return ${result.entry}` });
  edits.push({ at: body.end, insert: ")" });
  return edits;
}
