// Finds where a program tests for a property, and so allows for its absence.
import { type BinaryExpression, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Surface } from "../../platform/declarations/sample.js";
import type { Outline } from "./outline.js";
import { isBinary, isLogical, isNullish, memberOf, rootName, unparenthesized } from "./syntax.js";

const MAX_ALIAS_HOPS = 4;
const EQUALITY = [
  SyntaxKind.EqualsEqualsToken,
  SyntaxKind.EqualsEqualsEqualsToken,
  SyntaxKind.ExclamationEqualsToken,
  SyntaxKind.ExclamationEqualsEqualsToken,
];

type Operation = Node & { expression?: Node; condition?: Node; questionDotToken?: Node };

/** The expressions whose truth a statement, a `?:`, a `!` or a logical operator tests. */
export function conditionsIn(outline: Outline): Node[] {
  const tests = outline
    .all<Operation>(
      SyntaxKind.IfStatement,
      SyntaxKind.WhileStatement,
      SyntaxKind.DoStatement,
      SyntaxKind.ForStatement,
      SyntaxKind.ConditionalExpression,
    )
    .flatMap((node) => node.condition ?? node.expression ?? []);
  for (const node of outline.all(SyntaxKind.PrefixUnaryExpression)) {
    if (is.isPrefixUnaryExpression(node) && node.operator === SyntaxKind.ExclamationToken) tests.push(node.operand);
  }
  for (const node of outline.all(SyntaxKind.BinaryExpression)) if (isLogical(node)) tests.push(node.left);
  return tests;
}

/** The `c` in `a && (b || c)`. */
export function lastOperand(node: Node): Node {
  const inner = unparenthesized(node);
  return isLogical(inner) ? lastOperand(inner.right) : inner;
}

export class FeatureTests {
  /** `variable.name` for each property that is tested. */
  readonly #tested = new Set<string>();
  /** The names in such tests on a built-in, and in tests with `typeof`. Either may guard a use on any value. */
  readonly onBuiltIns = new Set<string>();
  readonly withTypeOf = new Set<string>();

  constructor(
    private readonly outline: Outline,
    private readonly surface: Surface,
  ) {
    for (const test of conditionsIn(outline)) this.#note(lastOperand(test));
    for (const node of outline.all<Operation>(SyntaxKind.TypeOfExpression)) this.#note(node.expression, true);
    for (const node of outline.all<Operation>(SyntaxKind.PropertyAccessExpression, SyntaxKind.CallExpression))
      if (node.questionDotToken) this.#note(node.expression);
    for (const node of outline.all<BinaryExpression>(SyntaxKind.BinaryExpression)) {
      if (!isBinary(node, ...EQUALITY)) continue;
      const sides = [node.left, node.right];
      const testsAbsence = sides.some(isNullish);
      for (const side of sides) if (testsAbsence || this.#isOnPrototype(side)) this.#note(side);
    }
  }

  isTestedOn(receiver: Node, name: string): boolean {
    return this.#tested.has(`${rootName(receiver)}.${name}`);
  }

  #note(test: Node | undefined, byTypeOf = false): void {
    const access = test && this.#unaliased(test);
    const member = access && memberOf(access);
    if (!member) return;
    this.#tested.add(`${rootName(member.receiver)}.${member.name}`);
    if (this.#isOnBuiltIn(access)) this.onBuiltIns.add(member.name);
    if (byTypeOf && access === test) this.withTypeOf.add(member.name);
  }

  /** The first value of the variable that this node names, or else the node. */
  #unaliased(node: Node): Node {
    const inner = unparenthesized(node);
    const declaration = this.outline.declarationOf(inner);
    const isAlias = declaration && is.isVariableDeclaration(declaration) && is.isIdentifier(declaration.name);
    return isAlias && declaration.initializer ? unparenthesized(declaration.initializer) : inner;
  }

  #isOnPrototype(node: Node): boolean {
    const member = memberOf(node);
    return !!member && memberOf(this.#unaliased(member.receiver))?.name === "prototype";
  }

  /** Whether the node reads a property of a global other than a provider or `π`, as `Symbol.metadata` does. */
  #isOnBuiltIn(node: Node, hops = 0): boolean {
    const member = memberOf(node);
    if (!member || hops > MAX_ALIAS_HOPS) return false;
    const owner = this.#unaliased(member.receiver);
    if (!is.isIdentifier(owner)) return this.#isOnBuiltIn(owner, hops + 1);
    return !this.outline.declarationOf(owner) && owner.text !== "π" && !this.surface.roots.includes(owner.text);
  }
}
