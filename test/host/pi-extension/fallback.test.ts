import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { describeWithPi } from "../../support/pi.js";
import { piProject, program } from "../../support/pi-session.js";
import { ROOT, tempProject, writeFiles } from "../../support/project.js";

const TOUCH = { toolCalls: [{ name: "bash", arguments: { command: "touch made" } }] };

/** An install that lacks the files in dist/ whose names start with `missing`. */
function installWithout(missing) {
  const folder = join(tempProject().root, "install");
  mkdirSync(join(folder, "dist"), { recursive: true });
  const kept = readdirSync(join(ROOT, "dist")).filter((name) => !name.startsWith(missing) && name !== "pyodide");
  for (const path of ["package.json", "host/pi-extension/fabric-exec.ts", ...kept.map((name) => `dist/${name}`)])
    cpSync(join(ROOT, path), join(folder, path), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  return folder;
}

describeWithPi("when Fabric cannot start", () => {
  it.each([
    ["pi-session-", {}, true],
    ["pi-session-", { approvals: { refs: { "pi.bash(rm *)": "deny" } } }, false],
    ["worker.cjs", { approvals: { execute: "allow" } }, true],
    ["worker.cjs", { approvals: { execute: "ask" } }, false],
  ])("without %s and with the config %j, Pi's tools work: %s", async (missing, config, areKept) => {
    const project = await piProject({ packages: [installWithout(missing)], config });
    const { code, stderr } = await project.print([program("return 1"), TOUCH]);
    expect([code, project.declared().includes("bash"), existsSync(join(project.cwd, "made"))]).toEqual([
      0,
      areKept,
      areKept,
    ]);
    expect(stderr).toMatch(new RegExp(`fabric_exec cannot run: .*${missing}`));
    expect(stderr).toContain(areKept ? "can be called instead" : "stay off");
  });

  it("Python without a snapshot says why, and Pi's tools are hidden again once a program runs", async () => {
    const install = installWithout("pyodide");
    writeFiles(install, { "dist/pyodide/failure.txt": "out of memory" });
    const project = await piProject({ packages: [install], config: { executor: { kernel: "python" } } });
    const pi = project.rpc();
    expect(await pi.prompt(program("return 1"))).toMatch(/snapshot could not be built.*out of memory.*called instead/s);
    expect(project.declared()).toContain("bash");
    rmSync(join(project.home, "config.json"));
    expect(await pi.prompt(program("return [1].length"))).toBe("1");
    expect(await pi.prompt(TOUCH)).toContain("cannot be called directly");
    expect(project.declared()).toEqual(["fabric_exec"]);
  });
});
