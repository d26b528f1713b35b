import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, it, onTestFinished } from "vitest";
import { call, program as childProgram, reportResults } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { piProject, program } from "../../support/pi-session.js";
import { CLI, readFiles } from "../../support/project.js";
import { durable, durableProject } from "../durable/support.js";
import { answering, CONFIG, componentProject, SHOP, settings, trust } from "./support.js";

const noisy = (n) => `import { stdout } from "node:process";
  import { log } from "node:console";
  const print = () => {
    console.log("a"), globalThis.console.info("b"), log("c"), process.stdout.write("d"), stdout.write("e");
  };
  print();
  ${answering(`(print(), ${n})`)}`;
const PRINTED = "a\nb\nc\nde";
const RELOAD = "await components.reload(); return shop.get()";

it("the CLI loads a component from a subfolder of its project, prints only the result, and ends", async () => {
  const project = await componentProject({ "shop.mjs": `setInterval(() => {}, 1000); ${noisy(7)}`, "sub/file": "" });
  const { code, stdout, stderr } = await project.cli(["run", "--cwd", "sub", "-e", "return shop.get()"]);
  expect([code, stdout, stderr]).toEqual([0, "7\n", `${PRINTED}> shop.get\n${PRINTED}`]);
  const large = await project.cli(["run", "--json", "-e", 'return "x".repeat(await shop.get() * 1e6)']);
  expect(JSON.parse(large.stdout).value).toHaveLength(7e6);
  expect(await project.cli(["run", "-e", "throw new Error(await shop.get())"])).toMatchObject({ code: 1 });
});

it("the MCP server loads and reloads a component, whose output stays off the protocol", async () => {
  const project = await componentProject({ "shop.mjs": noisy(7) });
  const client = new Client({ name: "test", version: "1" });
  const { cwd, env } = project;
  const args = [CLI, "mcp", "--allow", "execute"];
  const transport = new StdioClientTransport({ command: process.execPath, args, cwd, env, stderr: "pipe" });
  let stderr = "";
  transport.stderr.on("data", (text) => (stderr += text));
  await client.connect(transport);
  onTestFinished(() => client.close());
  const run = async (code) => (await client.callTool({ name: "fabric_exec", arguments: { code } })).content[0].text;
  expect((await client.listTools()).tools[0].description).toMatch(/Also: .*components.*shop/);
  expect(await run("return shop.get()")).toBe("7");
  project.write({ "shop.mjs": noisy(8) });
  await trust(project);
  expect(await run(RELOAD)).toBe("8");
  await expect.poll(() => stderr).toBe(PRINTED.repeat(4));
});

describeWithPi("components with Pi", () => {
  it("are trusted by /fabric trust, and reloaded", async () => {
    const project = await piProject({ files: { [CONFIG]: settings(SHOP), "shop.mjs": noisy(7) } });
    const pi = project.rpc({ answer: () => ({ confirmed: true }) });
    await pi.command("/fabric trust");
    const both = 'return [await shop.get(), (await components.status("pi")).id].join()';
    expect(await pi.prompt(program(both))).toBe("7,fabric.provider.pi");
    project.write({ "shop.mjs": noisy(8) });
    expect(await pi.prompt(program(RELOAD))).toContain("is not trusted");
    await pi.command("/fabric trust");
    expect(await pi.prompt(program(RELOAD))).toBe("8");
  }, 90_000);

  it("serve a child's program and its tools, also in the resident host, which stores no config of theirs", async () => {
    const project = await durableProject({
      code: [childProgram("return shop.get()"), reportResults],
      tool: [call("shop_get", {}), reportResults],
    });
    project.write({ "shop.mjs": `export default ({ token }) => (${answering("token.length").slice(15, -1)});` });
    await trust(project, "shop.mjs");
    const components = [{ ...SHOP, config: { token: "s3cret-token" } }];
    const { agents } = await project.join("one", { config: { components } });
    const { id } = await agents.spawn(durable("code", { recursive: true }));
    expect((await agents.wait({ id })).text).toBe('["12"]');
    expect((await agents.run({ task: "tool", tools: ["shop.get"] })).text).toBe('["12"]');
    expect(Object.values(readFiles(project.home)).filter((text) => text.includes("s3cret"))).toEqual([]);
  }, 90_000);
});
