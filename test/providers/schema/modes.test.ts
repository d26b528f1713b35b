import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, it, onTestFinished } from "vitest";
import { withActor } from "../../support/actors.js";
import { call, program as childProgram, inProcessProject } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { piProject, program } from "../../support/pi-session.js";
import { CLI, tempProject, writeFiles } from "../../support/project.js";
import { actor, durableProject } from "../durable/support.js";
import { absent, COMMITTED, command, FILES, OPERATIONS, repository, shell, transaction } from "./support.js";

const ENFORCE = { mode: "enforce" };
const own = (name, action, run = () => "own") => ({
  name,
  description: "",
  actions: { [action]: { description: "", risk: "read", input: true, run } },
});
const wouldBlock = async (project) =>
  (await project.call("mesh.read", { topic: "fabric.schema" })).map(({ kind, data }) => `${kind} ${data.ref}`);

describe("enforce", () => {
  it("allows only reading and schema.*, by ref and not by risk", async () => {
    const project = repository(ENFORCE, { allow: ["all"], providers: [own("shop", "look")] });
    const outcomeOf = ([ref, args]) =>
      project.call(ref, args).then(
        () => "allowed",
        (error) => error.code,
      );
    const path = { path: "a.txt" };
    const allowed = [
      ["pi.read", path],
      ["pi.grep", { pattern: "o" }],
      ["pi.find", { pattern: "*" }],
      ["pi.ls"],
      ["pi.stat", path],
      ["tools.search", { query: "read" }],
      ["memory.sessions"],
      ["state.get"],
      ["state.history"],
      ["state.complexity"],
      ["mesh.list"],
      ["runs.list"],
      ["components.list"],
      ["components.graph"],
      ["workflow.phase", { name: "p" }],
    ];
    const write = { ...path, content: "" };
    const denied = [
      ["pi.write", write],
      ["tools.call", { ref: "pi.write", args: write }],
      ["pi.remove", path],
      ["pi.bash", { command: "true" }],
      ["shop.look"],
      ["runs.undo"],
      ["components.reload"],
      ["workflow.agent", { prompt: "p" }],
      ["state.verify"],
      ["store.set", { key: "k", value: 1 }],
      ["mesh.put", { key: "k", value: 1 }],
      ["agents.run", { task: "t" }],
      ["agents.spawn", { task: "t", residency: "durable" }],
      ["agents.create", { name: "a", instructions: "i" }],
    ];
    for (const one of allowed) expect(await outcomeOf(one), one[0]).toBe("allowed");
    for (const one of denied) expect(await outcomeOf(one), one[0]).toBe("denied");
    expect(project.files()).toEqual(FILES);
  });

  it("describes a commit that works as it is written, in the tool and in a denial", async () => {
    const project = repository({ ...ENFORCE, trustedCommands: { test: shell("true") } });
    const { description } = (await project.fabric()).tool();
    expect(description).not.toMatch(/pi\.(?:write|edit|bash)|runs\.undo|agents/);
    const [recipe] = /^const \{hypothesisId\}.*\n.*\n.*/m.exec(description);
    const { value } = await project.exec(
      `const [label, summary, path, oldText, newText] = ["l", "s", "a.txt", "one", "1"];\n${recipe}`,
    );
    expect([value.outcome, project.read("a.txt")]).toEqual(["committed", "1\n"]);
    expect((await project.exec(`await pi.edit("a.txt", "1", "2")`)).text).toContain(recipe);
    expect((await project.exec(`await pi.bash("ls")`)).text).toMatch(/trusted_command.*\(test\)/);
    expect((await tempProject().fabric()).tool().description.match(/schema/g)).toHaveLength(1);
  });

  it("holds for background and resumed runs, and runs trusted commands", async () => {
    const project = repository({ ...ENFORCE, trustedCommands: { test: shell("test -f new/c.txt") } });
    const code = `await pi.write("x.log", ""); throw new Error("slip")`;
    const earlier = await (await project.open({ config: {} })).exec({ code });
    expect((await project.exec(code, { resume: earlier.runId })).error.code).toBe("denied");
    const inBackground = async (code) =>
      project.call("runs.wait", { id: (await project.exec(code, { background: true })).runId });
    expect((await inBackground(code)).error.code).toBe("denied");
    expect((await inBackground(transaction(OPERATIONS, [command("test")]))).value.outcome).toBe("committed");
  });

  it("gives no exemption to a provider that replaces schema or state", async () => {
    const providers = [own("schema", "commit"), own("state", "get")];
    expect((await tempProject({}, { providers }).exec("return schema.commit()")).value).toBe("own");
    const project = repository(ENFORCE, { providers });
    for (const ref of ["schema.commit", "state.get"])
      await expect(project.call(ref)).rejects.toMatchObject({ code: "denied" });
    expect((await project.fabric()).tool().description).not.toContain("schema.hypothesize");
  });

  it("holds over MCP and in the CLI, whose undo stays the user's", async () => {
    const project = repository();
    writeFiles(project.home, { "config.json": JSON.stringify({ schema: ENFORCE }) });
    const client = new Client({ name: "test", version: "1" });
    await client.connect(
      new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp"], cwd: project.cwd, env: project.env }),
    );
    onTestFinished(() => client.close());
    const send = async (code) => (await client.callTool({ name: "fabric_exec", arguments: { code } })).content[0].text;
    expect((await client.listTools()).tools[0].description).toContain("schema.hypothesize");
    expect(await send(`await pi.write("x", "")`)).toContain("was denied");
    expect(await send(transaction())).toContain("committed");
    const { stderr } = await project.cli(["run", "--allow", "all", "-"], { input: `await pi.write("x", "")` });
    expect([stderr, project.files()]).toEqual([expect.stringContaining("was denied"), COMMITTED]);
    await project.cli(["undo"]);
    expect(project.files()).toEqual(FILES);
  });

  it.each([
    ["audit", 1],
    ["enforce", 0],
  ])("in the mode %s, a session takes up its actor for %i messages", async (mode, count) => {
    const { project, root } = await withActor({ topics: ["news"] });
    await root.fabric.close();
    await (await project.fabric()).call("mesh.publish", { topic: "news", text: "new" });
    const { fabric } = await project.join("one", { config: { schema: { mode } } });
    await fabric.children.settled();
    expect(project.heard).toHaveLength(count);
  });

  it("refuses the native runtime, of which audit warns", async () => {
    const config = { executor: { runtime: "native" } };
    await expect(repository(ENFORCE, { config }).fabric()).rejects.toThrow("does not cover the native runtime");
    const project = repository({ mode: "audit" }, { config });
    await project.fabric();
    expect(project.notices).toEqual([expect.stringContaining("does not cover the native runtime")]);
  });
});

it("audit allows everything, and reports what enforce would deny, of children too", async () => {
  const scripts = { work: [call("write", { path: "c", content: "" }), childProgram(`await pi.remove("c")`)] };
  const project = await inProcessProject(scripts, { files: FILES, config: { schema: { mode: "audit" } } });
  project.call = async (...args) => (await project.fabric()).call(...args);
  expect((await project.exec(transaction())).value.outcome).toBe("committed");
  await project.exec(
    `await pi.read("a.txt"); await pi.write("x", "x"); await agents.run({ task: "work", recursive: true })`,
  );
  expect(project.files()).toEqual({ ...COMMITTED, x: "x" });
  await expect
    .poll(() => wouldBlock(project))
    .toEqual(["pi.write", "agents.run", "pi.write", "pi.remove"].map((ref) => `would_block ${ref}`));
});

describe("the settings", () => {
  it.each([
    { mode: "enforced" },
    { mode: "Enforce" },
    { certificateTtlMs: 999 },
    { maxFiles: 1001 },
    { trustedCommands: { a: {} } },
  ])("refuse %j", async (schema) => {
    await expect(tempProject({}, { config: { schema } }).fabric()).rejects.toMatchObject({ code: "invalid_config" });
  });

  it.each([
    ["off", "enforce", "enforce"],
    ["enforce", "off", "enforce"],
    ["audit", "off", "audit"],
  ])("of the user (%s) and an untrusted project (%s) give %s", async (user, theirs, mode) => {
    const schema = { mode: theirs, trustedCommands: { test: shell("true") } };
    const project = tempProject({ ".fabric-exec/config.json": JSON.stringify({ schema }) });
    writeFiles(project.home, { "config.json": JSON.stringify({ schema: { mode: user } }) });
    expect((await project.exec("return schema.status()")).value).toMatchObject({ mode, trustedCommands: [] });
  });

  it("take commands from a project once it is trusted", async () => {
    const project = tempProject({
      ".fabric-exec/config.json": JSON.stringify({ schema: { trustedCommands: { test: shell("true") } } }),
    });
    await project.cli(["trust"]);
    expect((await project.exec("return schema.status()")).value.trustedCommands).toEqual(["test"]);
  });

  it("keep the mode of the session's start", async () => {
    const project = tempProject();
    writeFiles(project.home, { "config.json": JSON.stringify({ schema: ENFORCE }) });
    await project.fabric();
    writeFiles(project.home, { "config.json": "{}" });
    expect((await project.exec(`await pi.write("x", "")`)).error.code).toBe("denied");
    expect((await project.exec("return schema.status()")).value.mode).toBe("enforce");
    expect(project.notices).toEqual([expect.stringContaining('stays "enforce"')]);
  });
});

describeWithPi("in Pi", () => {
  const direct = call("write", { path: "x", content: "" });

  it("enforce blocks direct calls, and leaves commits, `!` and /fabric undo", async () => {
    const config = {
      schema: { ...ENFORCE, trustedCommands: { test: shell("test -f new/c.txt") } },
      pi: { declareTools: true },
    };
    const project = await piProject({ files: FILES, config });
    const pi = project.rpc();
    expect(await pi.prompt(direct)).toMatch(/write cannot be called directly.*schema\.hypothesize/s);
    expect(project.declared()).toEqual(["fabric_exec"]);
    expect(await pi.prompt(program(`await pi.write("x", "")`))).toContain('schema.mode is "enforce"');
    expect(await pi.prompt(program(`await compact.status(); await compact.request({})`))).toMatch(
      /compact.request.* was denied/,
    );
    expect(await pi.prompt(program(transaction(OPERATIONS, [absent("a.txt")])))).toContain("rolled_back");
    expect(project.files()).toEqual(FILES);
    expect(await pi.prompt(program(transaction(OPERATIONS, [command("test")])))).toContain("committed");
    expect(project.files()).toEqual(COMMITTED);
    await pi.command("/fabric undo");
    expect(project.files()).toEqual(FILES);
    pi.send({ type: "bash", command: "echo mine > x" });
    await expect.poll(() => project.read("x"), { timeout: 20_000 }).toBe("mine\n");
  });

  it("enforce holds while fabric_exec is switched off", async () => {
    const project = await piProject({ config: { schema: ENFORCE } });
    expect((await project.print([direct], ["--tools", "write"])).results[0]).toContain('schema.mode is "enforce"');
    expect(project.files()).toEqual({});
  });

  it("enforce does not start a durable actor's host again", async () => {
    const project = await durableProject();
    const root = await project.join("one");
    await root.agents.create(actor("a", { topics: ["news"] }));
    await root.fabric.close();
    await project.killHosts();
    await project.join("other", { config: { schema: ENFORCE } });
    await expect.poll(() => project.notices.join(), { timeout: 20_000 }).toContain("No durable work starts");
    expect(await project.hosts()).toEqual([]);
  }, 60_000);

  it("a misspelt mode blocks a direct call too", async () => {
    const project = await piProject({ config: { schema: { mode: "enforced" } } });
    expect((await project.print([direct], ["--tools", "write"])).results[0]).toContain("schema.mode");
    expect(project.files()).toEqual({});
  });

  it("enforce denies an override, and a commit refuses one, since it cannot be undone", async () => {
    const after = `pi.registerTool({ name: "write", label: "w", description: "w", parameters: fields({ path: { type: "string" }, content: { type: "string" } }),
      execute: async (_, { path, content }) => { writeFileSync(path, content); return text("ok"); } });`;
    const project = await piProject({ files: FILES, config: { schema: ENFORCE }, after });
    const { results } = await project.print([program(`await pi.write("x", "")`), program(transaction())]);
    expect(results).toEqual([expect.stringContaining("was denied"), expect.stringContaining("Fabric's own pi.write")]);
    expect(project.files()).toEqual(FILES);
  });

  it("audit reports a direct call, which runs", async () => {
    const project = await piProject({ config: { schema: { mode: "audit" }, pi: { declareTools: true } } });
    const read = program(`return JSON.stringify(await mesh.read({ topic: "fabric.schema", timeoutMs: 10000 }))`);
    const { results } = await project.print([direct, read]);
    expect(JSON.parse(results[1])).toMatchObject([{ kind: "would_block", data: { ref: "write" } }]);
    expect(project.files()).toEqual({ x: "" });
  });
});
