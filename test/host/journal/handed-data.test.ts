// Whoever is handed data may change it, and whoever hands it over may go on changing it.
import { describe, expect, it } from "vitest";
import { FabricError } from "../../../dist/index.js";
import { tempProject } from "../../support/project.js";

const numbers = (length) => Array.from({ length }, (_, id) => ({ id }));

/** Actions named `do…` are effects, and the rest are reads. */
function hosting(handlers, more = {}) {
  const action = ([name, run]) => [
    name,
    {
      description: "For tests.",
      risk: name.startsWith("do") ? "write" : "read",
      input: { type: "object" },
      ...(typeof run === "function" ? { run } : run),
    },
  ];
  const actions = Object.fromEntries(Object.entries(handlers).map(action));
  return tempProject({}, { providers: [{ name: "host", description: "For tests.", actions, ...more }] });
}

it("a result is what the handler returned, though it goes on changing", async () => {
  const queue = numbers(300_000);
  const project = hosting({
    list() {
      setImmediate(() => queue.reverse());
      return { queue };
    },
  });
  const result = await (await project.fabric()).call("host.list");
  expect(result.queue.filter(({ id }, at) => id !== at).length).toBe(0);
});

it("a result is what the handler returned, though the next call changes it", async () => {
  const queue = [1];
  const project = hosting({ list: () => queue, clear: () => queue.pop() });
  expect((await project.exec("return Promise.all([host.list({}), host.clear({})])")).value).toEqual([[1], 1]);
});

describe.each([3, 100_000])("with %i rows", (length) => {
  const rows = `Array.from({ length: ${length} }, (_, id) => ({ id }))`;

  it("a read is replayed though its handler has changed its arguments", async () => {
    let reads = 0;
    const project = hosting({
      count({ rows }) {
        Object.assign(rows.pop(), { all: rows });
        Object.assign(rows[0], { all: rows, big: 1n });
        return ++reads;
      },
      doPay() {},
    });
    const first = await project.exec(`await host.doPay({ sum: await host.count({ rows: ${rows} }) })`);
    const second = await project.exec("", { resume: first.runId });
    expect([first.error, second.calls.map(({ replayed }) => replayed)]).toEqual([undefined, [true, true]]);
  });

  it("a handler's call is replayed as it was, though the handler has changed the result", async () => {
    const project = hosting({
      list: () => numbers(length),
      last: async (_, { call }) => (await call("host.list")).pop().id,
      doPay() {},
    });
    const first = await project.exec("const id = await host.last({}); await host.doPay({ id }); return id");
    const second = await project.exec("", { resume: first.runId });
    expect([second.value, second.calls.at(-1).replayed]).toEqual([length - 1, true]);
  });

  it("calls start in order behind one whose arguments are being copied", async () => {
    const order = [];
    const note = ({ n }) => void order.push(n);
    const project = hosting({ look: note, doPay: note });
    const code = `const rows = ${rows};
      await Promise.all([host.look({ n: 0, rows }), host.look({ n: 1 }), host.doPay({ n: 2, rows }), host.look({ n: 3 })])`;
    expect([(await project.exec(code)).error, order]).toEqual([undefined, [0, 1, 2, 3]]);
  });
});

it("the journal keeps a run as it ended, though the caller changes what it got", async () => {
  const project = hosting({ list: () => numbers(2) });
  const fabric = await project.fabric();
  const outcome = await project.exec('print("one"); return [1, 2]');
  outcome.value.push(outcome.value);
  outcome.logs.pop();
  expect(await fabric.runs.get(outcome.runId)).toMatchObject({ value: [1, 2], logs: ["one"] });
  (await fabric.call("host.list")).pop();
  expect((await fabric.runs.get((await fabric.runs.list())[0].id)).value).toEqual(numbers(2));
});

it("a program gets its payloads as they were given", async () => {
  const [fabric, payloads] = [await tempProject().fabric(), {}];
  const runs = ["a", "b"].map((name) =>
    fabric.exec({ code: "return π.name", payloads: Object.assign(payloads, { name }) }),
  );
  expect((await Promise.all(runs)).map(({ value }) => value)).toEqual(["a", "b"]);
});

describe("a faulty provider harms only its own call", () => {
  const raise = (error) => () => {
    throw error;
  };
  it.each([
    ["an error that has no text", raise(Object.create(null)), "cannot be put into words"],
    ["details that are not data", raise(new FabricError("odd", "oops", { details: { retry() {} } })), "oops"],
    ["an image without data", (_, { attach }) => attach({ type: "image" }), "base64"],
    [
      "a promise in the result that rejects before its turn",
      () => [new Promise((resolve) => setTimeout(resolve, 20)), Promise.reject(new Error("oops"))],
      "oops",
    ],
  ])("%s", async (_, act, message) => {
    const { value } = await hosting({ act }).exec("try { await host.act({}) } catch (error) { return error.message }");
    expect(value).toContain(message);
  });

  it.each([
    [null, "succeeded"],
    [false, "succeeded"],
    ["", "succeeded"],
    [Promise.resolve(), "succeeded"],
    [Promise.resolve("oops"), "failed"],
    [new Error("oops"), "failed"],
  ])("a `failure` that gives %s", async (failure, outcome) => {
    const { calls } = await hosting({ act: { run: () => 1, failure: () => failure } }).exec("await host.act({})");
    expect(calls).toMatchObject([{ outcome }]);
  });

  it.each([
    ["throws", raise(new Error("oops"))],
    ["rejects", () => Promise.reject(new Error("oops"))],
  ])("an effect whose `failure` %s is not repeated", async (_, failure) => {
    let made = 0;
    const project = hosting({ doPay: { run: () => ++made, failure } });
    const first = await project.exec("await host.doPay({}); throw 1");
    const second = await project.exec("return host.doPay({})", { resume: first.runId });
    expect([first.notes[0], second.value, made]).toEqual([expect.stringMatching(/host.doPay.*oops/), 1, 1]);
  });

  it("an effect whose result cannot be read is not repeated", async () => {
    let made = 0;
    const project = hosting({ doPay: () => ({ made: ++made, toJSON: raise(new Error("closed")) }) });
    const first = await project.exec("await host.doPay({})");
    const second = await project.exec("", { resume: first.runId });
    expect([first.error.code, second.error.code, made]).toEqual(["result_lost", "result_lost", 1]);
  });

  it("a fact that is not JSON", async () => {
    const project = hosting({ look: (_, { remember }) => remember({ id: 1n }), doPay: () => 1 });
    expect((await project.exec("await host.look({}); return host.doPay({})")).value).toBe(1);
  });

  it("`caveats` that throws", async () => {
    const project = hosting({ look: (_, { remember }) => remember(1) }, { caveats: raise(new Error("oops")) });
    const outcome = await project.exec("await host.look({}); return 1");
    expect(outcome).toMatchObject({ value: 1, notes: [expect.stringContaining("oops")] });
  });
});
