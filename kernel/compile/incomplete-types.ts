// Cases in which a value may have more members than its static type.
import { type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Review, ValueKind } from "./review.js";
import { ancestorOf, identifiersIn, isLogical, keyOf, memberOf, rootName } from "./syntax.js";

export interface PropertyRead {
  name: string;
  /** The node that has the receiver's type. */
  receiver: Node;
  /** The expression that the receiver comes from. */
  origin: Node;
  /** The whole `a.b`, unless this is destructuring. */
  expression?: Node;
}

/** An object of the program's own may have keys that its type lacks, and may be asked whether it has one. */
export function mayLackKey({ name, receiver, origin, expression }: PropertyRead, review: Review): boolean {
  const { outline } = review;
  const value = outline.valueOf(origin);
  if (gainsKeys(origin, review) || mayBeReboundThis(origin)) return true;
  if (is.isNewExpression(value)) return value.expression.getText() === "Proxy";
  if (is.isCallExpression(value)) return outline.keys.hasComputed && memberOf(value.expression)?.name === "reduce";
  if (!is.isObjectLiteralExpression(value)) return false;
  const isProbed = !!expression && (isLogical(expression.parent) || review.featureTests.isTestedOn(receiver, name));
  return isProbed || outline.keys.hasComputed || value.properties.some((member) => keyOf(member) === undefined);
}

/** The methods of an object that is an argument, such as a descriptor or a mixin, may run on another object. */
function mayBeReboundThis(node: Node): boolean {
  if (node.kind !== SyntaxKind.ThisKeyword) return false;
  let owner = ancestorOf(
    node,
    (ancestor) => is.isObjectLiteralExpression(ancestor) || is.isClassLikeDeclaration(ancestor),
  );
  while (owner && is.isPropertyAssignment(owner.parent)) owner = owner.parent.parent;
  return !!owner && is.isObjectLiteralExpression(owner) && is.isCallExpression(owner.parent);
}

export function gainsKeys(origin: Node, { outline }: Review): boolean {
  const root = rootName(origin);
  if (outline.keys.openObjects.has(root ?? "?")) return true;
  return !is.isAwaitExpression(outline.valueOf(origin)) && outline.keys.mayGainKeys(root);
}

/** Whether the value has this member at run time, though the library does not declare it for the type. */
export function hasUndeclaredMember(
  { name, receiver }: PropertyRead,
  kind: ValueKind,
  members: string[],
  review: Review,
): boolean {
  if (name in Object.prototype || members.includes("globalThis")) return true;
  if (members.includes("getFullYear")) return /^(?:[gs]etYear|toGMTString)$/.test(name);
  // `ArrayBuffer.isView(x)` and `x.buffer ? … : …` both tell a typed array from other values.
  const isView = members.includes("byteOffset") && !members.includes("length") && !members.includes("getInt8");
  const mayBeView = isView || (kind === "array" && review.featureTests.isTestedOn(receiver, "buffer"));
  return mayBeView && (name in Uint8Array.prototype || name in DataView.prototype);
}

/** Whether the receiver's type may lack members: it is annotated, and some annotation names an unknown type. */
export async function hasPartialType({ origin }: PropertyRead, review: Review): Promise<boolean> {
  const { outline } = review;
  const [root] = identifiersIn(origin);
  const declaration = root && (outline.declarationOf(root) as (Node & { type?: Node }) | undefined);
  return !!declaration?.type && review.namesUnknownType();
}
