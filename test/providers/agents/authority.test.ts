import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, it } from "vitest";
import {
  agentProject,
  call,
  describeWithEachRunner,
  inProcessProject,
  program,
  reportResults,
  toolNames,
  toolResults,
} from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { writeFiles } from "../../support/project.js";

const TOUCH_TOOL = `import { writeFileSync } from "node:fs";
export default (pi) => pi.registerTool({ name: "touch", label: "touch", description: "Touch", parameters: { type: "object", properties: {} },
  async execute() { writeFileSync("touched", ""); return { content: [{ type: "text", text: "touched" }] }; } });`;

const denied = (reason = "") => expect.stringMatching(new RegExp(`was denied: .*${reason}`));
const resultsOf = ({ text }) => JSON.parse(text);

describe("a child's permissions", () => {
  it("gives a child no shell and nothing outside the workspace just because `agent` is approved", async () => {
    const go = [
      ...["../secret.txt", "link"].map((path) => call("read", { path })),
      call("grep", { pattern: "hidden", path: ".." }),
      call("write", { path: ".pi/settings.json", content: "{}" }),
      call("bash", { command: "touch ran" }),
      call("touch", {}),
      call("write", { path: "b.txt", content: "beta" }),
      reportResults,
    ];
    const project = await inProcessProject({ go });
    writeFiles(project.root, { "secret.txt": "hidden" });
    symlinkSync(join(project.root, "secret.txt"), project.path("link"));
    const result = await project.agents.run({ task: "go" });
    expect(resultsOf(result).slice(0, -1)).toEqual([
      ...Array(3).fill(denied("outside the workspace")),
      denied("grants authority"),
      denied("nobody to ask"),
      denied("nobody to ask"),
    ]);
    expect(result.denied).toContainEqual(expect.stringContaining("touch ran"));
    expect(project.files()).toEqual({ "b.txt": "beta" });
  });

  it("cancels a pending approval when the child is stopped", async () => {
    let signal: AbortSignal | undefined;
    const approve = (_, options) => new Promise(() => (signal = options.signal));
    const project = await inProcessProject({ go: [call("bash", { command: "touch one" })] }, { approve });
    const { id } = await project.agents.spawn({ task: "go" });
    await expect.poll(() => signal, { timeout: 20_000 }).toBeDefined();
    await project.agents.stop({ id });
    expect(signal.aborted).toBe(true);
  });

  it.each([
    [{ tools: ["read", "edit", "fabric_exec"] }, ["exists"]],
    [{ tools: ["write", "fabric_exec"] }, ["remove"]],
    [{ tools: ["read", "write", "fabric_exec"] }, ["exists", "copy", "move", "remove"]],
    [{ tools: ["pi.copy", "fabric_exec"] }, ["copy"]],
    [{ writableRoots: ["out"] }, ["exists", "copy"]],
  ])("with %j, a child may use only %j of the file actions", async (request, allowed) => {
    const code = `const calls = { exists: pi.exists("a"), copy: pi.copy("a", "out/a"), move: pi.move("b", "out/b"), remove: pi.remove("c") };
      const names = await Promise.all(Object.entries(calls).map(([name, call]) => call.then(() => [name], () => [])));
      return names.flat().join()`;
    const project = await inProcessProject({ go: [program(code), reportResults] }, { files: { a: "", b: "", c: "" } });
    const [result] = resultsOf(await project.agents.run({ task: "go", recursive: true, ...request }));
    expect(result.split("\n")[0]).toBe(allowed.join());
  });

  it("keeps a confined child from the native runtime", async () => {
    const config = { executor: { runtime: "native" } };
    const project = await inProcessProject({ go: [program("return 1"), reportResults] }, { config });
    expect((await project.agents.run({ task: "go", readOnly: true, recursive: true })).text).toContain(
      "without a sandbox",
    );
  });

  it("narrows a scope, and inherits one", async () => {
    const reads = [...["src/a", "docs/b", "c"].map((path) => call("read", { path })), reportResults];
    const grant = (resource, ...actions) => ({ resource, actions });
    const scope = { grants: [grant("fs:src/**", "read"), grant("fs:docs/**", "read"), grant("agents:*", "agent")] };
    const { agents } = await inProcessProject({ go: reads }, { scope, files: { "src/a": "A", "docs/b": "B", c: "C" } });
    expect(resultsOf(await agents.run({ task: "go" }))).toEqual(["A", "B", denied("scope")]);
    expect(resultsOf(await agents.run({ task: "go", scope: { grants: [grant("fs:src/*", "read")] } }))).toEqual([
      "A",
      denied("scope"),
      denied("scope"),
    ]);
    for (const wider of [grant("fs:src/**", "write"), grant("fs:./**", "read")])
      await expect(agents.run({ task: "go", scope: { grants: [wider] } })).rejects.toThrow(/No grant/);
  });

  it("hides from a scoped Fabric the children that had more", async () => {
    const project = await inProcessProject();
    const { id } = await project.agents.run({ task: "go" });
    const scoped = await project.open({ scope: { grants: [{ resource: "agents:*", actions: ["agent"] }] } });
    await expect(scoped.call("agents.log", { id })).rejects.toThrow(/No child/);
    expect(await scoped.call("agents.list", { scope: "workspace" })).toEqual([]);
  });

  it("lets a child neither direct a sibling nor start children unless it is recursive", async () => {
    const scripts = { plain: [program(`return agents.run("x")`), reportResults] };
    const project = await inProcessProject(scripts);
    const { id } = await project.agents.run({ task: "sibling" });
    scripts.go = [
      program(`return agents.followUp("${id}", "write for me")`),
      program("return agents.list()"),
      reportResults,
    ];
    await project.agents.run({ task: "go", recursive: true, readOnly: true });
    expect(toolResults(project.requests.at(-1))).toEqual([expect.stringContaining("No participant has the id"), "[]"]);
    expect(resultsOf(await project.agents.run({ task: "plain", tools: ["fabric_exec"] }))).toEqual([
      denied("recursive"),
    ]);
  });
});

describeWithEachRunner("a child's tool calls", (createProject) => {
  it("asks the parent's approver, also with `extensions: false`, and never about what the parent denies", async () => {
    const asked = [];
    const approve = (request) => (asked.push(request) === 1 ? "once" : "deny");
    const steps = [
      call("bash", { command: "touch one" }),
      call("bash", { command: "touch two" }),
      call("write", { path: "w", content: "" }),
    ];
    const project = await createProject(
      { go: [...steps, reportResults] },
      { approve, config: { approvals: { write: "deny" } } },
    );
    const { value, runId } = await project.exec(`return agents.run({ task: "go", name: "worker", extensions: false })`);
    expect(resultsOf(value).slice(1)).toEqual([denied("did not approve"), denied('"deny"')]);
    expect(asked).toMatchObject(
      ["one", "two"].map((name) => ({
        ref: "pi.bash",
        args: { command: `touch ${name}` },
        runId,
        agent: { name: "worker" },
      })),
    );
    expect(Object.keys(project.files())).toEqual(["one"]);
  });

  it("lets a read-only child write by no route", async () => {
    const grandchild = (fields) => program(`return (await agents.run({ task: "deeper", ${fields} })).text`);
    const routes = [
      call("write", { path: "new.txt", content: "x" }),
      call("edit", { path: "a.txt", edits: [{ oldText: "alpha", newText: "x" }] }),
      call("bash", { command: "touch new.txt" }),
      call("touch", {}),
      call("codemode", { code: `return await tools.write({ path: "new.txt", content: "x" })` }),
      program(`return pi.write("new.txt", "x")`),
      program(`return pi.edit("a.txt", "alpha", "x")`),
      ...['move("a.txt", "b")', 'copy("a.txt", "b")', 'remove("a.txt")'].map((one) => program(`return pi.${one}`)),
      program(`return tools.call({ ref: "pi.bash", args: { command: "touch new.txt" } })`),
      program(`return runs.undo((await runs.list({ limit: 50 })).at(-1)!.id)`),
      grandchild("readOnly: false"),
      grandchild('writableRoots: ["."]'),
      grandchild('shell: "unconfined"'),
      grandchild("worktree: true"),
    ];
    const project = await createProject(
      { go: [...routes, call("read", { path: "a.txt" }), reportResults], deeper: [routes[0], reportResults] },
      { allow: ["all"], settings: { defaultTools: ["read", "write", "edit", "bash", "codemode"] } },
    );
    writeFiles(project.root, { ".pi/agent/extensions/touch.js": TOUCH_TOOL });
    await project.exec(`await pi.write("a.txt", "alpha")`);
    const result = await project.agents.run({ task: "go", readOnly: true, recursive: true });
    expect(resultsOf(result)).toEqual([
      ...Array(13).fill(denied("read-only")),
      expect.stringContaining("may not write"),
      expect.stringContaining("may not run commands"),
      expect.stringContaining("cannot make a worktree"),
      "alpha",
    ]);
    expect(project.files()).toEqual({ "a.txt": "alpha" });
  });

  it("confines writes to the roots, through links too, and allows only an unconfined shell", async () => {
    const writes = ["src/a", "srcs/a", "src/../b", "src/up/c"].map((path) => call("write", { path, content: "x" }));
    const shell = call("bash", { command: "echo ran" });
    const project = await createProject(
      { go: [...writes, shell, reportResults], sh: [shell, writes[1], reportResults] },
      { allow: ["all"], files: { "src/keep": "" } },
    );
    symlinkSync("..", project.path("src/up"));
    const results = resultsOf(await project.agents.run({ task: "go", writableRoots: ["src"] }));
    expect(results).toEqual([expect.stringContaining("Successfully"), ...Array(4).fill(denied("may write only to"))]);
    expect(["src/a", "srcs", "b", "c"].map((path) => existsSync(project.path(path)))).toEqual([
      true,
      false,
      false,
      false,
    ]);
    expect(resultsOf(await project.agents.run({ task: "sh", writableRoots: ["src"], shell: "unconfined" }))).toEqual([
      "ran\n",
      denied(),
    ]);
  });

  it("narrows tools and thinking bounds through the child's fabric_exec", async () => {
    const project = await createProject(
      {
        go: [
          program(`return pi.write("x", "")`),
          program(`return pi.read("a.txt")`),
          program(`return (await agents.run({ task: "deeper", tools: ["read", "bash"] })).status`),
          program(`return agents.run({ task: "x", thinkingBounds: { max: "high" } })`),
          reportResults,
        ],
      },
      { allow: ["all"], files: { "sub/a.txt": "alpha" } },
    );
    const result = await project.agents.run({
      task: "go",
      cwd: "sub",
      recursive: true,
      tools: ["read", "ls"],
      thinkingBounds: { max: "low" },
    });
    expect(resultsOf(result)).toEqual([
      denied("not among"),
      "alpha",
      "completed",
      expect.stringContaining("inside the caller's"),
    ]);
    expect(toolNames(project.requestsFor("go")[0])).toEqual(["fabric_exec", "ls", "read"]);
    expect(toolNames(project.requestsFor("deeper")[0])).toEqual(["read"]);
  });
});

describeWithPi("the guard in a Pi child", () => {
  it("has no shell and nothing outside the workspace just because `agent` is approved", async () => {
    const scripts = {};
    const project = await agentProject(scripts, { files: { "a.txt": "alpha" } });
    writeFiles(project.root, { "secret.txt": "hidden", ".pi/agent/extensions/touch.js": TOUCH_TOOL });
    const secret = join(project.root, "secret.txt");
    symlinkSync(secret, project.path("link"));
    symlinkSync(secret, project.path("it\u2019s"));
    const outside = ["../secret.txt", "~/secret.txt", pathToFileURL(secret).href, "link"];
    scripts.go = [
      ...outside.map((path) => call("read", { path })),
      call("grep", { pattern: "hidden", path: ".." }),
      call("write", { path: ".pi/settings.json", content: "{}" }),
      call("bash", { command: "touch ran" }),
      call("touch", {}),
      call("read", { path: "it's" }),
      call("write", { path: "b.txt", content: "beta" }),
      reportResults,
    ];
    const result = await project.agents.run({ task: "go" });
    expect(resultsOf(result)).toEqual([
      ...Array(5).fill(denied("outside the workspace")),
      denied("grants authority"),
      denied("nobody to ask"),
      denied("nobody to ask"),
      expect.stringContaining("Path not found"),
      expect.stringContaining("Successfully"),
    ]);
    expect(result.denied).toContainEqual(expect.stringContaining("touch ran"));
    expect(project.files()).toEqual({ "a.txt": "alpha", "b.txt": "beta" });
  });
});
