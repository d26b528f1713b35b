import { expect, it } from "vitest";
import { toolNames, userTexts } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { piProject } from "../../support/pi-session.js";

describeWithPi("council.run in Pi", () => {
  it("runs a child for each role, and one that merges their answers", async () => {
    function respond(request) {
      if (toolNames(request).includes("fabric_exec")) return undefined;
      const answers = userTexts(request)
        .join()
        .match(/view of \w+/g);
      return { text: answers?.join(" and ") ?? `view of ${/baker|miller/.exec(JSON.stringify(request.messages))}` };
    }
    const project = await piProject({ config: { approvals: { agent: "allow" } }, respond });
    const code = 'return (await council.run({ task: "Price a loaf.", roles: ["baker", "miller"], tools: [] })).text';
    expect(await project.run(code)).toBe("view of baker and view of miller");
  });
});
