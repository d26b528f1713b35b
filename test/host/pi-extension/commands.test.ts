import { expect, it } from "vitest";
import { describeWithPi } from "../../support/pi.js";
import { attempts, PATIENT, piProject, program } from "../../support/pi-session.js";

const UNTIL_GO = "until [ -e go ]; do sleep 0.05; done";

describeWithPi("commands in Pi", () => {
  it("a hook redacts each stream, a task's output and its end, and a running command's output", async () => {
    const project = await piProject({
      files: { secret: "KEY=hunter2\n" },
      after: `pi.on("tool_call", ({ toolName, input }) => { if (toolName === "bash") appendFileSync("asked", input.command + "\\n") });
        pi.on("tool_result", ({ toolName, input, content }) =>
          toolName === "bash" && input.command.includes("secret") ? text(content[0].text.replaceAll("hunter2", "***")) : undefined)`,
    });
    const pi = project.rpc();
    const text = await pi.prompt(
      program(`await pi.bash("cat secret; ${UNTIL_GO}; echo done")`, { background: true }),
      program(`const { stdout, stderr } = await pi.bash("cat secret; cat secret >&2");
        const id = (await pi.bash("cat secret; ${UNTIL_GO}", { background: true })).details.taskId;
        const { lines } = await tasks.watch(id, "KEY", { timeoutMs: 20000 });
        const [run] = await runs.list();
        let live: string | undefined;
        while (!(live = (await runs.get(run.id)).calls[0]?.output)) await pi.bash("sleep 0.05");
        const encoded = (await tasks.read(id, { encoding: "base64" })).text;
        return JSON.stringify([stdout, stderr, lines[0], live, (await tasks.get(id)).output, atob(encoded)].map((one) => one.trim()))`),
    );
    expect(JSON.parse(text.split("\n")[0])).toEqual(Array(6).fill("KEY=***"));
    project.write({ go: "" });
    await expect.poll(() => project.heard("user").join(), PATIENT).toContain("exited with code 0.\nKEY=***");
    expect(JSON.stringify([project.model.requests, pi.results()])).not.toContain("hunter2");
    expect(project.read("asked").match(/secret/g)).toHaveLength(4);
  });

  it("an override gets args and env in its command, and what it cannot do is refused", async () => {
    const project = await piProject({ after: "pi.registerTool(agent.createBashToolDefinition(process.cwd()))" });
    const code = attempts(
      `pi.bash('echo "$1" "$A"', { args: ["it's $(x)"], env: { A: "'b'" }, unconfined: true }).then((r) => r.output)`,
      'pi.bash("true", { background: true })',
      'pi.bash("true").then((r) => r.stdout)',
    );
    expect(JSON.parse(await project.run(code))).toMatchObject([
      "it's $(x) 'b'\n",
      { message: expect.stringContaining("has no `background`") },
      { message: expect.stringContaining("has no stdout") },
    ]);
  });
});
