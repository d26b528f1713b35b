import type { AnyNode } from "acorn";

const MAX_CHARS = 200;

/** The compile step's hooks give back their first argument. */
export function isHook(callee: AnyNode): boolean {
  const owner = callee.type === "MemberExpression" ? callee.object : undefined;
  return owner?.type === "Identifier" && (owner.name === "__fabric" || owner.name === "__task");
}

function print(node: AnyNode): string {
  switch (node.type) {
    case "Identifier":
      return node.name;
    case "PrivateIdentifier":
      return `#${node.name}`;
    case "ThisExpression":
      return "this";
    case "Super":
      return "super";
    case "Literal":
      return `${node.raw}`;
    case "ChainExpression":
      return print(node.expression);
    case "MemberExpression": {
      const member = node.computed ? `[${print(node.property)}]` : print(node.property);
      return print(node.object) + (node.optional ? "?." : node.computed ? "" : ".") + member;
    }
    case "CallExpression":
      return isHook(node.callee) && node.arguments[0] ? print(node.arguments[0]) : `${print(node.callee)}(...)`;
    case "NewExpression":
      return `new ${print(node.callee)}(...)`;
    case "TaggedTemplateExpression":
      return `${print(node.tag)}(...)`;
    case "AwaitExpression":
      return `(await ${print(node.argument)})`;
    case "BinaryExpression":
    case "LogicalExpression":
      return `(${print(node.left)} ${node.operator} ${print(node.right)})`;
    case "ArrayExpression":
      return node.elements.length > 0 ? "[...]" : "[]";
    case "ObjectExpression":
      return node.properties.length > 0 ? "{...}" : "{}";
    default:
      return "(intermediate value)";
  }
}

/** An expression in the manner of Node's messages: on one line, and without the arguments of calls. */
export function printExpression(node: AnyNode): string {
  const text = print(node);
  return text.length > MAX_CHARS ? `…${text.slice(-MAX_CHARS).toWellFormed()}` : text;
}
