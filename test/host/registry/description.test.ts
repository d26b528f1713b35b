import { expect, it } from "vitest";
import { tempProject } from "../../support/project.js";

const action = (description, more = {}) => ({ description, risk: "read", input: true, run: () => 1, ...more });

it.each(["typescript", "python"])("in %s, the tool says nothing of what was removed or is denied", async (kernel) => {
  const actions = { list: action("List."), refund: action("Refund.", { risk: "network" }) };
  const project = tempProject({}, { providers: [{ name: "shop", description: "", actions }] });
  const executor = { kernel };
  const bare = JSON.stringify((await project.open({ config: { executor }, adapt: () => undefined })).tool());
  expect(bare).not.toMatch(/\b(?:pi|tools|store|tasks|http)\.|fetch|agent|Also/);
  expect(bare).toContain("shop.refund(");

  const approvals = { execute: "deny", network: "deny", refs: { "store.get": "deny", "tools.call": "deny" } };
  const { description } = (await project.open({ config: { executor, approvals } })).tool();
  expect(description).not.toMatch(/pi\.bash|`background`|fetch|http\.|refund|get\(key\)|tools\.call/);
  for (const kept of ["pi.read(", "shop.list(", "tools.search("]) expect(description).toContain(kept);
});

it("a search finds the action whose description starts with the query", async () => {
  const actions = {
    "API-create-a-comment": action("Notion | Create comment"),
    "API-create-a-database": action("Notion | Create a database"),
    "API-retrieve-a-page": action("Notion | Retrieve a page"),
    "API-post-page": action("Notion | Create a page"),
  };
  const fabric = await tempProject({}, { providers: [{ name: "notion", description: "", actions }] }).fabric();
  expect((await fabric.call("tools.search", { query: "create a page" }))[0].name).toBe("API-post-page");
});

it.each([
  ["typescript", "return JSON.parse(await server.get())", "Its text is in .text"],
  ["python", "import json\nreturn json.loads(await server.get())", 'Its text is in ["text"]'],
])("in %s, parsing a tool's reply is pointed to its text", async (kernel, code, advice) => {
  const properties = { text: { type: "string" }, content: { type: "array" } };
  const get = action("Get.", { output: { type: "object", properties, additionalProperties: false } });
  const providers = [{ name: "server", description: "", actions: { get } }];
  const outcome = await tempProject({}, { providers, config: { executor: { kernel } } }).exec(code);
  expect(outcome).toMatchObject({ status: "rejected", text: expect.stringContaining(advice) });
});
