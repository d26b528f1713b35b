// The first type query makes the compiler check the program a second time. Most queries ask whether a value
// is a promise or an envelope, and for most programs the syntax shows that none can be.
import { type CallExpression, type FunctionLikeDeclaration, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Surface } from "../../platform/declarations/sample.js";
import type { Outline } from "./outline.js";
import { ancestorOf, isAsync, isFunction, memberOf, rootName } from "./syntax.js";

export const COMBINATORS = /^Promise\.(?:all|allSettled|race|any)$/;
const PROMISE_MAKERS = ["Promise", "fromAsync"];

export function mayHoldEnvelope(outline: Outline, { declarations }: Surface): boolean {
  return outline.source.includes("details") || declarations.includes("details");
}

/** Returns false if everything that makes promises is only called, with each promise awaited at once. */
export function mayHoldPromise(outline: Outline, surface: Surface): boolean {
  // The methods of a response make promises too.
  if (surface.usesFetch) return true;
  const isCombined = ({ parent }: Node): boolean =>
    is.isCallExpression(parent) && COMBINATORS.test(outline.globalPathOf(parent.expression) ?? "");
  const mapsIntoCombinator = ({ parent }: Node): boolean =>
    is.isCallExpression(parent) &&
    (memberOf(parent.expression)?.name === "map" || outline.globalPathOf(parent.expression) === "Array.from") &&
    isCombined(parent);

  function isAwaited(promise: Node): boolean {
    const { parent } = promise;
    if (is.isAwaitExpression(parent)) return true;
    if (is.isArrayLiteralExpression(parent)) return isCombined(parent);
    if (/^(?:then|catch|finally)$/.test(memberOf(parent)?.name ?? ""))
      return is.isCallExpression(parent.parent) && parent.parent.expression === parent && isAwaited(parent.parent);
    const owner = (is.isReturnStatement(parent) || is.isArrowFunction(parent)) && ancestorOf(promise, isFunction);
    return !!owner && (isAsync(owner) || mapsIntoCombinator(owner));
  }

  const unawaited = new Map([...PROMISE_MAKERS, ...surface.roots].map((name) => [name, outline.mentions(name)]));
  // A name in quotes, as in `Array["fromAsync"]`, is not among the mentions.
  if (outline.all(SyntaxKind.ElementAccessExpression).some((node) => unawaited.has(memberOf(node)?.name ?? "")))
    return true;
  const functions = outline.all<FunctionLikeDeclaration>(
    SyntaxKind.ArrowFunction,
    SyntaxKind.FunctionDeclaration,
    SyntaxKind.FunctionExpression,
    SyntaxKind.MethodDeclaration,
  );
  for (const helper of functions.filter(isAsync)) {
    if (helper.asteriskToken) return true;
    // A named function expression can call itself.
    if (is.isFunctionExpression(helper) && helper.name && outline.mentions(helper.name.text) > 1) return true;
    if (mapsIntoCombinator(helper)) continue;
    const declaration = is.isFunctionDeclaration(helper) ? helper : helper.parent;
    const name = (is.isFunctionDeclaration(declaration) || is.isVariableDeclaration(declaration)) && declaration.name;
    if (!name || !is.isIdentifier(name)) return true;
    unawaited.set(name.text, outline.mentions(name.text) - 1);
  }
  for (const call of outline.all<CallExpression>(SyntaxKind.CallExpression, SyntaxKind.NewExpression)) {
    const root = rootName(call.expression) ?? "";
    const count = unawaited.get(root);
    if (!count || !isAwaited(call)) continue;
    const path = outline.globalPathOf(call.expression) ?? "";
    if (is.isIdentifier(call.expression) || COMBINATORS.test(path) || surface.isAction(path))
      unawaited.set(root, count - 1);
  }
  return [...unawaited.values()].some((count) => count > 0);
}
