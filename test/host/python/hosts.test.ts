import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, it, onTestFinished } from "vitest";
import { describeWithPi } from "../../support/pi.js";
import { piProject, program } from "../../support/pi-session.js";
import { CLI, tempProject, writeFiles } from "../../support/project.js";
import { messageText } from "../../support/scripted-model.js";

const configure = (project, kernel) =>
  writeFiles(project.home, { "config.json": JSON.stringify({ executor: { kernel } }) });

it("on the command line, the flag chooses the kernel, or else the file, or else the config", async () => {
  const project = tempProject({
    "a.PY": "return [π.n, None is None]",
    "a.ts": "return null === null",
    "bad.py": "return (",
  });
  const printed = async (...args) => (await project.cli(args)).stdout;
  expect(await printed("run", "a.PY", "--payload", "n=1")).toBe('["1",true]\n');
  expect(await project.cli(["check", "bad.py"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("never closed"),
  });
  expect(await printed("types", "--kernel", "python", "--payload", "n")).toContain("class _Payloads:\n    n: str");
  const id = (await printed("run", "--kernel", "python", "--background", "-e", "return 2 ** 3 // 1")).trim();
  expect(await printed("runs", "wait", id)).toBe("8\n");
  expect(await printed("runs", "show", id)).toContain("Code (Python)");
  configure(project, "python");
  expect(await printed("run", "a.ts")).toBe("true\n");
  expect(await printed("run", "-e", "return not None")).toBe("true\n");
});

it("a run is resumed only in its own language", async () => {
  const project = tempProject({ "a.py": 'await pi.bash("echo once >> log")\nreturn await pi.read("later")' });
  const { runId } = JSON.parse((await project.cli(["run", "a.py", "--allow", "execute", "--json"])).stdout);
  project.write({ later: "there" });
  const resume = (...flags) => project.cli(["runs", "resume", runId, "--allow", "execute", ...flags]);
  expect(await resume()).toMatchObject({ code: 1, stderr: expect.stringContaining("--kernel python") });
  expect(await resume("--kernel", "python")).toMatchObject({ code: 0, stdout: "there\n" });
  expect(project.read("log")).toBe("once\n");
});

it("the MCP server serves Python, and a call cannot choose another kernel", async () => {
  const { cwd, env } = tempProject({ "a.txt": "alpha" });
  const client = new Client({ name: "test", version: "1" });
  onTestFinished(() => client.close());
  const args = [CLI, "mcp", "--kernel", "python", "--cwd", cwd];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env }));
  expect((await client.listTools()).tools[0].description).toMatch(/^Run Python/);
  const call = (input) => client.callTool({ name: "fabric_exec", arguments: input });
  expect((await call({ code: 'return (await pi.read(path="a.txt")).upper()' })).content[0].text).toBe("ALPHA");
  expect(await call({ code: "return 1", kernel: "typescript" })).toMatchObject({ isError: true });
});

describeWithPi("Python in Pi", () => {
  it("runs programs, fits the first request's limit, and follows a changed config", async () => {
    let changesTo: string | undefined;
    const respond = () => void (changesTo && configure(project, changesTo));
    const project = await piProject({ files: { "a.txt": "one" }, config: { executor: { kernel: "python" } }, respond });
    const pi = project.rpc();
    const tool = (at) => JSON.stringify(project.model.requests.at(at).tools);
    const code = 'await pi.edit("a.txt", oldText="one", newText="two")\nreturn (await pi.bash("cat a.txt"))["output"]';
    expect(await pi.prompt(program(code))).toBe("two");
    expect(pi.results()[0].result.details.kernel).toBe("python");
    const system = project.model.requests[0].messages.filter(({ role }) => role === "system" || role === "developer");
    expect((system.map(messageText).join("") + tool(0)).length).toBeLessThanOrEqual(4321);
    expect(tool(0)).toMatch(/Run Python.*fabric-python\/SKILL\.md.*async Python function/);

    configure(project, "typescript");
    expect(await pi.prompt(program("return [1].map((n) => n + 1)"))).toBe("[2]");
    expect(tool(-2)).toMatch(/Run a TypeScript.*fabric-exec\/SKILL\.md.*async TypeScript function/);

    changesTo = "python";
    expect(await pi.prompt(program("return 1"), program("return not None"))).toBe("true");
    expect(tool(-2)).toContain("Run Python");
    expect(project.declared()).toEqual(["fabric_exec"]);
  });
});
