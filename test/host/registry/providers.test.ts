import { describe, expect, it, onTestFinished } from "vitest";
import { createFabric, defineAction, FabricError, Type } from "../../../dist/index.js";
import { tempProject } from "../../support/project.js";

const action = (description, run, more = {}) =>
  defineAction({
    description,
    risk: "read",
    input: Type.Object({ id: Type.Optional(Type.String()) }, { additionalProperties: false }),
    run,
    ...more,
  });

const shop = {
  name: "shop",
  description: "Orders.",
  actions: {
    listOrders: action("List every order, and the order of each.", () => new Map([["7", new Date(0)]])),
    order: action("Fetch one.", ({ id }) => ({ id }), {
      output: Type.Object({ id: Type.String() }, { additionalProperties: false }),
    }),
    refund: action("Give money back for an order.", () =>
      Promise.reject(new FabricError("too_late", "It has shipped.", { details: { days: 3 } })),
    ),
    manifest: action("Read a file by way of the gate.", ({ id }, { call }) => call("pi.read", { file: id })),
  },
};
const withShop = () => tempProject({ note: "hello" }, { providers: [shop] });

describe("a provider of one's own", () => {
  it.each([
    ['shop.order({ ID: "7" })', { id: "7" }],
    ["shop.listOrders()", { 7: "1970-01-01T00:00:00.000Z" }],
    ["shop.refund().catch((e) => [e.code, e.message, e.days])", ["too_late", "It has shipped.", 3]],
    ['shop.manifest({ id: "note" })', "hello"],
  ])("answers %s", async (call, expected) => {
    expect((await withShop().exec(`return ${call}`)).value).toEqual(expected);
  });

  it("has its output type checked", async () => {
    expect((await withShop().exec("return (await shop.order()).name")).status).toBe("rejected");
  });

  it("cannot bypass the gate by a nested call", async () => {
    const { error, calls } = await withShop().exec('return shop.manifest({ id: "../elsewhere" })');
    expect(error.code).toBe("denied");
    expect(calls).toMatchObject([{ outcome: "failed" }, { ref: "pi.read", outcome: "denied", parent: 0 }]);
  });

  it("makes many nested calls at once without a warning", async () => {
    const warnings = [];
    const hear = (warning) => warnings.push(warning.name);
    process.on("warning", hear);
    onTestFinished(() => void process.off("warning", hear));
    const all = action("List often.", (_, { call }) => Promise.all(Array.from({ length: 30 }, () => call("pi.ls"))));
    const project = tempProject({}, { providers: [{ name: "many", description: "", actions: { all } }] });
    expect([(await project.exec("return (await many.all()).length")).value, warnings]).toEqual([30, []]);
  });

  it("is called directly through the same gate", async () => {
    const fabric = await withShop().fabric();
    expect(await fabric.call("shop.order", { id: "7" })).toEqual({ id: "7" });
    await expect(fabric.call("shop.order", { id: 7 })).rejects.toMatchObject({
      code: "invalid_arguments",
      message: expect.stringContaining("/id"),
    });
    await expect(fabric.call("shop.refund")).rejects.toMatchObject({ code: "too_late" });
    await expect(fabric.call("order")).rejects.toThrow('"shop.order"');
  });

  it("can be added and removed later", async () => {
    const fabric = await tempProject().fabric();
    const remove = fabric.register(shop);
    expect((await fabric.exec({ code: "return shop.order()" })).status).toBe("completed");
    remove();
    expect((await fabric.exec({ code: "return shop.order()" })).status).toBe("rejected");
  });

  it.each([
    [{ ...shop, name: "pi" }, "already"],
    [{ ...shop, name: "JSON" }, "another name"],
    [{ name: "a" }, "actions"],
    [{ name: "a", actions: { b: { ...shop.actions.order, risk: "safe" } } }, "a.b needs a `risk`"],
  ])("is refused when it is malformed (%#)", async (provider, words) => {
    await expect(createFabric({ home: tempProject().home, providers: [provider] })).rejects.toThrow(words);
  });
});

describe("tools", () => {
  it.each([
    ['(await tools.providers()).find((p) => p.name === "shop")', { name: "shop", description: "Orders." }],
    ['(await tools.search("order"))[0].ref', "shop.order"],
    ['(await tools.search({ query: "money back", limit: 1 })).map((a) => a.ref)', ["shop.refund"]],
    ['await tools.search("zebra")', []],
    ['(await tools.list({ provider: "shop", limit: 2 })).map((a) => a.name)', ["listOrders", "order"]],
    [
      '(await tools.catalog({ provider: "shop", limit: 1 })).map((p) => [p.name, p.total, p.actions.length])',
      [["shop", 4, 1]],
    ],
    ['(await tools.describe({ ref: "pi.write" })).inputSchema.required', ["path", "content"]],
    ['await tools.call({ ref: "pi.read", args: { file_path: "note" } })', "hello"],
    ['await tools.call("pi.read", "note")', "hello"],
  ])("%s", async (expression, expected) => {
    const { value, text } = await withShop().exec(`return ${expression}`);
    expect(value, text).toEqual(expected);
  });

  it.each([
    ['tools.call({ ref: "grep", args: {} })', "rejected", "pi.grep"],
    ['tools.call({ ref: "gr" + "ep" })', "failed", "pi.grep"],
    ['tools.read("note")', "rejected", "pi.read"],
    ['tools.describe("shop.ordr")', "rejected", "shop.order"],
    ['tools.list({ provider: "shp" })', "failed", "shop"],
  ])("%s says what to write", async (expression, status, words) => {
    expect(await withShop().exec(`return ${expression}`)).toMatchObject({
      status,
      error: { message: expect.stringContaining(words) },
    });
  });

  it("records a generic call as the call that it makes", async () => {
    expect(
      (await withShop().exec('await tools.call({ ref: "pi.write", args: { path: "a", content: "" } })')).calls,
    ).toMatchObject([{ ref: "pi.write", risk: "write" }]);
  });
});
