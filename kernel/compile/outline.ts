import {
  type BinaryExpression,
  type Block,
  type CallExpression,
  type FunctionLikeDeclaration,
  type Node,
  NodeFlags,
  SyntaxKind,
} from "typescript/ast";
import * as is from "typescript/ast/is";
import { FabricError } from "../../guest-types/errors.js";
import { LIMITS } from "../../guest-types/limits.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { OwnKeys } from "./own-keys.js";
import {
  ancestorOf,
  childrenOf,
  isAssignment,
  isFunction,
  isLong,
  keyOf,
  literalText,
  memberOf,
  namesIn,
  unparenthesized,
} from "./syntax.js";

const MAX_ALIAS_HOPS = 8;

function opensScope(node: Node): boolean {
  return (
    is.isBlock(node) ||
    is.isCaseBlock(node) ||
    is.isCatchClause(node) ||
    is.isIterationStatement(node, false) ||
    isFunction(node)
  );
}

/** Whether a member is in a pattern, or in a literal that may be the target of an assignment or a loop. */
function isDestructured({ parent }: Node): boolean {
  const isTarget = (node: Node): boolean =>
    node.parent !== undefined &&
    ((isAssignment(node.parent) && node.parent.left === node) ||
      (is.isForOfStatement(node.parent) && node.parent.initializer === node));
  return (
    is.isObjectBindingPattern(parent) ||
    (is.isObjectLiteralExpression(parent) && (isTarget(parent) || ancestorOf(parent, isTarget) !== undefined))
  );
}

/** What one walk over a program's body finds out. */
export class Outline {
  /** Every node but the identifiers, by kind, in source order. */
  readonly #byKind = new Map<SyntaxKind, Node[]>();
  readonly #mentions = new Map<string, number>();
  readonly #declarations = new Map<string, Node[]>();
  readonly #scopes = new Map<Node, Map<string, Node>>();
  assignments: BinaryExpression[] = [];
  /** Variables that are given another value after their declaration. */
  readonly reassigned = new Set<string>();
  /** Names that the program tests with `typeof`, so it allows for their absence. */
  readonly typeofNames = new Set<string>();
  #keys: OwnKeys | undefined;
  #properties: Set<string | undefined> | undefined;
  /** Whether the body itself, outside any function, has a `return`. */
  mainReturns = false;
  /** Whether the body itself has an `await` or a `return`. */
  mainAwaitsOrReturns = false;

  private constructor(readonly body: Block) {}

  static *of(body: Block): Steps<Outline> {
    const outline = new Outline(body);
    if (isLong(body)) yield* outline.#visitInSteps(body.statements, 1, true);
    else for (const statement of body.statements) outline.#visit(statement, 1, true);
    outline.#findAssignments();
    return outline;
  }

  #findAssignments(): void {
    this.assignments = this.all(SyntaxKind.BinaryExpression).filter(isAssignment);
    const loops = this.all<Node & { initializer: Node }>(SyntaxKind.ForOfStatement, SyntaxKind.ForInStatement);
    for (const target of [...this.assignments.map(({ left }) => left), ...loops.map((loop) => loop.initializer)]) {
      const setsVariables =
        is.isIdentifier(target) || is.isArrayLiteralExpression(target) || is.isObjectLiteralExpression(target);
      if (setsVariables) for (const name of namesIn(target)) this.reassigned.add(name);
    }
  }

  get keys(): OwnKeys {
    this.#keys ??= new OwnKeys(this);
    return this.#keys;
  }

  all<Found extends Node = Node>(...kinds: SyntaxKind[]): Found[] {
    return ([] as Node[]).concat(...kinds.map((kind) => this.#byKind.get(kind) ?? [])) as Found[];
  }

  get source(): string {
    return this.body.getSourceFile().text;
  }

  get calls(): CallExpression[] {
    return this.all(SyntaxKind.CallExpression);
  }

  get declaredNames(): string[] {
    return [...this.#declarations.keys()];
  }

  mentions(name: string): number {
    return this.#mentions.get(name) ?? 0;
  }

  /** Whether the name stands after a dot, is a key that may be destructured, or is a whole string. */
  readsProperty(name: string): boolean {
    if (!this.source.includes(name)) return false;
    this.#properties ??= new Set([
      ...this.all(SyntaxKind.PropertyAccessExpression).map((node) => memberOf(node)?.name),
      ...this.all(SyntaxKind.BindingElement, SyntaxKind.ShorthandPropertyAssignment, SyntaxKind.PropertyAssignment)
        .filter(isDestructured)
        .map(keyOf),
      ...this.all(SyntaxKind.StringLiteral, SyntaxKind.NoSubstitutionTemplateLiteral).map(literalText),
    ]);
    return this.#properties.has(name);
  }

  declarationsNamed(name: string): readonly Node[] {
    return this.#declarations.get(name) ?? [];
  }

  /** The program's own declaration that an identifier refers to. */
  declarationOf(node: Node): Node | undefined {
    if (!is.isIdentifier(node) || !this.#declarations.has(node.text)) return undefined;
    const scope = ancestorOf(node, (ancestor) => this.#scopes.get(ancestor)?.has(node.text) ?? false);
    return scope && this.#scopes.get(scope)?.get(node.text);
  }

  /** The expression that an untyped variable with only one value stands for, or else the node itself. */
  valueOf(node: Node): Node {
    const inner = unparenthesized(node);
    const declaration = this.declarationOf(inner);
    if (!declaration || !is.isVariableDeclaration(declaration) || declaration.type) return inner;
    const { flags } = declaration.parent;
    const isFixed =
      flags & NodeFlags.Const || (flags & NodeFlags.Let && !this.reassigned.has(declaration.name.getText()));
    return declaration.initializer && isFixed ? unparenthesized(declaration.initializer) : inner;
  }

  /** The program's own function that an expression is or names. */
  functionOf(node: Node): FunctionLikeDeclaration | undefined {
    return [this.declarationOf(node), this.valueOf(node)].find((found) => found !== undefined && isFunction(found));
  }

  /** The dotted path from a global that an expression names, such as `pi.read`, seen through plain aliases. */
  globalPathOf(node: Node, hops = 0): string | undefined {
    if (hops > MAX_ALIAS_HOPS) return undefined;
    const below = (receiver: Node | undefined, name: string | undefined): string | undefined => {
      const parent = receiver && name !== undefined && this.globalPathOf(receiver, hops + 1);
      return parent ? `${parent}.${name}` : undefined;
    };
    const value = this.valueOf(node);
    const member = memberOf(value);
    if (member) return below(member.receiver, member.name);
    if (!is.isIdentifier(value)) return undefined;
    const declaration = this.declarationOf(value);
    if (!declaration) return value.text;
    const owner =
      is.isBindingElement(declaration) && !declaration.dotDotDotToken ? declaration.parent.parent : undefined;
    return owner && is.isVariableDeclaration(owner) ? below(owner.initializer, keyOf(declaration)) : undefined;
  }

  *#visitInSteps(nodes: readonly Node[], depth: number, inMain: boolean): Steps {
    for (const node of nodes) {
      yield;
      if (!isLong(node)) this.#visit(node, depth, inMain);
      else {
        this.#note(node, depth, inMain);
        yield* this.#visitInSteps(childrenOf(node), depth + 1, inMain && !isFunction(node));
      }
    }
  }

  #visit(node: Node, depth: number, inMain: boolean): void {
    this.#note(node, depth, inMain);
    if (is.isIdentifier(node)) return;
    const childInMain = inMain && !isFunction(node);
    node.forEachChild((child) => this.#visit(child, depth + 1, childInMain));
  }

  #note(node: Node, depth: number, inMain: boolean): void {
    if (depth > LIMITS.syntaxDepth) {
      const message = `The code is nested too deep: the limit is ${LIMITS.syntaxDepth} levels.`;
      const hint = "Split long chains into several statements, and pass large data as `payloads`.";
      throw new FabricError("limit_exceeded", message, { hint });
    }
    const { kind } = node;
    if (is.isIdentifier(node)) {
      // TypeScript's client decodes a name on every read, so the name is cached on the node.
      const { text } = Object.defineProperty(node, "text", { value: node.text });
      this.#mentions.set(text, this.mentions(text) + 1);
      return;
    }
    append(this.#byKind, kind, node);
    if (is.isTypeOfExpression(node) && is.isIdentifier(node.expression)) this.typeofNames.add(node.expression.text);
    if (inMain && kind === SyntaxKind.ReturnStatement) this.mainReturns = true;
    if (inMain && (this.mainReturns || kind === SyntaxKind.AwaitExpression)) this.mainAwaitsOrReturns = true;
    if (DECLARATION_KINDS.has(kind) && !(node.flags & NodeFlags.Ambient)) {
      const { name } = node as Node & { name?: Node };
      if (name && is.isIdentifier(name)) this.#declare(name.text, node);
    }
  }

  #declare(name: string, declaration: Node): void {
    append(this.#declarations, name, declaration);
    const { parent } = declaration;
    const hoisted = is.isVariableDeclarationList(parent) && !(parent.flags & NodeFlags.BlockScoped);
    const scope = is.isFunctionExpression(declaration)
      ? declaration
      : (ancestorOf(declaration, hoisted ? isFunction : opensScope) as Node);
    const names = this.#scopes.get(scope) ?? new Map<string, Node>();
    if (hoisted && names.has(name)) this.reassigned.add(name);
    this.#scopes.set(scope, names.set(name, declaration));
  }
}

const DECLARATION_KINDS = new Set([
  SyntaxKind.VariableDeclaration,
  SyntaxKind.BindingElement,
  SyntaxKind.Parameter,
  SyntaxKind.FunctionDeclaration,
  SyntaxKind.FunctionExpression,
  SyntaxKind.ClassDeclaration,
  SyntaxKind.EnumDeclaration,
  SyntaxKind.ImportClause,
  SyntaxKind.ImportSpecifier,
  SyntaxKind.NamespaceImport,
]);

function append<Key>(groups: Map<Key, Node[]>, key: Key, node: Node): void {
  const group = groups.get(key);
  if (group) group.push(node);
  else groups.set(key, [node]);
}
