import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { describeWithPi } from "../../support/pi.js";
import { PATIENT, piProject, program } from "../../support/pi-session.js";
import { readFiles, writeFiles } from "../../support/project.js";

describeWithPi("/fabric ui", () => {
  it("opens one view that shows the session's runs, hides its token from the model, and ends with Pi", async () => {
    const project = await piProject();
    const [bin, opened] = [join(project.root, "bin"), join(project.root, "opened")];
    for (const name of ["xdg-open", "open"]) {
      writeFiles(bin, { [name]: `#!/bin/sh\necho "$@" >> ${opened}\n` });
      chmodSync(join(bin, name), 0o755);
    }
    project.env.PATH = `${bin}:${project.env.PATH}`;
    const pi = project.rpc();
    const open = async () => {
      await pi.command("/fabric ui");
      return /http\S+/.exec(pi.requested("notify").at(-1).message)[0];
    };
    const address = new URL(await open());
    expect(await open()).toBe(address.href);
    await expect.poll(() => readFileSync(opened, "utf8"), PATIENT).toMatch(/^(file:.*\n){2}$/);

    await pi.prompt(program("return 6 * 7"));
    const runs = () => fetch(`${address.origin}/api/runs${address.search}`).then((response) => response.json());
    await expect.poll(runs, PATIENT).toMatchObject({ runs: [{ brief: "return 6 * 7" }] });
    const kept = JSON.stringify([project.model.requests, readFiles(project.env.PI_CODING_AGENT_DIR)]);
    expect(kept).toContain("6 * 7");
    expect(kept).not.toContain(address.searchParams.get("token"));

    pi.child.kill("SIGKILL");
    await expect.poll(() => runs().catch(() => "gone"), PATIENT).toBe("gone");
  });
});
