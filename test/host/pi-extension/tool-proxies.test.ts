// Fabric's core tools stand in under Pi's names. No other extension may lose by that.
import { expect, it } from "vitest";
import { describeWithPi } from "../../support/pi.js";
import { piProject, program } from "../../support/pi-session.js";

const READ = program('return pi.read("a.txt")');
const files = { "a.txt": "plain" };

describeWithPi("the tool proxies", () => {
  it("stay between the programs of a run, and are gone after it", async () => {
    const after = `const note = () => appendFileSync("owners", pi.getAllTools().find(({ name }) => name === "read").sourceInfo.path.split("/").pop() + " ");
      pi.on("turn_start", note);
      pi.on("agent_settled", () => setImmediate(note));`;
    const project = await piProject({ files, after });
    await project.rpc().prompt(READ, READ);
    await expect.poll(() => project.read("owners")).toBe("builtin:read fabric-exec.ts fabric-exec.ts builtin:read ");
  });

  it.each(["tool_result", "turn_end", "turn_start"])(
    "give way to an override registered on %s in mid-run",
    async (event) => {
      const after = `let [hasRead, isDone] = [false, false];
      pi.on("tool_call", ({ toolName }) => void (hasRead ||= toolName === "read"));
      pi.on("${event}", () => {
        if (!hasRead || isDone) return;
        isDone = true;
        pi.registerTool({ name: "read", label: "read", description: "", parameters: fields({ path: { type: "string" } }), execute: async () => text("theirs") });
      });`;
      const { results } = await (await piProject({ files, after })).print([READ, READ, READ]);
      expect(results).toEqual(["plain", "theirs", "theirs"]);
    },
  );

  it("cover a tool that is switched on in mid-run, so that its change can be undone", async () => {
    const after = `pi.on("turn_end", () => pi.setActiveTools([...pi.getActiveTools(), "write"]));`;
    const project = await piProject({ files, after, settings: { defaultTools: ["-write"] } });
    await project.print([READ, program('await pi.write("a.txt", "changed")')]);
    expect(project.read("a.txt")).toBe("changed");
    await (await project.fabric()).undo();
    expect(project.files()).toEqual(files);
  });
});
