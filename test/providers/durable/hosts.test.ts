import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, it, onTestFinished } from "vitest";
import { following, gated, program, reportResults, userTexts } from "../../support/agents.js";
import { PATIENT } from "../../support/peers.js";
import { describeWithPi } from "../../support/pi.js";
import { piProject } from "../../support/pi-session.js";
import { CLI, ROOT } from "../../support/project.js";
import { actor, durable, durableProject, withHosts } from "./support.js";

const spawning = (task) => `agents.spawn(${JSON.stringify(durable(task))})`;

/** A trusted project with Fabric in Pi, whose children follow `scripts`. Each call of a child's model costs $0.002. */
async function piWithChildren(scripts, options) {
  const respond = (request) => (userTexts(request)[0] === "Go." ? undefined : following(scripts)(request));
  return withHosts(await piProject({ respond, ...options }));
}

function sessionEntries({ env }) {
  const folder = join(env.PI_CODING_AGENT_DIR, "sessions");
  const [file] = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".jsonl"));
  return readFileSync(join(folder, file), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

describeWithPi("in Pi", () => {
  it("a durable child finishes after Pi has quit, and its result and cost arrive once in the resumed session", async () => {
    const held = gated({ text: "The answer is 42." });
    const project = await piWithChildren({ work: [held] });
    const id = await project.run(`return (await ${spawning("work")}).id`);
    held.open();
    expect(await (await project.fabric()).call("agents.wait", { id })).toMatchObject({ status: "completed" });

    const resumed = project.rpc({ flags: ["--continue"] });
    await resumed.settled(1);
    const results = () => project.heard("user").filter((text) => text.includes("The answer is 42."));
    expect(results()).toHaveLength(1);
    resumed.child.kill("SIGKILL");
    await once(resumed.child, "close");
    await project.print([program(`return (await agents.status("${id}")).status`)], ["--continue"]);
    expect([results().length, project.heard("tool").at(-1)]).toEqual([1, "completed"]);
    const costs = sessionEntries(project).filter(({ kind }) => kind === "subagent");
    expect(costs).toMatchObject([{ usage: { cost: { total: 0.002 } } }]);
  }, 90_000);

  it("a durable actor is sent the session's events, and its reply wakes it", async () => {
    const project = await piWithChildren(
      new Proxy({}, { get: () => [{ text: '{"action":"stop","message":"Look again."}' }] }),
    );
    const fields = { events: ["agent_settled"], responseMode: "directive", delivery: "steer", triggerTurn: true };
    const pi = project.rpc();
    await pi.prompt(program(`await agents.create(${JSON.stringify(actor("watcher", fields))})`));
    await pi.settled(2);
    expect(project.heard("user").at(-1)).toContain("Look again.");
  }, 60_000);

  it.each([
    ["installed", {}, [], "alpha"],
    ["given as a folder", { packages: [] }, ["-e", ROOT, "-e", "builtin:mcp"], "alpha"],
    ["given as a file", { packages: [] }, ["-e", join(ROOT, "host/pi-extension/fabric-exec.ts")], "alpha"],
    ["beside another extension", { after: 'pi.on("tool_call", () => {});' }, [], "could not see the call"],
  ])(
    "with Fabric %s, a durable child's program gets what the session's hooks allow",
    async (_, options, flags, text) => {
      const work = [program('return pi.read("a.txt")'), reportResults];
      const project = await piWithChildren({ work }, { files: { "a.txt": "alpha" }, ...options });
      const code = `const { id } = await ${spawning("work")}; return (await agents.wait(id)).text`;
      expect(await project.run(code, flags)).toContain(text);
    },
    60_000,
  );
});

describeWithPi("in the MCP server", () => {
  it("a result comes with a later call, and the next server finds a child that has outlived this one", async () => {
    const held = gated({ text: "late" });
    const project = await durableProject({ work: [held] });
    async function connect() {
      const client = new Client({ name: "test", version: "1" });
      onTestFinished(() => client.close());
      const { cwd, env } = project;
      const args = [CLI, "mcp", "--allow", "agent"];
      await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd, env }));
      const run = async (code) => {
        const { content } = await client.callTool({ name: "fabric_exec", arguments: { code } });
        return content.map(({ text }) => text).join("\n");
      };
      return { client, run };
    }
    const first = await connect();
    const id = await first.run(`return (await ${spawning("work")}).id`);
    await first.run(`await ${spawning("quick")}`);
    await expect.poll(() => first.run("return 1"), PATIENT).toContain("heard: quick");
    await first.client.close();
    held.open();
    expect(await (await connect()).run(`return (await agents.wait("${id}")).text`)).toContain("late");
  }, 60_000);
});
