import { existsSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { call, gated, program, reportResults } from "../../support/agents.js";
import { publishedServer } from "../../support/mcp.js";
import { PATIENT, rejection } from "../../support/peers.js";
import { describeWithPi } from "../../support/pi.js";
import { start } from "../../support/project.js";
import { durable, durableProject, reconnect } from "./support.js";

const ACTOR = { name: "a", instructions: "Help.", residency: "durable" };
const bash = (command) => call("bash", { command });

describeWithPi("durable work is refused", () => {
  it("in a project that is not trusted as it is now, and without the mesh", async () => {
    const project = await durableProject();
    async function expectRefusal({ agents }, ...error) {
      await expect(agents.spawn(durable("work"))).rejects.toMatchObject(rejection(...error));
      await expect(agents.create(ACTOR)).rejects.toMatchObject(rejection(...error));
    }
    const off = await project.join("off", { config: { mesh: { enabled: false } } });
    await expectRefusal(off, "unsupported", "mesh.enabled");
    project.write({ ".fabric-exec/config.json": "{}" });
    await expectRefusal(project, "untrusted_project", "fabric-exec trust");
    await project.cli(["trust"]);
    await project.cli(["trust", "--revoke"]);
    await expectRefusal(project, "untrusted_project", "fabric-exec trust");
    expect([...project.rows("hosts"), ...project.rows("actors"), ...project.requests]).toEqual([]);
    expect(await project.agents.list({ scope: "workspace" })).toEqual([]);
  });

  it("with each field that it cannot keep, and under the caller's write policy", async () => {
    const nested = program(`return agents.spawn(${JSON.stringify(durable("leaf"))})`);
    const project = await durableProject({ work: [nested, reportResults] });
    for (const [fields, code, text] of [
      [{ queue: true }, "invalid_arguments", "`queue`"],
      [{ systemPrompt: "Be brief." }, "invalid_arguments", "`systemPrompt`"],
      [{ skills: false }, "invalid_arguments", "`skills`"],
      [{ seed: "branch" }, "invalid_arguments", 'seed: "branch"'],
      [{ readOnly: true }, "unsupported", "write policy"],
      [{ writableRoots: ["."] }, "unsupported", "write policy"],
      [{ shell: "unconfined" }, "unsupported", "write policy"],
    ])
      await expect(project.agents.spawn(durable("work", fields)), text).rejects.toMatchObject(rejection(code, text));
    const { text } = await project.agents.run({ task: "work", recursive: true, readOnly: true });
    expect(text).toContain("cannot be used under a write policy");
    expect(project.rows("hosts")).toEqual([]);
  });

  it("with a runner or an `adapt` that only this process has", async () => {
    const runners = [{ name: "own", capabilities: ["approvals"], start: async () => ({ ask: async () => "" }) }];
    const project = await durableProject({}, { agents: { runners } });
    await expect(project.agents.spawn(durable("work", { runner: "own" }))).rejects.toMatchObject(
      rejection("unsupported", '"own"'),
    );
    const { agents } = await project.join("adapted", { adapt: (provider) => provider });
    await expect(agents.spawn(durable("work"))).rejects.toMatchObject(rejection("unsupported", "`adapt`"));
  });
});

describeWithPi("the resident host", () => {
  it("takes no later widening and no session grant, denies what would ask, and takes a later denial", async () => {
    const write = call("write", { path: "b.txt", content: "b" });
    const widened = gated(bash("touch widened"));
    const work = [bash("touch granted"), widened, program('return pi.bash("touch inProgram")'), reportResults];
    const project = await durableProject({ work, write: [write] });
    const questions = [];
    const root = await project.join("one", { approve: ({ ref }) => questions.push(ref) && "session" });
    for (const command of ["true", "touch own"]) await root.pi.bash({ command });
    const { id } = await root.agents.spawn(durable("work", { recursive: true }));
    const writer = await root.agents.spawn(durable("write"));
    await root.agents.wait({ id: writer.id });
    expect(project.read("b.txt")).toBe("b");

    // The denial also shows that the host has read the widening.
    project.configure({ approvals: { execute: "allow", refs: { "pi.write": "deny" } } });
    async function writeAgain() {
      await root.agents.followUp({ id: writer.id, message: "write" });
      return (await root.agents.wait({ id: writer.id })).denied?.join();
    }
    await expect.poll(writeAgain, PATIENT).toContain("pi.write");
    expect(await project.hosts()).toHaveLength(1);
    widened.open();
    const results = JSON.parse((await root.agents.wait({ id })).text);
    expect(results).toEqual(Array(3).fill(expect.stringContaining("approval")));
    expect(Object.keys(project.files()).sort()).toEqual(["b.txt", "own"]);
    expect(questions).toEqual(["pi.bash"]);
  }, 60_000);

  it("keeps its root's scope, and serves no root with another", async () => {
    const work = [call("read", { path: "in/a.txt" }), call("read", { path: "out.txt" }), reportResults];
    const project = await durableProject({ work }, { files: { "in/a.txt": "alpha", "out.txt": "beta" } });
    const grants = [
      { resource: `fs:${project.cwd}/in/**`, actions: ["read"] },
      { resource: "agents:*", actions: ["agent", "read"] },
    ];
    const read = async ({ agents }) => (await agents.wait({ id: (await agents.spawn(durable("work"))).id })).text;
    const root = await project.join("one");
    expect(JSON.parse(await read(root))).toEqual(["alpha", "beta"]);
    const scoped = await reconnect(project, root, { scope: { grants } });
    expect(JSON.parse(await read(scoped))).toEqual(["alpha", expect.stringContaining("scope")]);
    expect(await project.hosts()).toHaveLength(2);
  }, 60_000);

  it("is given the environment and the options' servers, and stores and shows neither", async () => {
    const code = `const { PROBE_TOKEN } = JSON.parse((await mcp.own["get-env"]({})).text); return PROBE_TOKEN.length`;
    const script = [program(code), bash("echo length ${#OWN_TOKEN}"), reportResults];
    const own = { ...publishedServer("everything"), env: { PROBE_TOKEN: "token-of-a-server" } };
    const project = await durableProject({ work: script }, { allow: ["all"], config: { mcp: { servers: { own } } } });
    project.env.OWN_TOKEN = "token-in-the-environment";
    const root = await project.join("one");
    await root.agents.create(ACTOR);
    const { pid } = await project.host();
    if (existsSync("/proc/self"))
      expect(readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").slice(2)).toEqual(["resident", ""]);
    // Reading a database's files in this process would release its locks on them.
    expect(await start("grep", ["-rlsE", "token-(of|in)-", project.home]).done).toMatchObject({ code: 1, stdout: "" });
    await project.killHosts();
    const { agents } = await reconnect(project, root);
    const { id } = await agents.spawn(durable("work", { recursive: true }));
    expect(JSON.parse((await agents.wait({ id })).text)).toEqual(["17", expect.stringContaining("length 24")]);
  }, 60_000);
});
