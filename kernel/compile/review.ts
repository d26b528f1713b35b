import type { Node } from "typescript/ast";
import * as is from "typescript/ast/is";
import { type Checker, SymbolFlags, type Type, TypeFlags } from "typescript/async";
import type { OpaqueKind, Surface } from "../../platform/declarations/sample.js";
import type { Analysis } from "./compiler-session.js";
import { FeatureTests } from "./feature-tests.js";
import { unlessFailing } from "./internal-errors.js";
import type { Outline } from "./outline.js";
import { isInType, nodeAt } from "./syntax.js";
import { type Source, sourcesOf, unstableSources } from "./unstable-types.js";
import { mayHoldPromise } from "./wrappers.js";

const UNKNOWN_TYPE = [2304, 2503, 2552, 2702, 2749, 2833];

/** A reason to refuse a program, at an offset in the checked source. */
export interface Finding {
  offset: number;
  message: string;
}

export type ValueKind = OpaqueKind | "promise";

export function findingAt(node: Node, message: string): Finding {
  return { offset: node.getStart(), message };
}

/** Applies a rule to each item, and keeps what it finds for the others if it fails on one. */
export async function findingsFor<Item>(
  items: readonly Item[],
  rule: (item: Item) => Promise<Finding[]>,
): Promise<Finding[]> {
  return (await Promise.all(items.map((item) => unlessFailing(() => rule(item))))).flat();
}

/** One program under review, and the type queries that rules make about it. Concurrent queries share a batch. */
export class Review {
  readonly mayHoldPromise: boolean;
  readonly #kinds = new Map<Type, Promise<ValueKind>>();
  readonly #members = new Map<Type, Promise<string[]>>();
  #unstable: Promise<Set<Source>> | undefined;
  #globals: Promise<string[]> | undefined;
  #namesUnknownType: Promise<boolean> | undefined;
  #featureTests: FeatureTests | undefined;

  constructor(
    readonly analysis: Analysis,
    readonly outline: Outline,
    readonly surface: Surface,
    readonly payloadKeys: readonly string[],
  ) {
    this.mayHoldPromise = mayHoldPromise(outline, surface);
  }

  get checker(): Checker {
    if (!this.analysis.checker) throw new Error("This check has no types.");
    return this.analysis.checker;
  }

  get featureTests(): FeatureTests {
    this.#featureTests ??= new FeatureTests(this.outline, this.surface);
    return this.#featureTests;
  }

  /** The path of the action that this node calls, if it is a host call. */
  actionOf(node: Node): string | undefined {
    const path = is.isCallExpression(node) ? this.outline.globalPathOf(node.expression) : undefined;
    return path !== undefined && this.surface.isAction(path) ? path : undefined;
  }

  /** Whether some annotation names a type that does not exist. */
  namesUnknownType(): Promise<boolean> {
    this.#namesUnknownType ??= this.analysis.semantic.then((diagnostics) =>
      diagnostics.some((found) => UNKNOWN_TYPE.includes(found.code) && isInType(nodeAt(this.outline.body, found))),
    );
    return this.#namesUnknownType;
  }

  globalNames(): Promise<string[]> {
    this.#globals ??= this.checker
      .getSymbolsInScope(this.outline.body.parent, SymbolFlags.Value)
      .then((symbols) => symbols.map(({ name }) => name));
    return this.#globals;
  }

  typeOf(node: Node): Promise<Type> {
    return this.checker.getTypeAtLocation(node);
  }

  async typeNameOf(node: Node): Promise<string> {
    return this.checker.typeToString(await this.typeOf(node));
  }

  async kindOf(node: Node): Promise<ValueKind> {
    return this.analysis.checker ? this.kindOfType(await this.typeOf(node)) : "any";
  }

  kindOfType(type: Type): Promise<ValueKind> | ValueKind {
    if (type.flags & TypeFlags.StringLike) return "string";
    if (type.flags & TypeFlags.NumberLike) return "number";
    if (type.flags & TypeFlags.BooleanLike) return "boolean";
    if (!(type.flags & TypeFlags.Object)) return "any";
    const kind = this.#kinds.get(type) ?? this.#kindOfObject(type);
    this.#kinds.set(type, kind);
    return kind;
  }

  membersOf(type: Type): Promise<string[]> {
    const members =
      this.#members.get(type) ??
      type.getApparentProperties().then((all) => all.map(({ name }) => name).filter((name) => !name.startsWith("__@")));
    this.#members.set(type, members);
    return members;
  }

  /** Whether the expression uses a variable or property that changes type, so that its static type is unreliable. */
  async hasUnstableType(node: Node): Promise<boolean> {
    if (!this.analysis.checker) return true;
    this.#unstable ??= unstableSources(this);
    const unstable = await this.#unstable;
    return unstable.size > 0 && sourcesOf(node, this).some((source) => unstable.has(source));
  }

  async #kindOfObject(type: Type): Promise<ValueKind> {
    const { checker } = this;
    const has = async (name: string): Promise<boolean> => (await checker.getPropertyOfType(type, name)) !== undefined;
    const [isArray, isPromise, isFunction, hasOutput, hasDetails, text] = await Promise.all([
      checker.isArrayLikeType(type),
      has("finally"),
      has("bind"),
      has("output"),
      has("details"),
      checker.typeToString(type),
    ]);
    // Anything at all may be typed `{}`.
    if (text === "{}") return "any";
    if (isArray) return "array";
    if (isPromise && !text.startsWith("{")) return "promise";
    if (isFunction) return "function";
    return hasOutput && hasDetails ? "envelope" : "object";
  }
}
