import { describe, expect, it } from "vitest";
import { actorProject } from "../../support/actors.js";

const CREATE = 'const { id } = await agents.create("my actor", "x");';
const messagesOf = ({ heard }) => heard.map(({ payload }) => payload.message);

/** Runs a program that fails for want of the file `f`, and resumes it with that file. */
async function failAndResume(code) {
  const project = actorProject(({ payload: { message } }) => {
    if (message === "needs f" && !project.read("f")) throw new Error("No f.");
    return `<${message}>`;
  });
  const { status, runId } = await project.exec(code);
  expect(status).toBe("failed");
  project.write({ f: "text" });
  return { project, outcome: await project.exec(code, { resume: runId }) };
}

describe("a resumed program", () => {
  it.each(["", "await agents.remove(id);"])("sends an actor nothing twice %s", async (end) => {
    const { project, outcome } = await failAndResume(`${CREATE}
      await agents.tell(id, "told");
      const { text } = await agents.ask(id, "asked");
      ${end}
      return text + (await pi.read("f"));`);
    expect(outcome.value).toBe("<asked>text");
    expect(messagesOf(project)).toEqual(["told", "asked"]);
  });

  it.each([
    ['agents.ask(id, await pi.read("f"))', "stop(id)", ["text"]],
    ['agents.ask("my actor", "needs f")', 'remove("my actor")', ["needs f", "needs f"]],
  ])("creates again the actor that it ended after %s had failed", async (call, end, heard) => {
    const { project, outcome } = await failAndResume(
      `${CREATE} try { return (await ${call}).text } finally { await agents.${end} }`,
    );
    expect(outcome.value).toBe(`<${heard[0]}>`);
    expect(messagesOf(project)).toEqual(heard);
    expect((await project.exec("return agents.actors()")).value).not.toMatchObject([{ status: "idle" }]);
  });
});
