import { join } from "node:path";
import { inflateRawSync } from "node:zlib";
import { expect, it } from "vitest";
import { writeFiles } from "../../support/project.js";
import { describeWithTemporal, PATIENCE } from "../../support/temporal.js";

const KEY = "0123456789abcdef".repeat(2);

/** The text, and all that comes of decoding and inflating what looks like base64 in it. */
function decodings(bytes) {
  const texts = [bytes.toString("latin1")];
  if (bytes[0] === 1 && bytes[1] === 0) texts.push(inflateRawSync(bytes.subarray(2)).toString());
  const encoded = texts[0].match(/[A-Za-z0-9+/]{60,}/g) ?? [];
  return [...texts, ...encoded.flatMap((one) => decodings(Buffer.from(one, "base64")))];
}

describeWithTemporal("security on Temporal", (newProject, server) => {
  const withKey = (project, name, text) => {
    writeFiles(project.root, { [name]: text });
    return { temporal: { keyFile: join(project.root, name) } };
  };

  it.each([true, false])("what the server keeps is unreadable only with a key (key: %s)", async (hasKey) => {
    const project = newProject();
    const config = hasKey ? withKey(project, "key", KEY) : {};
    await project.worker([], hasKey ? withKey(project, "same", `\uFEFF${KEY}\r\n`) : {});
    const machine = { ...project.elsewhere(config), cwd: project.cwd };
    const code = 'print("SECRET"); await pi.write("a", "SECRET".repeat(9000)); return "SECRET"';
    const id = (await project.cli(["run", "--background", "-e", code], machine)).stdout.trim();
    expect((await project.cli(["runs", "wait", id], machine)).stdout).toContain("SECRET");
    const query = `WorkflowId STARTS_WITH 'fabric-exec/${id}'`;
    const list = async () => JSON.parse((await server.temporal("workflow", "list", "-q", query, "-o", "json")).stdout);
    await expect.poll(async () => (await list()).length, PATIENCE).toBe(2);
    for (const { execution } of await list()) {
      const read = (command) => server.temporal("workflow", command, "-w", execution.workflowId, "-o", "json");
      const kept = Buffer.from((await read("show")).stdout + (await read("describe")).stdout);
      expect(decodings(kept).join().includes("SECRET")).toBe(!hasKey);
    }
  });

  it("a worker with another key leaves a run to one that can read it, and fails it only if there is none", async () => {
    const project = newProject();
    const config = withKey(project, "key", KEY);
    const machine = { ...project.elsewhere(config), cwd: project.cwd };
    const start = async (code) => (await project.cli(["run", "--background", "-e", code], machine)).stdout.trim();
    const wait = (id, where = machine) => project.cli(["runs", "wait", id], where);
    const stranger = await project.worker([]);
    expect((await wait(await start("return 1"))).stderr).toContain("is encrypted, and no key is set");

    stranger.child.kill("SIGTERM");
    await stranger.done;
    await project.worker(["--slots", "1"], config);
    await start(
      'await pi.write("busy", ""); while (!(await pi.exists("go"))) await new Promise((go) => setTimeout(go, 50))',
    );
    await project.until("busy");
    const other = await project.worker([], withKey(project, "other", `${KEY}!`));
    const id = await start("return 42");
    await other.said(`Run ${id}: left to another worker`);
    project.write({ go: "" });
    expect((await wait(id)).stdout).toBe("42\n");
    expect((await wait(id, project.elsewhere())).stderr).toContain("is encrypted, and no key is set");
  });
});
