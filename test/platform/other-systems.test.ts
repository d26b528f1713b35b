// The parts of the support for Windows and macOS that a real process on Linux can run.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { expect, it, onTestFinished } from "vitest";
import { fileResource } from "../../guest-types/resources.js";
import { WorkspaceBoundary } from "../../host/gate/approval/workspace-boundary.js";
import { KILL_TREES, newMarker } from "../../platform/process/kill-trees.js";
import { windowsBash } from "../../platform/process/windows/shells.js";
import { Connection } from "../../platform/sqlite/driver.js";
import { isAlive, tempProject } from "../support/project.js";

function pretend(facts) {
  for (const [name, value] of Object.entries(facts)) {
    const real = process[name];
    Object.defineProperty(process, name, { value });
    onTestFinished(() => void Object.defineProperty(process, name, { value: real }));
  }
}

it.each(["C:\\Git\\bin\\bash.exe", "C:\\Windows\\System32\\bash.exe"])(
  "%s gets a long command and any text whole",
  (path) => {
    const args = ["*", "", 'it\'s $(x) `y` \\n "é"', "a\r\nb", "z".repeat(9000)];
    const script = `: ${"x".repeat(9000)}\nprintf '%s|' "$LINENO" "\${FABRIC_BASH_SCRIPT-unset}" "$@"`;
    const { argv, env } = windowsBash(path, script, args, []);
    expect(argv.join(" ").length).toBeLessThan(100);
    const output = execFileSync("bash", argv.slice(1), {
      env: { PATH: process.env.PATH, ...env },
      stdio: ["ignore", "pipe", "inherit"],
      encoding: "utf8",
    });
    expect(output).toBe(`${["2", "unset", ...args].join("|")}|`);
  },
);

it("without /proc, a tree is found by its parents and by its marker", async () => {
  const marker = newMarker();
  const start = (script, env = {}) => {
    const child = spawn("sh", ["-c", script], { detached: true, env: { PATH: process.env.PATH, ...env } });
    onTestFinished(() => void child.kill("SIGKILL"));
    return child;
  };
  const leader = start("bash -c 'set -m; sleep 60 & echo $!; wait'; :");
  const [marked, other] = [start("exec sleep 60", { [marker]: "1" }), start("exec sleep 60")];
  const [descendant] = await once(leader.stdout, "data");
  const script = KILL_TREES.replace("-r /proc/self/stat", "-r /no/proc");
  expect(script).not.toBe(KILL_TREES);
  await once(spawn("sh", ["-c", `${script}\nkill_trees "$@"`, "sh", `${leader.pid}`, marker], { env: {} }), "exit");
  await expect
    .poll(() => [leader.pid, Number(descendant), marked.pid].filter(isAlive), { timeout: 20_000 })
    .toEqual([]);
  expect(isAlive(other.pid)).toBe(true);
});

it.each([
  ["darwin", ["authority"]],
  ["linux", []],
])("on %s, a write to a missing protected folder in another case is %j", (platform, kinds) => {
  const { cwd, home, path } = tempProject();
  const places = { workspace: cwd, path: home, outputs: home, ownOutputs: new Set() };
  const boundary = new WorkspaceBoundary(places, { moreProtectedPaths: () => [path("hooks")] });
  pretend({ platform });
  const accesses = boundary.outsideAccessesOf({ writes: [fileResource(path("HOOKS/pre-commit"))] });
  expect(accesses.map(({ kind }) => kind)).toEqual(kinds);
});

it("a platform that libsql lacks is named", () => {
  pretend({ platform: "win32", arch: "arm64" });
  expect(() => new Connection()).toThrow(/libsql has no build for win32-arm64/);
});
