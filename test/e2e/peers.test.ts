import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, it, onTestFinished } from "vitest";
import { withPeers } from "../support/peers.js";
import { describeWithPi } from "../support/pi.js";
import { PATIENT, piProject, program } from "../support/pi-session.js";
import { CLI, tempProject } from "../support/project.js";

/** Gives the function that runs a program, and gives the texts of its result. */
async function mcpClient({ cwd, env }, mode = "legacy") {
  const client = new Client({ name: "editor", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp", "--allow", "agent"], cwd, env }),
  );
  onTestFinished(() => client.close());
  const run = async (code) =>
    (await client.callTool({ name: "fabric_exec", arguments: { code } })).content.map(({ text }) => text);
  return Object.assign(run, { client });
}

it.each(["legacy", { pin: "2026-07-28" }])(
  "an MCP client gets mail with its next result that has room (%j)",
  async (mode) => {
    const project = withPeers(tempProject({}, { allow: ["agent"] }));
    const peer = await project.join("peer");
    const run = await mcpClient(project, mode);
    expect(await run("return 1")).toEqual(["1", expect.stringContaining("- WOR-1 session:peer")]);
    await expect
      .poll(() => peer.agents.peers(), PATIENT)
      .toMatchObject([{ name: "editor", runner: "mcp", status: "idle", canWake: false }]);
    const { messageId, note } = await peer.agents.steer({
      id: "editor",
      message: "x".repeat(20_000),
      triggerTurn: true,
    });
    expect(note).toContain("cannot be woken");
    expect(await run('throw new Error("no")')).toHaveLength(1);
    expect(await peer.agents.receipt({ messageId })).toMatchObject({ state: "queued" });
    expect(await run("return 2")).toEqual(["2", expect.stringContaining("x".repeat(20_000))]);
    expect([await run("return 3"), await peer.agents.receipt({ messageId })]).toMatchObject([
      ["3"],
      { state: "delivered" },
    ]);
  },
);

it("an MCP client reports no events, and its mail does not wait for a resume", async () => {
  const project = withPeers(tempProject({}, { allow: ["agent"] }));
  const peer = await project.join("peer");
  const run = await mcpClient(project);
  await run("return 1");
  await expect.poll(() => peer.agents.peers(), PATIENT).toMatchObject([{ name: "editor" }]);
  const route = { from: "editor", delivery: "steer", triggerTurn: false };
  await expect(peer.agents.subscribe({ ...route, events: ["pi.agent_settled"] })).rejects.toMatchObject({
    code: "unsupported",
  });
  await peer.agents.subscribe({ ...route, events: ["participant.ended"] });
  const { messageId } = await peer.agents.steer({ id: "editor", message: "unread" });
  await run.client.close();
  expect(await peer.agents.receipt({ messageId, timeoutMs: 20_000 })).toMatchObject({ state: "undelivered" });
  await expect.poll(() => peer.texts(), PATIENT).toEqual(["WOR-2 (editor): participant.ended."]);
});

describeWithPi("two Pi sessions and an MCP client", () => {
  it("coordinate an edit", { timeout: 90_000 }, async () => {
    const project = await piProject({ files: { "api.ts": "export const oldName = 1;\n" } });
    const { replies, heard } = project;
    const [first, second] = [project.rpc(), project.rpc()];
    const client = await mcpClient(project);
    await first.prompt(program('await mesh.claim({ paths: ["api.ts"], reason: "a rename" });'));

    // The second session finds the file claimed, and asks to hear when the holder next settles.
    const addition = 'await pi.edit("api.ts", "= 1;", "= 2;")';
    const waiting = `try { ${addition}; } catch (error) {
      await agents.subscribe({ from: error.holder.id, events: ["pi.agent_settled"], delivery: "followUp", triggerTurn: true, once: true });
      return error.code;
    }`;
    expect(await second.prompt(program(waiting))).toBe("claimed");

    // The client wakes the holder, which finishes and answers. Its settling wakes the second session.
    replies.push(
      program(
        `await pi.edit("api.ts", "oldName", "newName"); await mesh.release(); await agents.steer("editor", "It is newName now.");`,
      ),
      { text: "Renamed." },
      program(addition),
    );
    await client(`const [{ holder }] = await mesh.claims();
      await agents.steer({ id: holder.id, message: "Please finish api.ts.", triggerTurn: true });`).then((texts) =>
      project.notices.push(...texts),
    );
    await second.settled(2);
    expect(heard("user").at(-1)).toContain("pi.agent_settled");

    const texts = [
      ...project.notices,
      ...(await client('await pi.edit("api.ts", "export", "/** Agreed. */ export"); return mesh.claims();')),
    ];
    expect(texts.filter((text) => text.includes("It is newName now."))).toHaveLength(1);
    expect(project.read("api.ts")).toBe("/** Agreed. */ export const newName = 2;\n");
    expect(project.model.requests).toHaveLength(8);
  });
});
