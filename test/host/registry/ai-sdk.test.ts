import { dynamicTool, generateText, jsonSchema, stepCountIs, tool, zodSchema } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { expect, it } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { fromTools, toTool } from "../../../dist/index.js";
import { tempProject } from "../../support/project.js";

const N = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
const echo = (inputSchema, more = {}) => tool({ inputSchema, execute: (input) => input, ...more });
const projectOf = (tools, options, more) => tempProject({}, { providers: [fromTools("app", tools, options)], ...more });

/** A model that sends each program in turn. */
function modelOf(...programs) {
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  return new MockLanguageModelV3({
    async doGenerate() {
      const code = programs.shift();
      const call = { type: "tool-call", toolCallId: `c${programs.length}`, toolName: "fabric_exec" };
      const content = [code ? { ...call, input: JSON.stringify({ code }) } : { type: "text", text: "Done." }];
      return { content, finishReason: { unified: code ? "tool-calls" : "stop" }, usage, warnings: [] };
    },
  });
}

it("a model calls the SDK's tools through fabric_exec, and corrects a refused program", async () => {
  const weather = tool({
    description: "The weather in a city.",
    inputSchema: z.object({ city: z.string() }),
    outputSchema: z.object({ degrees: z.number() }),
    execute: async ({ city }) => ({ degrees: city.length }),
  });
  const fabric = await projectOf({ "get-weather": weather }, { risk: "read" }).fabric();
  const program = (field) => `return (await app.get_weather({ city: "Oslo" })).${field}`;
  const model = modelOf(program("degres"), program("degrees"));
  await generateText({ model, prompt: "Go.", tools: { fabric_exec: toTool(fabric) }, stopWhen: stepCountIs(5) });

  const { tools, prompt } = model.doGenerateCalls.at(-1);
  expect(tools[0].inputSchema).toEqual(fabric.tool().inputSchema);
  expect(tools[0].description).toContain(
    "app.get_weather({ city: string }): { degrees: number } // The weather in a city.",
  );
  expect(prompt.filter(({ role }) => role === "tool").map(({ content }) => content[0].output)).toEqual([
    { type: "error-text", value: expect.stringContaining('"degrees"') },
    { type: "text", value: "4" },
  ]);
});

it("the SDK's abort signal reaches a tool inside a program", async () => {
  const controller = new AbortController();
  let signal: AbortSignal | undefined;
  const execute = (_, { abortSignal }) => {
    signal = abortSignal;
    controller.abort();
    return new Promise(() => {});
  };
  const fabric = await projectOf({ wait: echo(undefined, { execute }) }, { risk: "read" }).fabric();
  const result = await toTool(fabric).execute({ code: "await app.wait()" }, { abortSignal: controller.signal });
  expect([result.status, signal?.aborted]).toEqual(["cancelled", true]);
});

it("tools ask by default, and needsApproval asks whatever is allowed", async () => {
  const tools = { plain: echo(jsonSchema(N)), pay: echo(jsonSchema(N), { needsApproval: async ({ n }) => n > 10 }) };
  const project = projectOf(tools, { risk: { pay: "read" } });
  const fabric = await project.fabric();
  await expect(fabric.call("app.plain", { n: 1 })).rejects.toThrow("approvals.execute");
  expect(await fabric.call("app.pay", { n: 1 })).toEqual({ n: 1 });
  await expect(fabric.call("app.pay", { n: 11 })).rejects.toThrow("the action wants it confirmed");

  const asked = [];
  const allowing = await project.open({ allow: ["all"], approve: ({ args }) => asked.push(args.n) && "once" });
  for (const n of [1, 11, 12]) expect(await allowing.call("app.pay", { n })).toEqual({ n });
  expect(asked).toEqual([11, 12]);
});

it("each of the SDK's forms of a schema validates", async () => {
  const validate = ({ n }) => ({ success: true, value: { n } });
  const tools = {
    plain: echo(jsonSchema(N)),
    checked: echo(jsonSchema(N, { validate })),
    lazy: echo(() => jsonSchema(N)),
    promised: echo(jsonSchema(Promise.resolve(N))),
    wrapped: echo(zodSchema(z3.object({ n: z3.number().refine((n) => n > 0, "is too small") }))),
    odd: dynamicTool({ inputSchema: jsonSchema({ type: "objekt" }), execute: (input) => input }),
  };
  const fabric = await projectOf(tools, { risk: "read" }).fabric();
  for (const name of ["plain", "checked", "lazy", "promised", "wrapped"]) {
    expect(await fabric.call(`app.${name}`, { n: "1" })).toEqual({ n: 1 });
    await expect(fabric.call(`app.${name}`, {})).rejects.toThrow("/n: is required");
  }
  await expect(fabric.call("app.wrapped", { n: 0 })).rejects.toThrow("/n: is too small");
  expect(await fabric.call("app.odd", { a: 1 })).toEqual({ a: 1 });
});

it("a streaming tool gives its last value, and the others as progress", async () => {
  async function* execute(_, { experimental_context }) {
    yield "loading";
    yield experimental_context;
  }
  const fabric = await projectOf({ load: echo(undefined, { execute }) }, { risk: "read", context: "Ada" }).fabric();
  const events = [];
  expect(await fabric.call("app.load", {}, { onEvent: (event) => events.push(event.message) })).toBe("Ada");
  expect(events).toContain("loading");
});

it("a tool without execute, and a risk for no tool, are refused", () => {
  expect(() => fromTools("app", { ask: tool({ inputSchema: z.object({}) }) })).toThrow("app.ask has no `execute`");
  expect(() => fromTools("app", {}, { risk: { typo: "read" } })).toThrow("app.typo");
});
