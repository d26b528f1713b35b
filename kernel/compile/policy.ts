// No compiler setting both accepts the loose JavaScript that runs and refuses what will go wrong. So the compiler
// is asked with `strict` off, the diagnostics below each have a rule, and all others are ignored.
import type { Node } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Diagnostic } from "typescript/async";
import { yieldThen } from "../../platform/scheduler/time-slices.js";
import { nearestName } from "../../platform/values/nearest-name.js";
import { SHELL_IN_TEMPLATE, substituteFor } from "./advice.js";
import { missingProperty } from "./missing-property.js";
import { misusedWrapper } from "./misuse.js";
import { type Finding, findingAt, findingsFor, type Review } from "./review.js";
import { ancestorOf, excerpt, isAssignment, isInType, keyOf, memberOf, nodeAt } from "./syntax.js";
import { textTakenForList } from "./text-as-list.js";

/** Gives the reason to refuse, or undefined if the program would run as its author means. */
type Rule = (node: Node, review: Review) => string | undefined | Promise<string | undefined>;

const MAX_DIAGNOSTICS = 500;
const LIST_METHODS = /^(?:push|unshift|concat|add|set|delete|has)$/;
const EXCESS_PROPERTY = [2353, 2561];

const POLICY: [codes: number[], rule: Rule][] = [
  [
    [2304, 2311, 2552, 2580, 2581, 2582, 2583, 2584, 2591, 2592, 2593, 2662, 2663, 2693, 2867, 2868, 18004],
    unknownName,
  ],
  [[2339, 2550, 2551, 2576], missingProperty],
  [[2588], (node) => `${excerpt(node)} is a const, so it cannot be assigned. Declare it with \`let\`.`],
  [
    [2448, 2449, 2450],
    (node) => `${excerpt(node)} is used before its declaration. Move the declaration up, or rename one of the two.`,
  ],
  [[2451], declaredTwice],
  [[1100, 1210, 1212, 1213, 1214, 1215], (node) => `${excerpt(node)} is a reserved word. Use another name.`],
  [[2377, 17009], () => "A subclass's constructor must call super(…) before it uses `this`."],
  [
    [1103, 1308],
    () => "`await` is used in a function that is not async. Mark the function `async`, or use a for…of loop.",
  ],
  [[2461, 2488, 2495, 2504], notIterable],
  [[2349, 6234], notCallable],
  [[2351], notClass],
  [[2348], () => "This class is called without `new`. Put `new` before it."],
  [[2322, 2345, 2352, 2362, 2363, 2365, 2367, 2739, 2740, 2741, 2769], mismatch],
];

const RULES = new Map(POLICY.flatMap(([codes, rule]) => codes.map((code) => [code, rule] as const)));

export async function applyPolicy(diagnostics: readonly Diagnostic[], review: Review): Promise<Finding[]> {
  const { body } = review.outline;
  // A literal's extra key is there when the program runs, whatever type the literal was put into.
  for (const diagnostic of diagnostics.filter(({ code }) => EXCESS_PROPERTY.includes(code)).slice(0, MAX_DIAGNOSTICS)) {
    const literal = ancestorOf(nodeAt(body, diagnostic), is.isObjectLiteralExpression);
    if (!literal || !is.isObjectLiteralExpression(literal) || isHostArgument(literal, review)) continue;
    for (const member of literal.properties) review.outline.keys.set.add(keyOf(member) ?? "");
  }
  const relevant = diagnostics.filter(({ code }) => RULES.has(code)).slice(0, MAX_DIAGNOSTICS);
  return findingsFor(relevant, async (diagnostic) => {
    const node = nodeAt(body, diagnostic);
    const message = await yieldThen(() => RULES.get(diagnostic.code)?.(node, review));
    return message === undefined ? [] : [findingAt(node, message)];
  });
}

/** Arguments of host calls are judged by the normalizer and validator, not by their declarations. */
function isHostArgument(node: Node, review: Review): boolean {
  const call = ancestorOf(node, is.isCallExpression);
  return !!call && review.actionOf(call) !== undefined;
}

/** The compiler blames every declaration, but the first is not the one to change. */
function declaredTwice(node: Node, { outline }: Review): string | undefined {
  const isLast = outline.declarationOf(node) === node.parent || !outline.declarationOf(node);
  return isLast ? `${excerpt(node)} is declared twice in one scope. Rename one, or assign to the first.` : undefined;
}

async function unknownName(node: Node, review: Review): Promise<string | undefined> {
  const { outline, surface } = review;
  if (!is.isIdentifier(node)) return undefined;
  const name = node.text;
  const isSetOnGlobal = outline.keys.isSetOn("globalThis", name);
  const isNodeGlobal = surface.native && (name in globalThis || name === "require");
  if (isInType(node) || outline.typeofNames.has(name) || isSetOnGlobal || isNodeGlobal) return undefined;

  const prefix = `\`${name}\` is not defined.`;
  if (outline.declarationsNamed(name).length > 0)
    return `${prefix} It is declared in another block: declare it with \`let\` before that block.`;
  const { parent } = node;
  if (isAssignment(parent) && parent.left === node && is.isCallExpression(parent.parent))
    return `${prefix} Named arguments go in an object: ({ ${name}: … }).`;
  if (outline.reassigned.has(name)) return `${prefix} Declare it with \`let\`.`;
  const isCalled = is.isCallExpression(parent) && parent.expression === node;
  const action = name === "log" ? undefined : surface.pathOfBareName(name, isCalled);
  const substitute = action ? `Use ${action}.` : substituteFor(name);
  const local = nearestName(name, outline.declaredNames);
  if (is.isTemplateSpan(parent) && (!local || /^[A-Z_]+$/.test(name))) return `${prefix} ${SHELL_IN_TEMPLATE}`;
  if (substitute) return `${prefix} ${substitute}`;
  const nearest = local ?? nearestName(name, await review.globalNames());
  return `${prefix} ${nearest ? `Did you mean \`${nearest}\`?` : "Declare it, or put it in quotes if it is text."}`;
}

async function wrongKind(node: Node, review: Review, explanation: string): Promise<string | undefined> {
  const subject = is.isPropertyAccessExpression(node.parent) && node.parent.name === node ? node.parent : node;
  const kind = await review.kindOf(subject);
  if (kind === "any" || (await review.hasUnstableType(subject))) return undefined;
  return `${excerpt(subject)} ${explanation}`;
}

async function notCallable(node: Node, review: Review): Promise<string | undefined> {
  // In `text[method]()` the compiler takes a key of unknown type for an index.
  if (is.isElementAccessExpression(node) && (await review.kindOf(node.argumentExpression)) === "any") return undefined;
  return wrongKind(node, review, "is not a function. Leave out the parentheses, or add a missing `;` or `,`.");
}

async function notClass(node: Node, review: Review): Promise<string | undefined> {
  // This is the type of every `x.constructor`.
  if ((await review.typeNameOf(node)) === "Function") return undefined;
  return wrongKind(node, review, "is not a class. Leave out `new`.");
}

async function notIterable(node: Node, review: Review): Promise<string | undefined> {
  const explanation = "cannot be iterated. For an object, use Object.entries, Object.keys or Object.values.";
  return (await misusedWrapper(node, review)) ?? wrongKind(node, review, explanation);
}

/** A value is not what the program says it is. Only a missing `await`, `.output` or `.split` is sure to matter. */
async function wrongForType(value: Node, type: Node, review: Review): Promise<string | undefined> {
  const wanted = await review.kindOf(type);
  const given = await review.kindOf(value);
  if (wanted === given) return undefined;
  if (given === "string") return wanted === "array" ? textTakenForList(value, review) : undefined;
  return given === "envelope" && wanted === "object" ? undefined : misusedWrapper(value, review);
}

/** Types that do not fit mostly run all the same. A promise or an envelope in place of its content never does. */
async function mismatch(node: Node, review: Review): Promise<string | undefined> {
  const { parent } = node;
  if (is.isBinaryExpression(node)) {
    const [left, right] = await Promise.all([misusedWrapper(node.left, review), misusedWrapper(node.right, review)]);
    const isIdentityTest = left && right && /^[!=]=/.test(node.operatorToken.getText());
    return isIdentityTest ? undefined : (left ?? right);
  }
  if (is.isAsExpression(node)) return wrongForType(node.expression, node.type, review);
  if (is.isVariableDeclaration(parent))
    return parent.initializer && parent.type && wrongForType(parent.initializer, parent.type, review);
  if (is.isBinaryExpression(parent)) return isAssignment(parent) ? undefined : misusedWrapper(node, review);
  if ((!is.isCallExpression(parent) && !is.isNewExpression(parent)) || isHostArgument(node, review)) return undefined;
  // A list may come to hold promises, whatever it was declared to hold.
  if (LIST_METHODS.test(memberOf(parent.expression)?.name ?? "")) return undefined;
  const helper = review.outline.functionOf(parent.expression);
  const parameter = helper?.parameters[(parent.arguments as readonly Node[] | undefined)?.indexOf(node) ?? -1];
  if (parameter) return parameter.type && wrongForType(node, parameter.type, review);
  const wrapper = await misusedWrapper(node, review);
  if (wrapper || review.outline.globalPathOf(parent.expression) !== "JSON.parse" || parent.arguments?.[0] !== node)
    return wrapper;
  if ((await review.kindOf(node)) !== "object") return undefined;
  const members = await review.membersOf(await review.typeOf(node));
  const isToolReply = members.includes("text") && members.includes("content");
  const advice = isToolReply ? "Its text is in .text." : "Use it as it is.";
  return wrongKind(node, review, `is not text, so JSON.parse fails on it. ${advice}`);
}
