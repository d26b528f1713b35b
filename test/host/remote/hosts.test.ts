import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, it, onTestFinished } from "vitest";
import { describeWithPi } from "../../support/pi.js";
import { piProject, program } from "../../support/pi-session.js";
import { CLI } from "../../support/project.js";
import { describeWithTemporal, PATIENCE } from "../../support/temporal.js";

const PID = 'return "pid " + (await pi.bash("sleep 1; echo $PPID")).output.trim()';
const FOREVER = "await new Promise((resolve) => setTimeout(resolve, 600_000))";

describeWithTemporal("the hosts of runs on Temporal", (remoteProject) => {
  const statuses = async (project) =>
    JSON.parse((await project.cli(["runs", "--json"], project.elsewhere())).stdout).map(({ status }) => status);

  it("a command names the runs that it leaves, and Ctrl-C stops its fan-out", async () => {
    const project = remoteProject();
    const left = await project.cli(["run", "-e", `return (await runs.start({ code: "${FOREVER}" })).id`]);
    expect(left.stderr).toContain(`runs wait ${left.stdout.trim()}`);
    await project.worker();
    const code = `const all = await Promise.all([1, 2, 3].map(() => runs.start({ code: "${FOREVER}" })));
      await pi.write("begun", ""); await Promise.all(all.map((run) => runs.wait(run)))`;
    const { child, done } = project.startCli(["run", "-e", code]);
    await project.until("begun");
    child.kill("SIGINT");
    expect((await done).stderr).not.toContain("goes on");
    await expect
      .poll(async () => (await statuses(project)).sort(), PATIENCE)
      .toEqual(["cancelled", "cancelled", "cancelled", "running"]);
  });

  it.each(["legacy", { pin: "2026-07-28" }])("an MCP client (%j) is asked, and gets the result once", async (mode) => {
    const project = remoteProject();
    const worker = await project.worker();
    const options = { capabilities: { elicitation: {} }, versionNegotiation: { mode } };
    const client = new Client({ name: "test", version: "1" }, options);
    const [questions, texts] = [[], []];
    client.setRequestHandler("elicitation/create", ({ params }) => {
      questions.push(params.message);
      return { action: "accept", content: {} };
    });
    const { cwd, env } = project;
    await client.connect(new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp"], cwd, env }));
    onTestFinished(() => client.close());
    const call = async (input) => {
      const { content } = await client.callTool({ name: "fabric_exec", arguments: input });
      texts.push(...content.map(({ text }) => text));
      return texts.join("\n").split(`pid ${worker.child.pid}`).length - 1;
    };
    await call({ code: PID, background: true });
    await expect.poll(() => call({ code: "return 0" }), { ...PATIENCE, interval: 200 }).toBe(1);
    expect(await call({ code: "return 0" })).toBe(1);
    expect(questions).toEqual([expect.stringContaining("echo $PPID")]);
    await call({ code: FOREVER, background: true });
    await call({ code: 'return runs.stop((await runs.list()).find((run) => run.status === "running")!.id)' });
    expect(texts.at(-1)).toContain("cancelled");
    expect((await statuses(project)).sort()).toEqual(["cancelled", "completed"]);
  });

  describeWithPi("in Pi", () => {
    async function withWorker(config = {}) {
      const remote = remoteProject();
      const pi = await piProject({ config: { ...config, temporal: remote.temporal } });
      const worker = await remote.worker(["--allow", "execute", "--workspace", pi.cwd]);
      const results = () => pi.heard("user").filter((text) => text.includes(`pid ${worker.child.pid}`));
      return { remote, pi, results };
    }

    it("print mode waits for a background run, and for a started one", async () => {
      const { pi, results } = await withWorker();
      for (const call of [
        program(PID, { background: true }),
        program("await runs.start({ code: π.code })", { payloads: { code: PID } }),
      ]) {
        expect(await pi.print([call])).toMatchObject({ code: 0, stderr: "" });
        expect(results()).toHaveLength(1);
      }
    });

    it("a question shows in a dialog, /fabric lists and stops a run, and leaving answers nothing", async () => {
      const { remote, pi, results } = await withWorker({ approvals: { execute: "ask" } });
      const session = pi.rpc({ answer: ({ title }) => title.includes("echo $PPID") && { value: "Allow once" } });
      await session.prompt(program(PID, { background: true }));
      await expect.poll(results, PATIENCE).toHaveLength(1);
      await session.settled(2);
      await session.prompt(program(FOREVER, { background: true }));
      await session.command("/fabric list");
      expect(session.requested("notify").at(-1).message).toMatch(/running[\s\S]*completed/);
      await session.command("/fabric stop");
      expect((await statuses(remote)).sort()).toEqual(["cancelled", "completed"]);
      await session.prompt(program('await pi.bash("true")', { background: true }));
      await expect.poll(() => session.requested("select"), PATIENCE).toHaveLength(2);
      session.child.kill("SIGTERM");
      await new Promise((resolve) => session.child.on("close", resolve));
      expect((await remote.cli(["runs", "show"])).stdout).toContain("Waits for approval");
    });
  });
});
