import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { echoProject } from "../../support/agents.js";
import { PATIENT } from "../../support/bank.js";
import { startHost } from "./support.js";

const CAPTURE = {
  tmux: (name) => `tmux -L ${name} capture-pane -p -J`,
  screen: (name) => `screen -S ${name} -p 0 -X hardcopy "$PWD/shown"; cat shown`,
};

/** The sockets are in a private folder, whose path is short enough for one and needs quoting. */
function paneProject(options) {
  const folder = mkdtempSync("/tmp/p' ");
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const project = echoProject({}, options);
  Object.assign(project.env, { TMUX_TMPDIR: folder, SCREENDIR: folder, SECRET: "for the child" });
  const entries = () => readdirSync(folder, { recursive: true, withFileTypes: true });
  return Object.assign(project, {
    sockets: () => entries().filter((entry) => !entry.isDirectory()),
    shell: (command, env = project.env) =>
      spawnSync("sh", ["-c", command], { cwd: project.cwd, env, encoding: "utf8" }),
  });
}

for (const transport of ["tmux", "screen"]) {
  const isInstalled = spawnSync("sh", ["-c", `command -v ${transport}`]).status === 0;
  if (!isInstalled) console.warn(`Skipping the tests of ${transport}, which is not installed.`);

  describe.skipIf(!isInstalled)(`a ${transport} pane`, () => {
    it("shows an actor's log, under the command that its status gives", async () => {
      const { agents, shell } = paneProject({ answer: () => "" });
      await agents.create({ name: "a", instructions: "x", transport });
      await agents.ask({ id: "a", message: "hello" });
      const status = await agents.status({ id: "a" });
      expect(status).toMatchObject({ transport, attachCommand: expect.stringContaining(transport) });
      const [name] = status.attachCommand.match(/fabric-actor-[\w-]+/);
      await expect.poll(() => shell(CAPTURE[transport](name)).stdout, PATIENT).toContain('Agent "a"');
    });

    it("shows the child's log as text, and ends with the child", async () => {
      let finish: (text: string) => void;
      const project = paneProject({
        answer(_, launch) {
          launch.said("first\r\n\x1b[2J\x1b]0;title\x07second");
          return new Promise((resolve) => (finish = resolve));
        },
      });
      const report = await project.agents.spawn({ task: "go", name: "$(touch x); #{pid}", transport });
      const { id, sessionId, attachCommand } = report;
      expect(report).toMatchObject({ transport, sessionId: expect.stringContaining(id) });
      const shown = `Agent "$(touch x); #{pid}" (${id})\nfirst\n\\u001b[2J\\u001b]0;title\\u0007second\n`;
      await expect.poll(() => project.shell(CAPTURE[transport](sessionId)).stdout, PATIENT).toContain(shown);
      expect(project.launches[0].env.SECRET).toBe("for the child");
      expect(attachCommand).toMatch(new RegExp(`^\\w+='/tmp/p'\\\\'' \\w+' ${transport} .*${sessionId}`));
      finish("done");
      const ended = await project.agents.wait({ id });
      expect([ended.status, ended.attachCommand]).toEqual(["completed", undefined]);
      await expect.poll(project.sockets, PATIENT).toEqual([]);
    });

    it("ends when its host is killed", async () => {
      const project = paneProject();
      const host = startHost(project, `return agents.spawn({ task: "go", runner: "idle", transport: "${transport}" })`);
      const { id, sessionId } = await host.value;
      await expect.poll(() => project.shell(CAPTURE[transport](sessionId)).stdout, PATIENT).toContain(id);
      await host.kill();
      await expect.poll(project.sockets, PATIENT).toEqual([]);
      expect((await project.agents.status({ id })).attachCommand).toBeUndefined();
    });
  });
}

it("refuses another transport, and one that is not installed, by name", async () => {
  const project = echoProject();
  project.env.PATH = join(project.root, "empty");
  await expect(project.agents.run({ task: "go", transport: "herdr" })).rejects.toThrow(/herdr/);
  await expect(project.agents.run({ task: "go", transport: "tmux" })).rejects.toThrow(/`tmux`, which is not on PATH/);
  expect(project.launches).toEqual([]);
  expect(await project.agents.run({ task: "go" })).toMatchObject({ transport: "process" });
});
