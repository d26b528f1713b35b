import { expect, it, vi } from "vitest";
import { agentProject, call, userTexts } from "../../support/agents.js";
import { PATIENT } from "../../support/peers.js";
import { describeWithPi } from "../../support/pi.js";

describeWithPi("an actor whose idle process is killed", () => {
  it("answers its next message from a new one, in the same conversation", async () => {
    const first = [call("bash", { command: "echo $PPID > pid" }), { text: "done" }];
    const scripts = new Proxy({}, { get: (_, message) => (`${message}`.includes('"first"') ? first : undefined) });
    const { agents, read, requests } = await agentProject(scripts, { allow: ["agent", "execute"] });
    await agents.create({ name: "a", instructions: "x" });
    await agents.ask({ id: "a", message: "first" });
    const pid = Number(read("pid"));
    expect(pid).toBeGreaterThan(1);
    expect(pid).not.toBe(process.pid);
    process.kill(pid, "SIGKILL");
    // A zombie still takes signals, so this waits until the host has collected the process.
    await vi.waitFor(() => expect(() => process.kill(pid, 0)).toThrow(), PATIENT);
    expect((await agents.ask({ id: "a", message: "second" })).text).toContain("second");
    expect(userTexts(requests.at(-1))).toHaveLength(2);
  });
});
