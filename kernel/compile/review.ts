import type { Node } from "typescript/ast";
import * as is from "typescript/ast/is";
import { SymbolFlags, type Type, TypeFlags } from "typescript/async";
import type { OpaqueKind, Surface } from "../../guest-types/sample.js";
import type { Analysis } from "./compiler-session.js";
import type { Outline } from "./outline.js";
import { type Source, shiftingSources, sourcesOf } from "./shifting-types.js";
import { mayHoldPromise } from "./wrappers.js";

/** The most that one refusal names. */
export const MAX_PROBLEMS = 100;

/** A reason to refuse a program, at an offset in the checked source. */
export interface Finding {
  offset: number;
  message: string;
}

export type ValueKind = OpaqueKind | "promise";

export function findingAt(node: Node, message: string): Finding {
  return { offset: node.getStart(), message };
}

/** One program under review, and the questions that rules ask about it. Questions asked together travel together. */
export class Review {
  readonly mayHoldPromise: boolean;
  readonly #kinds = new Map<Type, Promise<ValueKind>>();
  readonly #members = new Map<Type, Promise<string[]>>();
  #shifting: Promise<Set<Source>> | undefined;
  #globals: Promise<string[]> | undefined;

  constructor(
    readonly analysis: Analysis,
    readonly outline: Outline,
    readonly surface: Surface,
    readonly payloadKeys: readonly string[],
  ) {
    this.mayHoldPromise = mayHoldPromise(outline, surface);
  }

  /** The path of the action that this node calls, if it is a host call. */
  actionOf(node: Node): string | undefined {
    const path = is.isCallExpression(node) ? this.outline.globalPathOf(node.expression) : undefined;
    return path !== undefined && this.surface.isAction(path) ? path : undefined;
  }

  globalNames(): Promise<string[]> {
    this.#globals ??= this.analysis.checker
      .getSymbolsInScope(this.outline.body.parent, SymbolFlags.Value)
      .then((symbols) => symbols.map(({ name }) => name));
    return this.#globals;
  }

  typeOf(node: Node): Promise<Type> {
    return this.analysis.checker.getTypeAtLocation(node);
  }

  async kindOf(node: Node): Promise<ValueKind> {
    return this.kindOfType(await this.typeOf(node));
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

  /** The expression draws on a variable or property that changes type, so its static type proves nothing. */
  async isShifting(node: Node): Promise<boolean> {
    this.#shifting ??= shiftingSources(this);
    const shifting = await this.#shifting;
    return shifting.size > 0 && sourcesOf(node, this).some((source) => shifting.has(source));
  }

  async #kindOfObject(type: Type): Promise<ValueKind> {
    const { checker } = this.analysis;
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
    return isArray
      ? "array"
      : isPromise && !text.startsWith("{")
        ? "promise"
        : isFunction
          ? "function"
          : hasOutput && hasDetails
            ? "envelope"
            : "object";
  }
}
