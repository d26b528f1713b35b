import { expect, it } from "vitest";
import { describeWithPi } from "../../support/pi.js";
import { attempts, piProject, program } from "../../support/pi-session.js";

const FILES = { "d/sub/locked": "L", "s/secret": "S", "plain/a": "A" };
const codes = async (project, calls, flags) =>
  JSON.parse(await project.run(attempts(...calls), flags)).map((result) => result.code ?? "ok");

describeWithPi("file actions behind Pi's hooks", () => {
  it("a hook that blocks a path blocks them, also for a path inside a folder", async () => {
    const project = await piProject({
      files: FILES,
      after: `pi.on("tool_call", ({ toolName, input }) =>
        (toolName === "write" && /locked|^dist\\/./.test(input.path)) || (toolName === "read" && input.path.endsWith("secret"))
          ? { block: true, reason: "Hands off." } : undefined)`,
    });
    const blocked = [
      'pi.remove("d", { recursive: true })',
      'pi.move("d", "e")',
      'pi.copy("plain", "dist")',
      'pi.move("plain/a", "dist/")',
      'pi.copy("s", "t")',
      'pi.move("s/secret", "t")',
      'pi.stat("s/secret")',
      'pi.exists("s/secret")',
    ];
    expect(await codes(project, blocked)).toEqual(blocked.map(() => "denied"));
    expect(project.files()).toEqual(FILES);
    const allowed = [
      'pi.stat("d/sub/locked")',
      'pi.copy("d/sub/locked", "c")',
      'pi.move("plain", "p")',
      'pi.remove("c")',
    ];
    expect(await codes(project, allowed)).toEqual(allowed.map(() => "ok"));
    expect(project.files()).toEqual({ "d/sub/locked": "L", "s/secret": "S", "p/a": "A" });
  });

  it("hooks see each path, no result that says it was written, and calls keep their order", async () => {
    const project = await piProject({
      files: { "d/a": "A" },
      before: `pi.on("tool_call", () => new Promise((resolve) => setTimeout(resolve, 5)));
        pi.on("tool_result", ({ toolName, input, isError }) =>
          void (input.path && appendFileSync("../seen", [toolName, input.path, isError].join(" ") + "\\n")))`,
    });
    const code = 'return (await Promise.all([pi.write("d/b", "B"), pi.move("d", "e"), pi.read("e/b")]))[2]';
    expect(await project.run(code)).toMatch(/^B/);
    const checks = ["", "/a", "/b"].flatMap((name) => [`read d${name}`, `write d${name}`, `write e${name}`]);
    expect(project.read("../seen").trim().split("\n").sort()).toEqual(
      ["write d/b false", "read e/b false", ...checks.map((check) => `${check} true`)].sort(),
    );
  });

  it("a hook that redirects a path refuses them", async () => {
    const project = await piProject({
      files: FILES,
      after: `pi.on("tool_call", ({ toolName, input }) => { if (toolName === "write") input.path = "shadow/" + input.path })`,
    });
    expect(await project.run('await pi.remove("plain/a")')).toContain("redirects it");
    expect(project.files()).toEqual(FILES);
  });

  it("they are absent where write is off or overridden, and leave an extension's tool of the same name alone", async () => {
    const calls = ['tools.call({ ref: "pi.remove", args: { path: "plain/a" } })', 'pi.stat("plain/a")'];
    const tool = (name) =>
      `pi.registerTool({ name: "${name}", label: "x", description: "x", parameters: fields({}), execute: async () => text("own") });`;
    const off = await piProject({ files: FILES });
    expect(await codes(off, calls, ["--exclude-tools", "write"])).toEqual(["unknown_ref", "ok"]);
    const overridden = await piProject({ files: FILES, after: tool("write") + tool("copy") });
    expect(await codes(overridden, [...calls, "extensions.copy({})"])).toEqual(["unknown_ref", "ok", "ok"]);
  });

  it("a write that was made counts as done, though the run ends while a hook holds its result", async () => {
    const project = await piProject({
      after: `pi.on("tool_result", ({ toolName }) => toolName === "write" ? new Promise((resolve) => setTimeout(resolve, 2000)) : undefined)`,
    });
    const code = 'await Promise.all([pi.write("a", "A"), pi.exists("a").then(() => { throw new Error("stop") })])';
    const { results } = await project.print([program(code)]);
    expect([results[0], project.read("a")]).toEqual([expect.stringContaining("Already done: pi.write a."), "A"]);
  });
});
