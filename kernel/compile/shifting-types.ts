// JavaScript lets a variable hold text and then its parsed form; TypeScript goes on believing the first type.
import { type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Review } from "./review.js";
import { ancestorOf, isFunction, memberOf, namesIn, nodeAt, rootName } from "./syntax.js";

const MISMATCH_CODES = new Set([2322, 2345, 2769]);
const MAX_ROUNDS = 8;

type Bound = Node & { name: Node; initializer?: Node; type?: Node };

/** The names of variables and properties whose static type may not be their type when the program runs. */
export async function shiftingNames(review: Review): Promise<Set<string>> {
  const { outline, analysis } = review;
  const shifting = new Set<string>();
  const add = (...names: (string | undefined)[]): void => {
    for (const name of names) if (name !== undefined) shifting.add(name);
  };

  await Promise.all(
    outline.assignments.map(async ({ left, right }) => {
      if (is.isArrayLiteralExpression(left) || is.isObjectLiteralExpression(left)) return add(...namesIn(left));
      const [before, after] = await Promise.all([review.typeOf(left), review.typeOf(right)]);
      if (before === after) return;
      const [oldKind, newKind] = await Promise.all([review.kindOfType(before), review.kindOfType(after)]);
      const isSubtyped = oldKind === "object" || oldKind === "array";
      if (oldKind !== "any" && (oldKind !== newKind || isSubtyped)) add(memberOf(left)?.name ?? rootName(left));
    }),
  );

  // A call that the compiler cannot make fit may put another type into its receiver, or give one.
  for (const diagnostic of (await analysis.semantic).filter(({ code }) => MISMATCH_CODES.has(code)).slice(0, 200)) {
    const call = ancestorOf(nodeAt(outline.body, diagnostic), is.isCallExpression);
    const method = call && is.isCallExpression(call) ? memberOf(call.expression) : undefined;
    if (!call || !method) continue;
    if (/^(?:push|unshift|splice|set|add|fill)$/.test(method.name)) add(rootName(method.receiver));
    const declaration = ancestorOf(call, is.isVariableDeclaration) as Bound | undefined;
    if (declaration && /^(?:reduce|reduceRight|concat|flatMap)$/.test(method.name)) add(...namesIn(declaration.name));
  }

  const bindings = outline.all<Bound>(SyntaxKind.VariableDeclaration, SyntaxKind.Parameter).filter(({ type }) => !type);
  // A default value says nothing of what callers pass.
  for (const binding of bindings)
    if (is.isParameterDeclaration(binding) && binding.initializer) add(...namesIn(binding.name));
  if (shifting.size === 0) return shifting;

  const flows = bindings.map((binding) => ({ from: sourceNames(binding), to: namesIn(binding.name) }));
  for (let round = 0, size = 0; size < shifting.size && round < MAX_ROUNDS; round++) {
    size = shifting.size;
    for (const { from, to } of flows) if (from.some((name) => shifting.has(name))) add(...to);
  }
  return shifting;
}

/** The names that a binding takes its type from. A host call's result has its own type, whatever went in. */
function sourceNames(binding: Bound): string[] {
  const { initializer, parent } = binding;
  if (initializer)
    return isFunction(initializer) || /^\s*await pi\./.test(initializer.getFullText()) ? [] : namesIn(initializer);
  if (is.isForOfStatement(parent.parent)) return namesIn(parent.parent.expression);
  return is.isCallExpression(parent.parent) ? namesIn(parent.parent.expression) : [];
}
