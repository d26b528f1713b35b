import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { type } from "arktype";
import * as v from "valibot";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod/v3";
import { ROOT, start, tempProject } from "../../support/project.js";
import { sharedProject } from "../../support/shared-project.js";

const isEven = (count) => count % 2 === 0;
const toDate = (text) => new Date(text);
const withZod = (zod) =>
  zod.object({
    count: zod.number().refine(isEven, "must be even"),
    size: zod.enum(["small", "large"]).default("small"),
    day: zod
      .string()
      .regex(/^\d+-01-02T/i)
      .transform(toDate),
  });
const withValibot = v.object({
  count: v.pipe(v.number(), v.check(isEven, "must be even")),
  size: v.optional(v.picklist(["small", "large"]), "small"),
  day: v.pipe(v.string(), v.transform(toDate)),
});
const INPUTS = {
  zod4: withZod(z),
  zod3: withZod(z3),
  mini: mini.object({
    count: mini.number().check(mini.refine(isEven, "must be even")),
    size: mini._default(mini.enum(["small", "large"]), "small"),
    day: mini.pipe(mini.string(), mini.transform(toDate)),
  }),
  valibot: withValibot,
  converted: toStandardJsonSchema(withValibot),
  arktype: type({
    count: type("number").narrow((count, context) => isEven(count) || context.mustBe("even")),
    size: "'small' | 'large' = 'small'",
    day: type("string").pipe(toDate),
  }),
};
const DAY = "2020-01-02t00:00:00Z";
const action = (input, more = {}) => ({ description: "Test.", risk: "read", input, run: (args) => args, ...more });
const providers = (actions) => [{ name: "shop", description: "", actions }];
const run = ({ count, size, day }) => `${count + 2} ${size} ${day.getUTCFullYear()}`;

describe.each(Object.keys(INPUTS))("an input of %s", (name) => {
  const project = sharedProject({ providers: providers({ order: action(INPUTS[name], { run }) }) });

  it("gives the handler repaired, defaulted and transformed arguments", async () => {
    const outcome = await project.exec(`return shop.order({ Count: "2", day: "${DAY}" })`);
    expect(outcome.value, outcome.text).toBe("4 small 2020");
  });

  it("refuses what fails a refinement, and before the run what has the wrong shape", async () => {
    const { error } = await project.exec(`return shop.order({ count: 3, day: "${DAY}" })`);
    expect(error).toMatchObject({ code: "invalid_arguments", message: expect.stringMatching(/\/count: .*even/) });
    expect((await project.exec(`return shop.order({ count: 2, size: "huge", day: "${DAY}" })`)).status).toBe(
      "rejected",
    );
  });

  it("has its signature in the description", () => {
    const line = project.fabric.tool().description.match(/^shop\.order\(.*/m)[0];
    for (const field of [/count: number/, /day: string/, /size\?: "\w+" \| "\w+"/]) expect(line).toMatch(field);
  });
});

it("arguments are parsed once before the question, for the footprint, preview and view too", async () => {
  const asked = [];
  const input = z.object({
    id: z
      .string()
      .refine(async (id) => id !== "0")
      .transform((id) => `#${id}`),
  });
  const refund = action(input, {
    risk: "network",
    footprint: ({ id }) => ({ writes: [`shop:${id}`] }),
    preview: ({ id }) => `-${id}`,
    view: (result, { id }) => `${result.id} ${id}`,
  });
  const approve = (request) => asked.push(request) && "once";
  const project = tempProject({}, { providers: providers({ refund }), approve });
  expect((await project.exec('return shop.refund({ id: "0" })')).error.code).toBe("invalid_arguments");
  expect((await project.exec('return shop.refund({ id: "7", forse: true })')).status).toBe("rejected");
  expect((await project.exec('return shop.refund({ id: "7" })')).text).toBe("#7 #7");
  expect(asked).toMatchObject([{ args: { id: "7" }, resources: ["shop:#7"], diff: "-#7" }]);
});

it("an output types and parses the result, and an effect whose result does not fit counts as done", async () => {
  const output = z.object({ total: z.number().default(0) });
  const actions = { get: action(true, { output }), set: action(true, { output, risk: "write" }) };
  const project = tempProject({}, { providers: providers(actions) });
  expect((await project.exec("return shop.get({ secret: 1 })")).value).toEqual({ total: 0 });
  expect((await project.exec("return (await shop.get({})).totl")).status).toBe("rejected");
  expect((await project.exec('return shop.get({ total: "x" })')).error.message).toContain("/total");
  const lost = await project.exec('return shop.set({ total: "x" })');
  expect([lost.error.code, lost.calls[0].outcome]).toEqual(["result_lost", "succeeded"]);
});

it.each([
  ["zod", z.object({}), z.looseObject({})],
  ["zod 3", z3.object({}), z3.object({}).passthrough()],
  ["valibot", v.object({}), v.looseObject({})],
  ["valibot's converter", toStandardJsonSchema(v.object({})), toStandardJsonSchema(v.looseObject({}))],
])("with %s, a key that would be dropped is refused, and one that is kept arrives", async (_, drops, keeps) => {
  const actions = { drops: action(drops), keeps: action(keeps) };
  const fabric = await tempProject({}, { providers: providers(actions) }).fabric();
  await expect(fabric.call("shop.drops", { other: 1 })).rejects.toThrow("/other");
  expect(await fabric.call("shop.keeps", { other: 1 })).toEqual({ other: 1 });
});

it("a library that gives no JSON Schema still validates", async () => {
  const validate = ({ n }) => (n ? { value: n } : { issues: [{ message: "is missing", path: [{ key: "n" }] }] });
  const input = { "~standard": { version: 1, vendor: "other", validate } };
  const fabric = await tempProject({}, { providers: providers({ get: action(input) }) }).fabric();
  expect(await fabric.call("shop.get", { n: 1 })).toBe(1);
  await expect(fabric.call("shop.get", {})).rejects.toThrow("/n: is missing");
});

it.each([
  [{ type: "objekt" }, /objekt.*Correct that keyword/],
  [{ properties: { a: { $ref: "#/nope" } } }, /#\/nope/],
  [{ $ref: "#" }, /leads back to itself/],
  [{ id: z.string() }, /z\.object/],
  [new (class Schema {})(), /neither a JSON Schema nor a Standard Schema/],
])("an input that cannot be read is refused at once: %#", async (input, message) => {
  const opening = tempProject({}, { providers: providers({ order: action(input) }) }).fabric();
  await expect(opening).rejects.toMatchObject({ code: "invalid_provider", message: expect.stringMatching(message) });
  await expect(opening).rejects.toThrow("The `input` of the action shop.order");
});

it.each([
  ["typescript", "return shop.logs({ since: {} })", "level?: string"],
  ["python", "return await shop.logs(since={})", "level: str = ..."],
])("in %s, a required field that has a default may be left out", async (kernel, code, declared) => {
  const level = { type: "string", default: "info" };
  const since = { properties: { days: { default: 1 } }, required: ["days"] };
  const logs = action({ type: "object", properties: { level, since }, required: ["level"] });
  const project = tempProject({}, { providers: providers({ logs }), config: { executor: { kernel } } });
  expect((await project.exec(code)).value).toEqual({ level: "info", since: { days: 1 } });
  const fabric = await project.fabric();
  expect(await fabric.declarations()).toContain(declared);
  expect(fabric.tool().description).toContain(`shop.logs(${kernel === "python" ? "*, " : "{ "}${declared}`);
});

it("a host's TypeScript gets the handler's types, and takes the AI SDK's tools both ways", async () => {
  const project = tempProject({
    "host.mts": `
      import { jsonSchema, tool, type ToolSet } from "ai";
      import { type } from "arktype";
      import { createFabric, defineAction, fromTools, toTool, Type } from "fabric-exec";
      import * as v from "valibot";
      import { z } from "zod";
      import { z as z3 } from "zod/v3";
      const common = { description: "", risk: "read" } as const;
      const actions = {
        a: defineAction({ ...common, input: z.object({ n: z.string().transform(Number) }), run: ({ n }) => n.wrong }),
        b: defineAction({ ...common, input: z3.object({ n: z3.number().default(1) }), run: ({ n }) => n.wrong }),
        c: defineAction({ ...common, input: v.object({ n: v.number() }), output: z.number(), run: ({ n }) => n.wrong }),
        d: defineAction({ ...common, input: type({ n: "number" }), run: ({ n }) => n.wrong }),
        e: defineAction({ ...common, input: Type.Object({ n: Type.Number() }), run: ({ n }) => n.wrong }),
      };
      const one = tool({ inputSchema: z.object({ n: z.number() }), needsApproval: ({ n }) => n > 1, execute: ({ n }) => n });
      const two = tool({ inputSchema: jsonSchema<{}>({}), execute: async () => 2 });
      const providers = [{ name: "own", description: "", actions }, fromTools("sdk", { one, two }, { risk: { one: "read" } })];
      export const tools: ToolSet = { fabric_exec: toTool(await createFabric({ providers })) };`,
  });
  mkdirSync(project.path("node_modules"));
  symlinkSync(ROOT, project.path("node_modules/fabric-exec"));
  for (const name of ["ai", "arktype", "valibot", "zod", "@types"])
    symlinkSync(join(ROOT, "node_modules", name), project.path(`node_modules/${name}`));
  const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node", "host.mts"];
  const { stdout } = await start(join(ROOT, "node_modules/.bin/tsc"), flags, { cwd: project.cwd }).done;
  expect(
    stdout
      .trim()
      .replace(/^.*error TS\d+: /gm, "")
      .split("\n"),
  ).toEqual(Array(5).fill("Property 'wrong' does not exist on type 'number'."));
});
