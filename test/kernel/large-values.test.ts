import { describe, expect, it } from "vitest";
import { tempProject } from "../support/project.js";
import { demo } from "../support/table.js";

const ROWS = `(count) => Array.from({ length: count }, (_, id) => ({
  id, [id]: id / 3, text: "é\\0寸\\ud800" + id, none: null, list: [[], {}, [id, true]], ["__proto__"]: 1 }))`;
const rows = new Function(`return ${ROWS}`)();

describe.each(["quickjs", "native"])("a value with many parts, on %s", (runtime) => {
  const config = { executor: { runtime } };

  it("arrives whole in both directions", async () => {
    const { value, text } = await tempProject({}, { providers: [demo], config }).exec(
      `return (await demo.echo({ value: (${ROWS})(20_000) })).value`,
    );
    expect(JSON.stringify(value), text.slice(0, 500)).toBe(JSON.stringify(rows(20_000)));
  });

  it("keeps its place among small calls, replies and logs", async () => {
    const seen = [];
    const run = ({ name, data }) => {
      seen.push(name);
      return data;
    };
    const order = { name: "order", actions: { note: { description: "", risk: "read", input: {}, run } } };
    const { value, logs } = await tempProject({}, { providers: [order], config }).exec(`
      const sizes = [1, 20_000, 2, 3000, 3000, 3000, 3];
      const lengths = await Promise.all(sizes.map(async (size, name) => (await order.note({ name, data: (${ROWS})(size) })).length));
      print("last");
      return lengths`);
    expect([value, seen, logs]).toEqual([[1, 20_000, 2, 3000, 3000, 3000, 3], [0, 1, 2, 3, 4, 5, 6], ["last"]]);
  });

  it("has only the keys that hold something, however many they are", async () => {
    const wide = (last) => ({ ...Object.fromEntries(Array.from({ length: 9000 }, (_, n) => [`k${n}`, n])), last });
    const run = ({ kind }) => wide([1, undefined, Promise.resolve(undefined)][kind]);
    const source = { name: "source", actions: { get: { description: "", risk: "read", input: {}, run } } };
    const { value, text } = await tempProject({}, { providers: [source], config }).exec(
      "return Promise.all([0, 1, 2].map(async (kind) => Object.keys(await source.get({ kind })).length))",
    );
    expect(value, text).toEqual([9001, 9000, 9000]);
  });
});

describe("a value with many parts", () => {
  it("is replayed to a program that moves to another worker", async () => {
    const project = tempProject({}, { providers: [demo] });
    const types = [];
    const waiting = [1, 2, 3, 4].map((n) =>
      project.exec(
        `const { value } = await demo.echo({ value: (${ROWS})(${n}000) }); await new Promise((r) => setTimeout(r, 1500)); return value.at(-1).id`,
        {},
        { onEvent: ({ type }) => types.push(type) },
      ),
    );
    await expect.poll(() => types.filter((type) => type === "call_ended").length, { timeout: 20_000 }).toBe(4);
    await Promise.all([1, 2, 3, 4].map(() => project.exec("for (;;);", { timeoutMs: 500 })));
    expect((await Promise.all(waiting)).map(({ value, calls }) => [value, calls.length])).toEqual(
      [999, 1999, 2999, 3999].map((id) => [id, 1]),
    );
  });
});
