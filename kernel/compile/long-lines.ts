// The compiler sends each diagnostic with the whole of its line, also those that the policy ignores. On one long line
// that cost grows with the square of the length, so such lines are broken up before they are checked.
import type { Node, SourceFile } from "typescript/ast";
import { STEP_ITEMS, type Steps } from "../../platform/scheduler/steps.js";
import type { Edit } from "./edits.js";
import { childrenOf } from "./syntax.js";

const LONG_LINE = /^.{1000}/m;
const WIDTH = 200;

export function hasLongLine(source: string): boolean {
  return LONG_LINE.test(source);
}

/** After a `,` or a `;` that is a token, a line break never changes the meaning. */
export function* lineBreaks(file: SourceFile, source: string): Steps<Edit[]> {
  const edits: Edit[] = [];
  const waiting: Node[] = [file];
  for (let count = 1, last = 0; waiting.length > 0; count++) {
    const node = waiting.pop() as Node;
    const at = node.pos;
    if (at - last > WIDTH && /[,;]/.test(source.charAt(at - 1)) && !source.slice(at - WIDTH, at).includes("\n")) {
      edits.push({ at, insert: "\n" });
      last = at;
    }
    if (node.end - at > WIDTH) for (const child of childrenOf(node).reverse()) waiting.push(child);
    if (count % STEP_ITEMS === 0) yield;
  }
  return edits;
}
