import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { describeWithPi } from "../../support/pi.js";
import { PATIENT, piProject, program } from "../../support/pi-session.js";

const hasTmux = spawnSync("tmux", ["-V"]).status === 0 || process.env.FABRIC_TEST_PI === "required";

async function inTerminal() {
  const project = await piProject({ files: { "a.txt": "one\n" } });
  const tmux = (...args) =>
    execFileSync("tmux", ["-u", "-S", join(project.root, "tmux"), "-f", "/dev/null", ...args], {
      env: project.env,
      encoding: "utf8",
    });
  const shows = (text, ...flags) => expect.poll(() => tmux("capture-pane", "-p", ...flags), PATIENT).toContain(text);
  tmux("new-session", "-d", "-x", "80", "-y", "60", "-c", project.cwd, "pi");
  onTestFinished(() => void tmux("kill-server"));
  await shows("fabric-exec.ts");
  return { project, tmux, shows };
}

describeWithPi("the card in a terminal", () => {
  it.runIf(hasTmux)("shows live calls, expands to code, diff and logs, and Escape cancels", async () => {
    const { project, tmux, shows } = await inTerminal();
    const code =
      'await pi.edit("a.txt", "one", "two");\nprint("\\x1b[2Jlogged");\nawait pi.bash("seq 41 42; sleep 100");';
    project.replies.push(program(code));
    tmux("send-keys", "Go.", "Enter");
    await shows("… pi.bash seq 41 42; sleep 100\n   41\n   42");
    await shows("✓ pi.edit a.txt");
    tmux("send-keys", "Escape");
    await shows("was cancelled");
    tmux("send-keys", "C-o");
    await shows(" -one\n +two");
    await shows("\\u001b[2Jlogged");
    await shows("mawait\u001b[", "-e");
  });

  it.runIf(hasTmux)("shows a workflow's phases and items as text, while it runs and after", async () => {
    const { project, tmux, shows } = await inTerminal();
    const code = `workflow.configure({ name: "Audit" });
      phase("Scan\\x1b[2J", { total: 2 });
      workflow.item({ id: "a", label: "a.ts", status: "completed" });
      workflow.item({ id: "b", label: "b.ts", detail: "slow" });
      await pi.bash("until [ -e go ]; do sleep 0.05; done");
      phase("Ask");
      const texts = await parallel(["first"], (task) => agent(task));
      return [...texts, budget.spent(), await agent("second").catch((error) => error.code)].join();`;
    const call = { name: "fabric_exec", arguments: { code, tokenBudget: 10 } };
    project.replies.push({ toolCalls: [call] }, { text: "Fine", usage: { input: 7, output: 5 } });
    tmux("send-keys", "Go.", "Enter");
    await shows("Audit\n Phase 1: Scan\\u001b[2J (1/2)\n   ✓ a.ts · completed\n   … b.ts · running · slow\n … pi.bash");
    project.write({ go: "" });
    await shows("Fine,12,limit_exceeded");
    await shows("Phase 2: Ask\n ✓ pi.bash");
  });

  it.runIf(hasTmux)("marks a failed child, and /fabric stop ends a spawned one", async () => {
    const { project, tmux, shows } = await inTerminal();
    const code = `await agents.run("first");
      await agents.spawn("second");
      await pi.bash("until [ -e go ]; do sleep 0.05; done");`;
    project.replies.push(program(code), { status: 400, text: "No." }, { delayMs: 600_000 });
    tmux("send-keys", "Go.", "Enter");
    await expect.poll(() => project.model.requests.length, PATIENT).toBe(3);
    project.write({ go: "" });
    await shows("Done.");
    await shows("✗ agents.run first");
    await shows("second · left to work in the background");
    tmux("send-keys", "/fabric stop ", "Enter");
    await shows("Stopped 1 child agent.");
  });
});
