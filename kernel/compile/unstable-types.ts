// JavaScript lets a variable hold text and then its parsed form; TypeScript goes on believing the first type.
import {
  type BindingElement,
  type ElementAccessExpression,
  type FunctionDeclaration,
  type Node,
  SyntaxKind,
} from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Review } from "./review.js";
import { ancestorOf, identifiersIn, isFunction, memberOf, nodeAt, resultsOf } from "./syntax.js";

const MISMATCH_CODES = new Set([2322, 2345, 2769]);
const MAX_MISMATCHES = 200;
const MAX_COMPARED = 500;
const MAX_ROUNDS = 8;

type Bound = Node & { name: Node; initializer?: Node; type?: Node };
/** A variable's declaration, a property's name, a call or an element access. */
export type Source = Node | string;

/** What an expression takes its type from. A host call's result has its own type, whatever went in. */
export function sourcesOf(root: Node, review: Review): Source[] {
  const sources: Source[] = [];
  const visit = (node: Node): void => {
    if (is.isIdentifier(node)) {
      const isProperty = memberOf(node.parent)?.nameNode === node;
      sources.push((!isProperty && review.outline.declarationOf(node)) || node.text);
    } else if (!review.actionOf(node)) {
      if (is.isCallExpression(node) || is.isElementAccessExpression(node)) sources.push(node);
      node.forEachChild(visit);
    }
  };
  visit(root);
  return sources;
}

/** The variables, properties and calls whose static type may not be their type when the program runs. */
export async function unstableSources(review: Review): Promise<Set<Source>> {
  const { outline, analysis } = review;
  const unstable = new Set<Source>();
  const add = (node: Node): void => {
    for (const source of sourcesOf(node, review)) unstable.add(source);
  };
  const addTarget = (target: Node): void =>
    add(is.isElementAccessExpression(target) ? target.expression : (memberOf(target)?.nameNode ?? target));

  await Promise.all(
    outline.assignments.map(async ({ left, right }, index) => {
      const isPattern = is.isArrayLiteralExpression(left) || is.isObjectLiteralExpression(left);
      if (isPattern || index >= MAX_COMPARED) return addTarget(left);
      const [before, after] = await Promise.all([review.typeOf(left), review.typeOf(right)]);
      if (before === after) return;
      const [oldKind, newKind] = await Promise.all([review.kindOfType(before), review.kindOfType(after)]);
      const isSubtyped = oldKind === "object" || oldKind === "array";
      if (oldKind !== "any" && (oldKind !== newKind || isSubtyped)) addTarget(left);
    }),
  );
  for (const { initializer } of outline.all<Bound>(SyntaxKind.ForOfStatement, SyntaxKind.ForInStatement))
    if (initializer && !is.isVariableDeclarationList(initializer)) addTarget(initializer);

  // A call that the compiler cannot make fit may put another type into its receiver, or give one.
  const mismatches = (await analysis.semantic).filter(({ code }) => MISMATCH_CODES.has(code));
  for (const diagnostic of mismatches.slice(0, MAX_MISMATCHES)) {
    const call = ancestorOf(nodeAt(outline.body, diagnostic), is.isCallExpression);
    const method = call && is.isCallExpression(call) ? memberOf(call.expression) : undefined;
    if (!call || !method) continue;
    if (/^(?:push|unshift|splice|set|add|fill)$/.test(method.name)) addTarget(method.receiver);
    if (/^(?:reduce|reduceRight|concat|flatMap)$/.test(method.name)) unstable.add(call);
  }

  // The compiler gives `this[key]` the type of any member with a computed name, whatever the key is.
  if (outline.all(SyntaxKind.ComputedPropertyName).length > 0) {
    for (const access of outline.all<ElementAccessExpression>(SyntaxKind.ElementAccessExpression))
      if (access.expression.kind === SyntaxKind.ThisKeyword) unstable.add(access);
  }

  const bindings = outline.all<Bound>(SyntaxKind.VariableDeclaration, SyntaxKind.Parameter).filter(({ type }) => !type);
  // A hole, as in `[, b]`, is an element without a name.
  const elements = outline.all<BindingElement & Bound>(SyntaxKind.BindingElement).filter(({ name }) => name);
  // A default value says nothing of what callers pass, nor does a `var`'s first value of its second.
  for (const binding of [...bindings, ...elements]) {
    const isDefault = !is.isVariableDeclaration(binding) && binding.initializer;
    const isRedeclared = is.isIdentifier(binding.name) && outline.declarationOf(binding.name) !== binding;
    if (isDefault || isRedeclared) add(binding.name);
  }
  if (unstable.size === 0) return unstable;

  const functions = outline.all<FunctionDeclaration & Bound>(SyntaxKind.FunctionDeclaration).filter(({ name }) => name);
  const flows = [...bindings, ...functions].map((binding) => ({
    from: originsOf(binding).flatMap((origin) => sourcesOf(origin, review)),
    to: identifiersIn(binding.name),
  }));
  for (let round = 0, size = 0; size < unstable.size && round < MAX_ROUNDS; round++) {
    size = unstable.size;
    for (const { from, to } of flows) if (from.some((source) => unstable.has(source))) to.forEach(add);
  }
  return unstable;
}

/** The expressions that a binding takes its type from. */
function originsOf(binding: Bound): Node[] {
  const { initializer, parent } = binding;
  const value = initializer ?? binding;
  if (isFunction(value)) return resultsOf(value);
  if (initializer) return [initializer];
  const owner = parent.parent;
  return is.isForOfStatement(owner) || is.isCallExpression(owner) ? [owner.expression] : [];
}
