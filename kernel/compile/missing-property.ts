// A property that the compiler does not know is a mistake only where the compiler really knows the value.
import { type BinaryExpression, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import { TypeFlags } from "typescript/async";
import { yieldThen } from "../../platform/scheduler/time-slices.js";
import { nearestName } from "../../platform/values/nearest-name.js";
import { AWAIT_IT, missingPayload, suggestMember } from "./advice.js";
import { gainsKeys, hasPartialType, hasUndeclaredMember, mayLackKey, type PropertyRead } from "./incomplete-types.js";
import type { Review, ValueKind } from "./review.js";
import { ancestorOf, excerpt, isBinary, keyOf, memberOf, namesIn, rootName, unparenthesized } from "./syntax.js";

const OPEN_TYPES =
  TypeFlags.Unknown | TypeFlags.Never | TypeFlags.NonPrimitive | TypeFlags.TypeParameter | TypeFlags.Any;

function accessAt(node: Node): PropertyRead | undefined {
  const member = memberOf(node.parent);
  if (member) return { name: member.name, receiver: member.receiver, origin: member.receiver, expression: node.parent };
  const element = is.isBindingElement(node) ? node : node.parent;
  if (!is.isBindingElement(element) || element.initializer) return undefined;
  const name = keyOf(element);
  const owner = ancestorOf(
    element,
    (ancestor) => is.isVariableDeclaration(ancestor) || is.isParameterDeclaration(ancestor),
  );
  const { initializer, type } = owner as Node & { initializer?: Node; type?: Node };
  // In `({ a, b } = {})` the default says nothing of what is passed.
  const enclosing: Node & { initializer?: Node } = element.parent.parent;
  if (!is.isVariableDeclaration(enclosing) && enclosing.initializer && !type) return undefined;
  const origin = initializer ?? owner?.parent.parent;
  return name === undefined ? undefined : { name, receiver: element.parent, origin: origin ?? element };
}

function isFallback(node: Node): node is BinaryExpression {
  return isBinary(node, SyntaxKind.QuestionQuestionToken, SyntaxKind.BarBarToken);
}

/** A name that is set on some other object proves nothing for text, nor for a result whose fields are known. */
function isSealed(kind: ValueKind, name: string): boolean {
  if (kind === "envelope") return name in String.prototype || /^std(?:out|err)$/.test(name);
  return kind === "string" || kind === "number";
}

/** Whether the program allows for the property's absence, as in `r.stdout ?? r.output` or `typeof x.f`. */
function allowsForAbsence({ expression, receiver }: PropertyRead): boolean {
  const root = rootName(receiver);
  const test = expression?.parent;
  if (!test || root === undefined) return false;
  if (is.isTypeOfExpression(test)) return true;
  if (!isFallback(test)) return false;
  let chain: Node = test;
  while (isFallback(chain.parent)) chain = chain.parent;
  const options = (node: Node): Node[] => (isFallback(node) ? [...options(node.left), ...options(node.right)] : [node]);
  // Each missing property is reported separately, so one that is sound (`r.output`, or `r` itself) must be among them.
  return options(chain).some(
    (option) => option !== expression && namesIn(option)[0] === root && /^\w+(?:\??\.output)?$/.test(option.getText()),
  );
}

/** `value` is what the receiver is known to hold, where its own type says less. */
export async function missingProperty(node: Node, review: Review, value?: Node): Promise<string | undefined> {
  const access = accessAt(node);
  if (!access) return undefined;
  const { name, receiver, origin } = access;
  const { outline, surface } = review;
  const path = outline.globalPathOf(origin);
  if (path === "π") return missingPayload(name, review.payloadKeys);
  if (outline.keys.isSetOn(rootName(receiver), name) || allowsForAbsence(access)) return undefined;
  if (memberOf(receiver)?.name === "constructor") return undefined;
  if (is.isCallExpression(receiver) && memberOf(receiver.expression)?.name === "forEach")
    return `.forEach() gives nothing, so there is no "${name}". Use .map().`;
  if (path !== undefined && surface.isNamespace(path)) return surface.explainUnknown(`${path}.${name}`);
  // Node's globals have more than the sandbox's declarations say.
  const nodeValue = () => path?.split(".").reduce<unknown>((owner, key) => Object(owner)[key], globalThis);
  if (surface.native && path !== undefined && name in Object(nodeValue())) return undefined;

  const type = await review.typeOf(value ?? receiver);
  const variants = type.isUnionType() ? await type.getTypes() : [type];
  if (variants.some(({ flags }) => flags & OPEN_TYPES) || (await review.hasUnstableType(origin))) return undefined;
  const memberLists = await Promise.all(variants.map((variant) => review.membersOf(variant)));
  const kinds = await Promise.all(variants.map((variant) => review.kindOfType(variant)));
  const isPartial =
    kinds.every((kind) => kind === "object" || kind === "any") && (await hasPartialType(access, review));
  // The answers for all accesses arrive together, and an object may have thousands of members.
  return yieldThen(() => faultOfAccess(access, { memberLists, kinds, isPartial }, review));
}

/** The lists have an item for each variant of the type. */
interface ReceiverType {
  memberLists: string[][];
  kinds: ValueKind[];
  isPartial: boolean;
}

function faultOfAccess(
  access: PropertyRead,
  { memberLists, kinds, isPartial }: ReceiverType,
  review: Review,
): string | undefined {
  const { name, receiver } = access;
  const { outline } = review;
  const members = [...new Set(memberLists.flat())];
  if (members.includes(name) || memberLists.some((list) => list.length === 0)) return undefined;
  const kind = kinds.length === 1 ? (kinds[0] as ValueKind) : "any";
  if (outline.keys.set.has(name) && !isSealed(kind, name)) return undefined;
  const mayBeWider = kind === "object" || receiver.kind === SyntaxKind.ThisKeyword;
  if (mayBeWider && outline.keys.hasWiderObject(name, members)) return undefined;
  if (hasUndeclaredMember(access, kind, members, review)) return undefined;
  const use = access.expression?.parent;
  const isCalled = !!use && is.isCallExpression(use) && use.expression === access.expression;
  const isTakenForList = name === "length" || (isCalled && name in Array.prototype);
  // A function's declared members, such as `name`, are not what another name is a typo of.
  const isOpen = kind === "function" || (!!use && is.isDeleteExpression(use));
  if (isOpen && !isTakenForList && gainsKeys(access.origin, review)) return undefined;
  const isWrapper = kind === "envelope" || kind === "promise";
  if (!isWrapper && review.featureTests.onBuiltIns.has(name)) return undefined;
  // Errors carry fields of every sort, and a union of objects may have been reduced to its narrower variants.
  const mayHaveMore =
    isPartial ||
    (members.includes("stack") && members.includes("message")) ||
    (kinds.length > 1 && kinds.includes("object")) ||
    (kind === "object" && mayLackKey(access, review));
  // A well-known symbol that the engine lacks, such as `Symbol.dispose`, still works as a key.
  const isSymbol = members.includes("asyncIterator") && !isCalled;
  const mayRun =
    (mayHaveMore && !isTakenForList) || isSymbol || (!isWrapper && review.featureTests.withTypeOf.has(name));
  if (mayRun && nearestName(name, members) === undefined) return undefined;
  const subject = access.expression ? excerpt(unparenthesized(receiver)) : "The value";
  return explain(subject, kind, name, members);
}

function explain(subject: string, kind: ValueKind, name: string, members: string[]): string {
  if (kind === "promise") {
    return `${subject} is a promise, so it has no "${name}". ${AWAIT_IT}, as in (await …).${name}; a list of promises needs await Promise.all(…).`;
  }
  if (kind === "envelope") {
    let advice = "Its text is in .output";
    if (/^(?:success|succeeded|failed)$/.test(name)) advice = "Test .ok";
    else if (/^(?:code|status|exit_?code)$/i.test(name) && members.includes("exitCode")) advice = "Use .exitCode";
    return `${subject} has no "${name}": it is { ${members.join(", ")} }. ${advice}.`;
  }
  const suggestion = suggestMember(name, members, kind === "object" || kind === "any");
  const isListMethod = typeof Reflect.get(Array.prototype, name) === "function";
  if (kind === "string") {
    let advice = suggestion || 'Use the text itself, or parse it: JSON.parse(…), .split("\\n").';
    if (isListMethod) advice = 'Split it into lines first: .split("\\n").';
    else if (name in Number.prototype) advice = "Convert it first: Number(…).";
    return `${subject} is a string, so it has no "${name}". ${advice}`;
  }
  if (kind === "object" && isListMethod && !/^(?:push|includes)$/.test(name)) {
    const list = members.includes("forEach") ? "[...it]" : "Object.values(it) or Object.entries(it)";
    return `${subject} is not an array, so it has no "${name}". Make one first: ${list}.`;
  }
  if (kind === "function" && suggestion === "" && !/^`[A-Z]/.test(subject))
    return `${subject} is a function, so it has no "${name}". Call it first: (…).`;
  const missing = `has no "${name}". ${suggestion}`.trim();
  if (kind === "array") return `${subject} is an array, so it ${missing}`;
  if (kind === "number" || kind === "boolean") return `${subject} is a ${kind}, so it ${missing}`;
  return `${subject} ${missing}`;
}
