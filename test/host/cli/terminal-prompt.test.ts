import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { PATIENT } from "../../support/bank.js";
import { CLI, tempProject } from "../../support/project.js";

const PROGRAM = `const outcomes = [];
for (const call of [
  () => pi.bash("true \\u001b[2J\\r\\u202e"),
  () => pi.write({ content: "new\\n", path: ".mcp.json" }),
  () => pi.bash("touch refused"),
  () => pi.bash("true first"),
  () => pi.bash("true second"),
]) outcomes.push(await call().then(() => "ok", (error) => error.code));
return outcomes.join()`;

it.skipIf(spawnSync("tmux", ["-V"]).error).each(["program.ts", "- < program.ts"])(
  "`run %s` asks on a terminal",
  async (source) => {
    const project = tempProject({ "program.ts": PROGRAM, ".mcp.json": "old\n" });
    const tmux = (...args) =>
      execFileSync("tmux", ["-S", join(project.root, "tmux"), ...args], {
        env: project.env,
        cwd: project.cwd,
        encoding: "utf8",
      });
    tmux("new-session", "-d", "-x", "200", "-y", "60", `"${process.execPath}" "${CLI}" run ${source}; read line`);
    onTestFinished(() => void tmux("kill-session"));
    const screen = () => tmux("capture-pane", "-p");
    for (const [index, keys] of [["y", "Enter"], ["n", "Enter"], ["C-d"], ["e", "Enter"]].entries()) {
      await expect.poll(() => screen().split("[n] no:").length - 1, PATIENT).toBe(index + 1);
      tmux("send-keys", ...keys);
    }
    await expect.poll(screen, PATIENT).toContain("ok,denied,denied,ok,ok");
    expect(screen()).toContain("command: true \\u001b[2J\\u000d\\u202e");
    expect(screen()).toMatch(/path: \.mcp\.json\n +outside: .*-old\n\+new/s);
    expect(project.files()).toEqual({ "program.ts": PROGRAM, ".mcp.json": "old\n" });
  },
);
