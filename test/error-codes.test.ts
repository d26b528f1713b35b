// `FabricError` takes any code, for users' providers, so the compiler cannot hold our own source to the list.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { ERROR_CODES } from "../guest-types/error-codes.js";
import { ROOT } from "./support/project.js";

const LISTED = ERROR_CODES.flatMap(([codes]) => codes);
/** The memory provider gets these from its index and acts on them, so no caller sees one. */
const INTERNAL = ["elsewhere", "unjudged"];

/** Each is followed by an expression that gives a code. */
const CODE_POSITIONS = [
  /\bnew FabricError\(/,
  /\bextends FabricError \{\n[\s\S]*?\bsuper\(/,
  /\btoErrorData\(\w+,/,
  /\bcode(?::| =) /,
  /\bErrorCode = /,
];
const CODE_EXPRESSION = new RegExp(`(?:${CODE_POSITIONS.map(({ source }) => source).join("|")})([^,;{}&]*)`, "g");
const CODE_TEST = /(?:(?<!typeof )\bcode|\berrorCode\([\w.]+\)) [!=]== ("\w+")/g;
const STRING_TEST = /(?:[!=]==|\bin) "[^"]*"|"[^"]*" in\b/g;

function codesIn(text) {
  const constants = new Map(
    Array.from(text.matchAll(/\bconst ([A-Z_]+) = ("\w+");/g), ([, name, code]) => [name, code]),
  );
  return [...text.matchAll(CODE_EXPRESSION), ...text.matchAll(CODE_TEST)].flatMap(([, expression]) => {
    const literal = constants.get(expression.trim()) ?? expression.replace(STRING_TEST, "");
    return Array.from(literal.matchAll(/"([a-z]\w*)"/g), ([, code]) => code);
  });
}

it.each([
  ['throw new FabricError(\n  "a_b",\n  "text");', ["a_b"]],
  ['new FabricError(ending === "timeout" ? "a" : "b", message)', ["a", "b"]],
  ['class A extends FabricError {\n  constructor() {\n    super("a", "text");', ["a"]],
  ['const A = "a"; new FabricError(A, "text")', ["a"]],
  ['end({ code: "a", message: "text" })', ["a"]],
  ['if (errorCode(error) === "a" && kind === "b") {}', ["a"]],
  ['new FabricError("ENOENT", "text")', []],
])("finds the codes in %j", (text, codes) => {
  expect(codesIn(text)).toEqual(codes);
});

it("the list has each code that the source uses, once, and no other", () => {
  const source = ["guest-types", "platform", "kernel", "providers", "host"]
    .flatMap((top) => readdirSync(join(ROOT, top), { recursive: true }).map((name) => join(ROOT, top, name)))
    .filter((file) => file.endsWith(".ts"))
    .map((file) => readFileSync(file, "utf8"))
    .join("\n");
  expect([...new Set(codesIn(source))].sort()).toEqual([...LISTED, ...INTERNAL].sort());
});
