// QuickJS's type errors do not say which expression failed, only where. This finds it in the JavaScript that ran.
import { type AnyNode, type CallExpression, type NewExpression, parse, type TaggedTemplateExpression } from "acorn";
import { full } from "acorn-walk";
import { PROGRAM_FILE } from "../../protocol.js";
import { isHook, printExpression } from "./print-expression.js";

type Call = CallExpression | NewExpression | TaggedTemplateExpression;

/** The first frame in the program, after those of built-ins and of the guest's own code. */
const FRAME = new RegExp(`^((?:.*(?:\\(native\\)|guest\\.js:.*)\\n)*).*${PROGRAM_FILE}:(\\d+):(\\d+)`);

const calleeOf = (call: Call): AnyNode => (call.type === "TaggedTemplateExpression" ? call.tag : call.callee);
const covers = (node: AnyNode, offset: number): boolean => node.start <= offset && offset < node.end;

function isCall(node: AnyNode): node is Call {
  return node.type === "CallExpression" || node.type === "NewExpression" || node.type === "TaggedTemplateExpression";
}

/** The call that is made last when this expression is returned. The engine reports it at the `return`. */
function tailCallOf(node: AnyNode | null | undefined): Call | undefined {
  if (!node || isCall(node)) return node ?? undefined;
  if (node.type === "ChainExpression") return tailCallOf(node.expression);
  if (node.type === "SequenceExpression") return tailCallOf(node.expressions.at(-1));
  if (node.type === "ConditionalExpression") return tailCallOf(node.alternate);
  return node.type === "LogicalExpression" ? tailCallOf(node.right) : undefined;
}

/** The engine reports any other call where its arguments open, so the innermost node there is the call itself. */
function callAt([node, parent]: AnyNode[], offset: number): Call | undefined {
  if (node?.type === "ReturnStatement") return tailCallOf(node.argument);
  if (node?.type === "TemplateLiteral" && parent?.type === "TaggedTemplateExpression") return parent;
  return node && isCall(node) && offset >= calleeOf(node).end ? node : undefined;
}

function arrayPatternsIn(pattern: AnyNode): number {
  let count = 0;
  full(pattern, ({ type }) => {
    if (type === "ArrayPattern") count++;
  });
  return count;
}

function destructured(pattern: AnyNode, value: string): string | undefined {
  const count = arrayPatternsIn(pattern);
  if (count === 0) return undefined;
  if (pattern.type !== "ArrayPattern") return `a part of ${value}`;
  return count > 1 ? `${value} or a part of it` : value;
}

/** What `node` iterates, if the engine would report that at `offset`: the last position that it passed. */
function iteratedBy(node: AnyNode, offset: number): string | undefined {
  switch (node.type) {
    case "ArrayExpression":
    case "CallExpression":
    case "NewExpression": {
      const item = (node.type === "ArrayExpression" ? node.elements : node.arguments).find(
        (item) => item && covers(item, offset),
      );
      return item?.type === "SpreadElement" ? printExpression(item.argument) : undefined;
    }
    case "YieldExpression":
      return node.delegate && node.argument ? printExpression(node.argument) : undefined;
    case "ForOfStatement":
      return printExpression(node.right) + (arrayPatternsIn(node.left) > 0 ? " or an item of it" : "");
    case "AssignmentExpression":
      return covers(node.left, offset) ? destructured(node.left, printExpression(node.right)) : undefined;
    case "VariableDeclaration": {
      // The engine reports the position of the marker that the compile step puts before the declarator.
      const next = node.declarations.find(({ start }) => start > offset);
      return next?.init ? destructured(next.id, printExpression(next.init)) : undefined;
    }
    default:
      return undefined;
  }
}

function iteratedAt(path: AnyNode[], offset: number): string | undefined {
  for (const node of path) {
    const iterated = iteratedBy(node, offset);
    if (iterated) return iterated;
    if ("params" in node) return node.params.some(arrayPatternsIn) ? "an argument that is destructured" : undefined;
    if (/Statement$|Declaration$/.test(node.type)) break;
  }
  return undefined;
}

/** The engine also says "not a function" when `for await` gets no iterator, at the last place in its operand. */
function forAwaitFault(path: AnyNode[], offset: number, call: Call | undefined): string | undefined {
  const loop = path.find((node) => "params" in node || node.type.endsWith("Statement"));
  if (loop?.type !== "ForOfStatement" || !loop.await || !covers(loop.right, offset)) return undefined;
  const fault = `${printExpression(loop.right)} is not iterable`;
  if (!call || isHook(calleeOf(call))) return fault;
  return call.end === loop.right.end ? `${fault}, or ${printExpression(calleeOf(call))} is not a function` : undefined;
}

function reword(message: string, path: AnyNode[], offset: number, inBuiltIn: boolean): string | undefined {
  const call = callAt(path, offset);
  const callee = call && printExpression(calleeOf(call));
  // The program made this error itself.
  if (callee === "TypeError") return undefined;
  const isAboutCall = /not a (?:function|constructor)$/.test(message);
  if (inBuiltIn) {
    const fault = isAboutCall ? message.slice(message.lastIndexOf("not a ")) : "not iterable";
    return callee && `${callee} was given a value that is ${fault}`;
  }
  if (isAboutCall) {
    const kind = call?.type === "NewExpression" ? "constructor" : "function";
    return forAwaitFault(path, offset, call) ?? (callee && `${callee} is not a ${kind}`);
  }
  const iterated = iteratedAt(path, offset);
  const absent = /(?:null|undefined)$/.exec(message);
  return iterated && `${iterated} is not iterable${absent ? ` (it is ${absent})` : ""}`;
}

/** Gives the function that rewords one program's errors, or returns undefined where it cannot tell the expression. */
export function errorWording(js: string): (message: string, stack: string) => string | undefined {
  const tree = parse(js, { ecmaVersion: "latest" });
  const lines = js.split("\n");
  const known = new Map<string, string | undefined>();

  /** The engine counts columns in code points. */
  function offsetOf(line: number, column: number): number {
    const lineStart = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
    return lineStart + [...(lines[line - 1] ?? "")].slice(0, column - 1).join("").length;
  }

  return (message, stack) => {
    const [frames, builtIns, line, column] = FRAME.exec(stack) ?? [];
    if (frames === undefined) return undefined;
    const key = message + frames;
    if (!known.has(key)) {
      const offset = offsetOf(Number(line), Number(column));
      const innermostFirst: AnyNode[] = [];
      full(tree, (node) => {
        if (covers(node, offset)) innermostFirst.push(node);
      });
      known.set(key, reword(message, innermostFirst, offset, builtIns !== ""));
    }
    return known.get(key);
  };
}
