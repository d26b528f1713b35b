import {
  type BinaryExpression,
  type Block,
  type CallExpression,
  type Node,
  NodeFlags,
  SyntaxKind,
} from "typescript/ast";
import * as is from "typescript/ast/is";
import { FabricError } from "../../guest-types/errors.js";
import { LIMITS } from "../../guest-types/limits.js";
import { ancestorOf, isFunction, keyOf, literalText, memberOf, rootName, someNode, unparenthesized } from "./syntax.js";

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

/** What one walk over a program's body finds out. */
export class Outline {
  /** Every node but the identifiers, by kind, in source order. */
  readonly #byKind = new Map<SyntaxKind, Node[]>();
  readonly #mentions = new Map<string, number>();
  readonly #declarations = new Map<string, Node[]>();
  readonly assignments: BinaryExpression[] = [];
  /** Property names that the program sets, or tests for with `in`. */
  readonly knownKeys = new Set<string>();
  /** Variables that are assigned to, or whose contents may be changed. */
  readonly changed = new Set<string>();
  /** The body itself, outside any function, has a `return`. */
  mainReturns = false;
  /** The body itself has an `await` or a `return`. */
  mainActs = false;

  constructor(readonly body: Block) {
    this.#visit(body, 0, true);
    for (const node of this.all<BinaryExpression>(SyntaxKind.BinaryExpression)) this.#noteBinary(node);
    for (const call of this.calls) this.#noteCall(call);
    for (const node of this.all(SyntaxKind.DeleteExpression))
      this.#noteChange(is.isDeleteExpression(node) ? node.expression : node);
  }

  all<Found extends Node = Node>(...kinds: SyntaxKind[]): Found[] {
    return kinds.flatMap((kind) => this.#byKind.get(kind) ?? []) as Found[];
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

  declarationsNamed(name: string): readonly Node[] {
    return this.#declarations.get(name) ?? [];
  }

  /** The program's own declaration that an identifier refers to. */
  declarationOf(node: Node): Node | undefined {
    if (!is.isIdentifier(node)) return undefined;
    let best: { declaration: Node; scope: Node } | undefined;
    for (const declaration of this.declarationsNamed(node.text)) {
      const hoisted =
        is.isVariableDeclarationList(declaration.parent) && !(declaration.parent.flags & NodeFlags.BlockScoped);
      const scope = ancestorOf(declaration, hoisted ? isFunction : opensScope) ?? this.body;
      if (scope.pos <= node.pos && node.end <= scope.end && scope.pos >= (best?.scope.pos ?? 0))
        best = { declaration, scope };
    }
    return best?.declaration;
  }

  /** The expression that an untyped `const` stands for, or else the node itself. */
  valueOf(node: Node): Node {
    const inner = unparenthesized(node);
    const declaration = this.declarationOf(inner);
    if (!declaration || !is.isVariableDeclaration(declaration) || declaration.type) return inner;
    return declaration.initializer && declaration.parent.flags & NodeFlags.Const
      ? unparenthesized(declaration.initializer)
      : inner;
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

  #visit(node: Node, depth: number, inMain: boolean): void {
    if (depth > LIMITS.syntaxDepth) {
      throw new FabricError(
        "limit_exceeded",
        `The code is nested too deep: the limit is ${LIMITS.syntaxDepth} levels.`,
        {
          hint: "Split long chains into several statements, and pass large data as `payloads`.",
        },
      );
    }
    const { kind } = node;
    if (is.isIdentifier(node)) {
      this.#mentions.set(node.text, this.mentions(node.text) + 1);
      return;
    }
    append(this.#byKind, kind, node);
    if (inMain && kind === SyntaxKind.ReturnStatement) this.mainReturns = true;
    if (inMain && (this.mainReturns || kind === SyntaxKind.AwaitExpression)) this.mainActs = true;
    if (DECLARATION_KINDS.has(kind) && !(node.flags & NodeFlags.Ambient)) {
      const { name } = node as Node & { name?: Node };
      if (name && is.isIdentifier(name)) append(this.#declarations, name.text, node);
    }
    const childInMain = inMain && !isFunction(node);
    node.forEachChild((child) => this.#visit(child, depth + 1, childInMain));
  }

  #noteChange(target: Node): void {
    const name = rootName(target);
    if (name !== undefined) this.changed.add(name);
  }

  #noteBinary(node: BinaryExpression): void {
    const tested = node.operatorToken.kind === SyntaxKind.InKeyword ? literalText(node.left) : undefined;
    if (tested !== undefined) this.knownKeys.add(tested);
    if (!is.isAssignmentOperator(node.operatorToken.kind)) return;
    this.assignments.push(node);
    this.#noteChange(node.left);
    // A destructuring assignment may set several.
    const isPattern = is.isArrayLiteralExpression(node.left) || is.isObjectLiteralExpression(node.left);
    someNode(node.left, (target) => {
      const name = memberOf(target)?.name;
      if (name !== undefined) this.knownKeys.add(name);
      return !isPattern;
    });
  }

  #noteCall(call: CallExpression): void {
    const method = memberOf(call.expression);
    if (!method) return;
    this.#noteChange(method.receiver);
    if (!/^(?:assign|definePropert(?:y|ies))$/.test(method.name) || !call.arguments[0]) return;
    this.#noteChange(call.arguments[0]);
    for (const argument of call.arguments) {
      const keys = is.isObjectLiteralExpression(argument) ? argument.properties.map(keyOf) : [literalText(argument)];
      for (const key of keys) if (key !== undefined) this.knownKeys.add(key);
    }
  }
}

const DECLARATION_KINDS = new Set([
  SyntaxKind.VariableDeclaration,
  SyntaxKind.BindingElement,
  SyntaxKind.Parameter,
  SyntaxKind.FunctionDeclaration,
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
