// The properties that a program gives to its own objects, which the compiler's types may have lost or never had.
import { type BinaryExpression, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Outline } from "./outline.js";
import { isAssignment, isBinary, keyOf, literalText, memberOf, rootName, someNode } from "./syntax.js";

const MAX_DEFINERS = 50;
const ADDS_KEYS = /^(?:assign|definePropert(?:y|ies)|setPrototypeOf)$/;
const BUILT_IN_METHODS = [Array, Map, Set, String, Promise].map(({ prototype }) => prototype as object);

export class OwnKeys {
  /** Names that are set on some object, or tested for with `in`. */
  readonly set = new Set<string>();
  /** Variables that gain keys which the source does not spell out. */
  readonly openObjects = new Set<string>();
  /** Whether some object gains a key that is computed at run time. */
  hasComputed: boolean;
  /** `variable.name` for each assignment, with `*` for a prototype's. */
  readonly #targets = new Set<string>();
  /** The object literals and classes that have a member of each name. */
  readonly #definers = new Map<string, Node[]>();

  #passed: Set<string | undefined> | undefined;

  constructor(private readonly outline: Outline) {
    this.hasComputed = outline.all(SyntaxKind.ComputedPropertyName).length > 0;
    for (const node of outline.all<BinaryExpression>(SyntaxKind.BinaryExpression)) {
      if (isAssignment(node)) this.#noteAssignment(node.left);
      const tested = isBinary(node, SyntaxKind.InKeyword) ? literalText(node.left) : undefined;
      if (tested !== undefined) this.set.add(tested);
    }
    for (const { expression, arguments: args } of outline.calls) {
      const addsKeys =
        ADDS_KEYS.test(memberOf(expression)?.name ?? "") || outline.globalPathOf(expression) === "Reflect.set";
      if (!addsKeys || !args[0]) continue;
      const owner = ownerOf(args[0]);
      this.openObjects.add(owner);
      for (const argument of args) {
        const keys = is.isObjectLiteralExpression(argument) ? argument.properties.map(keyOf) : [literalText(argument)];
        for (const key of keys) if (key !== undefined) this.#add(owner, key);
      }
    }
    const definers = outline.all(
      SyntaxKind.ObjectLiteralExpression,
      SyntaxKind.ClassDeclaration,
      SyntaxKind.ClassExpression,
    );
    for (const definer of definers) {
      for (const key of keysOf(definer)) {
        const known = this.#definers.get(key) ?? [];
        if (known.length < MAX_DEFINERS) this.#definers.set(key, [...known, definer]);
      }
    }
  }

  isSetOn(variable: string | undefined, name: string): boolean {
    return this.#targets.has(`${variable}.${name}`) || this.#targets.has(`*.${name}`);
  }

  /** Whether some object or class of the program has a member of this name. */
  defines(name: string): boolean {
    return this.#definers.has(name) || this.set.has(name);
  }

  /** Where a wide object and a narrow one meet, the compiler keeps only the narrow one's `members`. */
  hasWiderObject(name: string, members: readonly string[]): boolean {
    return (this.#definers.get(name) ?? []).some((definer) => {
      if (!is.isObjectLiteralExpression(definer))
        return is.isClassLikeDeclaration(definer) && !!definer.heritageClauses;
      const keys = new Set(keysOf(definer));
      return definer.properties.some(is.isSpreadAssignment) || members.every((member) => keys.has(member));
    });
  }

  /** Whether the variable is passed to a function that may give it keys which the source does not spell out. */
  mayGainKeys(variable: string | undefined): boolean {
    this.#passed ??= new Set(
      this.outline.calls
        .filter(({ expression }) => this.#mayAddKeys(expression))
        .flatMap((call) => [...call.arguments])
        .flatMap((given) => (is.isConditionalExpression(given) ? [given.whenTrue, given.whenFalse] : [given]))
        .filter(is.isIdentifier)
        .map(({ text }) => text),
    );
    return this.#passed.has(variable);
  }

  #mayAddKeys(callee: Node): boolean {
    const method = memberOf(callee)?.name;
    if (method === undefined ? this.outline.functionOf(callee) : this.defines(method)) return this.hasComputed;
    const isBuiltIn = method !== undefined && BUILT_IN_METHODS.some((methods) => method in methods);
    return !isBuiltIn && this.outline.globalPathOf(callee) === undefined;
  }

  #add(owner: string, name: string): void {
    this.set.add(name);
    this.#targets.add(`${owner}.${name}`);
  }

  #noteAssignment(left: Node): void {
    // A destructuring assignment may set several.
    const isPattern = is.isArrayLiteralExpression(left) || is.isObjectLiteralExpression(left);
    someNode(left, (target) => {
      const member = memberOf(target);
      if (member) this.#add(ownerOf(member.receiver), member.name);
      else if (is.isElementAccessExpression(target)) {
        this.openObjects.add(ownerOf(target));
        this.hasComputed = true;
      }
      return !isPattern;
    });
  }
}

function ownerOf(receiver: Node): string {
  return memberOf(receiver)?.name === "prototype" ? "*" : (rootName(receiver) ?? "");
}

function keysOf(definer: Node): string[] {
  const { properties, members } = definer as Node & { properties?: readonly Node[]; members?: readonly Node[] };
  return (properties ?? members ?? []).flatMap((member) => keyOf(member) ?? []);
}
