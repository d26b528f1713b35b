// The main job, in tests that assume nothing of the system but a bash.
import { expect, it } from "vitest";
import { tempProject } from "../support/project.js";

it("a program searches, reads, edits, moves and runs a command", async () => {
  const project = tempProject({ "src/a.txt": "one\r\ntwo\r\n" }, { config: { approvals: { execute: "allow" } } });
  const outcome = await project.exec(`
    const found = await pi.grep("two");
    const before = await pi.read("src/a.txt");
    await pi.edit({ path: "src/a.txt", edits: [{ oldText: "two", newText: "três" }] });
    await pi.write("new/b.txt", "new");
    await pi.move("new/b.txt", "src/b.txt");
    const { output } = await pi.bash(": " + "x".repeat(9000) + '; cat src/*; printf %s "$1"', { args: ["* & %PATH%"] });
    const stopped = await pi.bash("sleep 60; echo late", { timeout: 1 }).catch((error) => error.code);
    return { found, before, output, stopped };`);
  expect(outcome.error).toBeUndefined();
  expect(outcome.value).toEqual({
    found: expect.stringContaining("src/a.txt:2"),
    before: expect.stringContaining("two"),
    output: "one\r\ntrês\r\nnew* & %PATH%",
    stopped: "command_timeout",
  });
});

it("secret, protected and outside files need approval in any case", async () => {
  const project = tempProject({ ".ENV": "KEY=1" });
  const calls = ['pi.read(".ENV")', 'pi.write(".VSCode/tasks.json", "")', 'pi.write("../outside.txt", "")'];
  for (const call of calls) expect((await project.exec(`await ${call}`)).error?.code).toBe("denied");
  expect(Object.keys(project.files())).toEqual([".ENV"]);
});
