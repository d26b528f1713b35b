// `agent`, `log` and the other short names of `workflow` are also likely names of a variable that a program forgot to
// declare. So each is a global only where it is used as that helper is, and undefined everywhere else.
import { type CallExpression, type Identifier, type Node, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import type { Surface } from "../../platform/declarations/sample.js";
import { undeclaredShortName } from "./advice.js";
import { freeUses } from "./free-names.js";
import { misusedWrapper } from "./misuse.js";
import type { Outline } from "./outline.js";
import { type Finding, findingAt, findingsFor, type Review } from "./review.js";
import { excerpt, isBinary, isFunction, memberOf } from "./syntax.js";
import { textTakenForList } from "./text-as-list.js";

const LAUNCHERS = ["agent", "agents", "workflow", "council", "subagent", "rlm", "spent", "remaining"];
const PROMISES = /^(?:readonly )?[[(]?Promise</;

function callOf(callee: Node): CallExpression | undefined {
  return is.isCallExpression(callee.parent) && callee.parent.expression === callee ? callee.parent : undefined;
}

function hasHelperForm(use: Identifier, outline: Outline): boolean {
  if (use.text !== "budget") return callOf(use) !== undefined;
  const member = memberOf(use.parent)?.name;
  // Any budget may have a total, so the program must also show that it is about agents.
  if (member === "total") return LAUNCHERS.some((name) => outline.mentions(name) > 0);
  return member === "spent" || member === "remaining";
}

/** The parameters that bind the short names which a program uses, outside the scope of its own variables. */
export function shortNameParameters(outline: Outline, surface: Surface): string {
  const uses = freeUses(outline, surface.shortNames).filter((use) => hasHelperForm(use, outline));
  const names = new Set(uses.map(({ text }) => text));
  return [...names].map((name) => `, ${name} = ${surface.shortNames.get(name)}`).join("");
}

/** Whether nothing takes the call's result. A program's last expression may be its result. */
function isDiscarded(call: Node, outline: Outline): boolean {
  const { parent } = call;
  const isGuarded =
    isBinary(parent, SyntaxKind.AmpersandAmpersandToken, SyntaxKind.BarBarToken) && parent.right === call;
  if (is.isAwaitExpression(parent) || isGuarded) return isDiscarded(parent, outline);
  if (is.isArrowFunction(parent))
    return (
      is.isCallExpression(parent.parent) && /^(?:forEach|catch)$/.test(memberOf(parent.parent.expression)?.name ?? "")
    );
  if (parent.kind === SyntaxKind.VoidExpression) return true;
  return is.isExpressionStatement(parent) && (outline.mainReturns || parent !== outline.body.statements.at(-1));
}

async function mayMeanLogarithm(call: CallExpression, review: Review): Promise<boolean> {
  const [first] = call.arguments;
  if (!first || isDiscarded(call, review.outline)) return false;
  const isArithmetic = is.isBinaryExpression(call.parent) && /^[-+*/%<>]/.test(call.parent.operatorToken.getText());
  return isArithmetic || ["number", "any"].includes(await review.kindOf(first));
}

async function faultOfUse(use: Identifier, review: Review): Promise<string | undefined> {
  const { outline, surface } = review;
  const path = surface.shortNames.get(use.text) as string;
  if (!hasHelperForm(use, outline))
    return outline.typeofNames.has(use.text) ? undefined : undeclaredShortName(use.text, path);
  const isSlip = use.text === "log" && (await mayMeanLogarithm(callOf(use) as CallExpression, review));
  return isSlip ? undeclaredShortName(use.text, path) : undefined;
}

/** The list for `parallel` or `pipeline` is evaluated first, so promises in it would have started their work. */
async function faultOfList({ arguments: [list, next] }: CallExpression, review: Review): Promise<string | undefined> {
  if (!list || is.isSpreadElement(list) || (await review.hasUnstableType(list))) return undefined;
  const kind = await review.kindOf(list);
  if (kind === "string") return textTakenForList(list, review);
  if (kind !== "array") return misusedWrapper(list, review);
  const hasMapper = next !== undefined && (isFunction(next) || (await review.kindOf(next)) === "function");
  if (hasMapper || !PROMISES.test(await review.typeNameOf(list))) return undefined;
  return `${excerpt(list)} holds promises, which have started already. Write parallel(items, (item) => …), or use Promise.all.`;
}

export async function findHelperFaults(review: Review): Promise<Finding[]> {
  const { outline, surface } = review;
  if (outline.mentions("parallel") + outline.mentions("pipeline") + surface.shortNames.size === 0) return [];
  const report = (node: Node, message: string | undefined): Finding[] => (message ? [findingAt(node, message)] : []);
  const fanOuts = outline.calls.filter(({ expression }) => {
    const path = outline.globalPathOf(expression) ?? "";
    return /\b(?:parallel|pipeline)$/.test(path) && surface.isGuestHelper(path);
  });
  const findings = await Promise.all([
    findingsFor(freeUses(outline, surface.shortNames), async (use) => report(use, await faultOfUse(use, review))),
    findingsFor(fanOuts, async (call) => report(call, await faultOfList(call, review))),
  ]);
  return findings.flat();
}
