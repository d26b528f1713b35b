import { describe, expect, it } from "vitest";
import { sharedProject } from "../support/shared-project.js";

const project = sharedProject();
const SETUP = `const row: any = { n: 1, inner: {}, self() { return row; } }, list: any = [1], key = "k", none: any = row.none, id = (x: any) => x;\n`;

const CASES = [
  ["none()", "none is not a function"],
  ["row.totals(id(1))", "row.totals is not a function"],
  ["(row as any).inner!.sum<number>()", "row.inner.sum is not a function"],
  ["row[key]()", "row[key] is not a function"],
  ['row["a b"](...list)', 'row["a b"] is not a function'],
  ["row?.totals()", "row?.totals is not a function"],
  ["row.n?.()", "row.n is not a function"],
  ["id(1)(2)", "id(...) is not a function"],
  ["row\n  .self(1, 2)\n  // comment\n  .totals()\n  .more()", "row.self(...).totals is not a function"],
  ["id(row.first()).second()", "row.first is not a function"],
  ["id('é😀😀') + id(1) + row.totals()", "row.totals is not a function"],
  ["(await id(row)).totals()", "(await id(...)).totals is not a function"],
  ["(row.a ?? row.b)()", "(row.a ?? row.b) is not a function"],
  ["row.tag`a${id(1)}b`", "row.tag is not a function"],
  ["row.self()`a`", "row.self(...) is not a function"],
  ["new row.Missing(1)", "row.Missing is not a constructor"],
  ["new row.inner", "row.inner is not a constructor"],
  ["new row.self()", "row.self is not a constructor"],
  ["(() => { return row.totals(id(1)); })()", "row.totals is not a function"],
  ["(() => { return row.n ? row.a() : row.b(); })()", "row.a is not a function"],
  ["(() => { return none ? row.a() : row.b(); })()", "row.b is not a function"],
  ["(() => { return none || row?.b(); })()", "row?.b is not a function"],
  ["list.map((item) => item.trim())", "item.trim is not a function"],
  ["new (class { #p: any = 1; m() { this.#p(); } })().m()", "this.#p is not a function"],
  ["list.map(undefined)", "list.map was given a value that is not a function"],
  ["(() => { return list.sort(1); })()", "list.sort was given a value that is not a function"],
  ["new Map(row)", "Map was given a value that is not iterable"],
  ["await Promise.all(row)", "Promise.all was given a value that is not iterable"],
  ["[...list, ...row.inner]", "row.inner is not iterable"],
  ["id(...id(none))", "id(...) is not iterable (it is undefined)"],
  ["[...id([...row])]", "row is not iterable"],
  ["for (const item of row.inner) id(item)", "row.inner is not iterable"],
  ["for await (const item of row.inner) id(item)", "row.inner is not iterable"],
  ["for await (const item of await id(row)) id(item)", "(await id(...)) is not iterable"],
  ["for await (const item of id(row)) id(item)", "id(...) is not iterable, or id is not a function"],
  ["for (const [a] of list) id(a)", "list or an item of it is not iterable"],
  ["const all = [...list]; const [a] = row", "row is not iterable"],
  ['const all = [...list], [, a] = "a".match(/b/)', '"a".match(...) is not iterable (it is null)'],
  ["const { n: [a] } = row", "a part of row is not iterable"],
  ["let a; [a] = row", "row is not iterable"],
  ["[...list.map(([a]) => a)]", "an argument that is destructured is not iterable"],
  ["[...(function* () { yield* row; })()]", "row is not iterable"],
  ['throw new TypeError("not a function")', "not a function"],
];

describe.each(CASES)("%s", (code, message) => {
  it("is named in the outcome", async () => {
    const outcome = await project.exec(`${SETUP}${code};\nreturn 1;`);
    expect(outcome.error?.message, outcome.text).toBe(`TypeError: ${message}`);
    expect(outcome.error.line).toBe(code.includes("\n") ? 5 : 2);
  });

  it("is named for a program that catches it", async () => {
    const outcome = await project.exec(`${SETUP}try { ${code}; } catch (error) { return error.message; }`);
    expect(outcome.value, outcome.text).toBe(message);
  });
});

it.each([
  "try { row.totals(); } catch ({ message }) { return message; } finally { id(1); }",
  "try{row.totals()}catch(error){return error.stack.split('\\n')[0].slice('TypeError: '.length)}",
  "return (async () => row.totals())().catch((error) => error.message);",
  "return Promise.resolve().then(() => row.totals()).then(id, (error) => error.message);",
  "return new Promise(() => row.totals()).catch((error) => error.message);",
  "return ((await Promise.allSettled([(async () => row.totals())()]))[0] as any).reason.message;",
])("names it however it is caught: %s", async (code) => {
  const outcome = await project.exec(SETUP + code);
  expect(outcome.value, outcome.text).toBe("row.totals is not a function");
});

it("names it in a timer's callback", async () => {
  const { error } = await project.exec(`${SETUP}await new Promise(() => setTimeout(() => row.totals()));`);
  expect(error.message).toBe("TypeError: row.totals is not a function");
});
