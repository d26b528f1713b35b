import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { bank, PATIENT } from "../../support/bank.js";
import { tempProject, writeFiles } from "../../support/project.js";

/** An approver that gives these answers in turn, and then the last again. */
function answering(...answers) {
  const asked = [];
  return { asked, approve: (request) => answers[Math.min(asked.push(request), answers.length) - 1] };
}

/** An approver whose questions stay open until the test answers them. */
function hesitant() {
  const open = [];
  return { open, approve: (request, { signal }) => new Promise((answer) => open.push({ request, signal, answer })) };
}

const ASK_WRITES = { approvals: { write: "ask" } };

describe("modes", () => {
  it.each([
    ["its risk", { write: "deny" }],
    ["a pattern", { refs: { "pi.w*": "deny", "pi.write": "allow" } }],
  ])("a write denied by %s is denied in every spelling, whatever is granted", async (_, approvals) => {
    const { asked, approve } = answering("session");
    const project = tempProject({}, { config: { approvals }, allow: ["all"], approve, providers: [bank().provider] });
    for (const call of [
      'pi.write("a.txt", "x")',
      'pi.write({ path: "a.txt", content: "x" })',
      'pi.write({ file_path: "./b/../a.txt", contents: "x" })',
      '(pi as any)["wr" + "ite"]("a.txt", "x")',
      '(({ write }) => write("a.txt", "x"))(pi)',
      'tools.call({ ref: "pi.write", args: { path: "a.txt", content: "x" } })',
      'tools.call("pi.write", { file: "a.txt", text: "x" })',
      'tools.call("tools.call", { ref: "pi.write", args: { path: "a.txt", content: "x" } })',
      'bank.relay("a.txt")',
    ]) {
      const outcome = await project.exec(`return await ${call}`);
      expect(outcome.error?.code, `${call}: ${outcome.text}`).toBe("denied");
      expect(outcome.calls.at(-1)).toMatchObject({ ref: "pi.write", outcome: "denied" });
    }
    const direct = (await project.fabric()).call("pi.write", { path: "a.txt", content: "x" });
    await expect(direct).rejects.toMatchObject({ code: "denied" });
    expect([project.files(), asked]).toEqual([{}, []]);
  });

  it("with nobody to ask, names the flag and the key, and `settle` does not hide it", async () => {
    const project = tempProject();
    const { status, text } = await project.exec('return await pi.bash("touch a", { settle: true })');
    expect(status).toBe("failed");
    expect(text).toMatch(/--allow execute.*approvals\.execute/);
    expect(project.files()).toEqual({});
  });

  it.each([
    ["execute", 0],
    ["network,pi.b*", 0],
    ["all", 0],
    ["outside,network", 1],
    ["exec", 2],
  ])("--allow %s gives a command exit status %i", async (list, code) => {
    const project = tempProject();
    expect((await project.cli(["run", "--allow", list, "-e", 'await pi.bash("touch a")'])).code).toBe(code);
    expect(project.read("a")).toBe(code === 0 ? "" : undefined);
  });

  it("lets the most specific pattern override the risk", async () => {
    const config = { approvals: { write: "deny", refs: { "pi.*": "ask", "pi.write": "allow" } } };
    const project = tempProject({ a: "1" }, { config });
    expect((await project.exec('await pi.write("b", "1")')).status).toBe("completed");
    expect((await project.exec('await pi.read("a")')).text).toContain('approvals.refs["pi.*"]');
  });
});

describe("asking", () => {
  it("shows canonical arguments, the footprint and the diff", async () => {
    const { asked, approve } = answering("once");
    const project = tempProject({ "a.txt": "old\n" }, { config: ASK_WRITES, approve });
    const { calls } = await project.exec('await pi.edit({ file_path: "a.txt", old_string: "old", new_string: "new" })');
    expect(asked).toMatchObject([
      {
        ref: "pi.edit",
        risk: "write",
        args: { path: "a.txt", edits: [{ oldText: "old", newText: "new" }] },
        resources: [`fs:${project.path("a.txt")}`],
        diff: expect.stringContaining("-old\n+new"),
      },
    ]);
    expect(calls).toMatchObject([{ approval: "once", outcome: "succeeded" }]);
  });

  it.each([
    ["denies", () => "deny"],
    ["gives no known answer", () => true],
    ["throws", () => Promise.reject(new Error("no screen"))],
  ])("runs nothing if the approver %s", async (_, approve) => {
    const project = tempProject({}, { config: ASK_WRITES, approve });
    expect((await project.exec('await pi.write("a", "1")')).error.code).toBe("denied");
    expect(project.files()).toEqual({});
  });

  it("asks one at a time; a session answer covers waiting siblings and later runs, for that ref and Fabric only", async () => {
    const { open, approve } = hesitant();
    const project = tempProject({}, { config: ASK_WRITES, approve });
    const running = project.exec('await Promise.all(["a", "b", "c", "d"].map((name) => pi.write(name, "1")))');
    for (const [index, answer] of ["once", "session"].entries()) {
      await expect.poll(() => open.length, PATIENT).toBe(index + 1);
      open[index].answer(answer);
    }
    expect((await running).status).toBe("completed");
    await project.exec('await pi.write("e", "1")');
    expect([open.length, Object.keys(project.files()).length]).toEqual([2, 5]);

    void project.exec('await pi.edit("a", "1", "2")');
    void (await project.open()).exec({ code: 'await pi.write("f", "1")' });
    await expect.poll(() => open.length, PATIENT).toBe(4);
  });

  it("keeps a read behind the write of its file that is being asked about", async () => {
    const project = tempProject({ a: "old" }, { config: ASK_WRITES, approve: () => sleep(50, "once") });
    expect((await project.exec('return (await Promise.all([pi.write("a", "new"), pi.read("a")]))[1]')).value).toBe(
      "new",
    );
  });

  it("pauses the deadline while a person decides, but not for a program that computes meanwhile", async () => {
    const project = tempProject({}, { config: ASK_WRITES, approve: () => sleep(2500, "once") });
    const [waiting, spinning] = await Promise.all([
      project.exec('await pi.write("a", "1")', { timeoutMs: 2000 }),
      project.exec('const p = pi.write("b", "1"); await new Promise((r) => setTimeout(r, 20)); for (;;) {}', {
        timeoutMs: 500,
      }),
    ]);
    expect([waiting.status, spinning.status]).toEqual(["completed", "timed_out"]);
    expect(project.files()).toEqual({ a: "1" });
  });

  it("runs and grants nothing for an answer after a cancel", async () => {
    const { open, approve } = hesitant();
    const project = tempProject({}, { config: ASK_WRITES, approve });
    const stop = new AbortController();
    const running = project.exec(
      'await Promise.all([pi.write("a", "1"), pi.write("b", "1")])',
      {},
      { signal: stop.signal },
    );
    await expect.poll(() => open.length, PATIENT).toBe(1);
    stop.abort();
    expect((await running).status).toBe("cancelled");
    expect(open[0].signal.aborted).toBe(true);
    open[0].answer("session");
    void project.exec('await pi.write("c", "1")');
    await expect.poll(() => open[1]?.request.args.path, PATIENT).toBe("c");
    expect(project.files()).toEqual({});
  });

  it("asks again if the path has come to lead elsewhere", async () => {
    const asked = [];
    const approve = ({ outside }) => {
      if (asked.push(outside) > 1) return "deny";
      symlinkSync(project.root, project.path("sub"));
      return "once";
    };
    const project = tempProject({}, { config: ASK_WRITES, approve });
    expect((await project.exec('await pi.write("sub/a", "1")')).error.code).toBe("denied");
    expect(asked).toEqual([[], [`fs:${project.root}/a`]]);
  });
});

describe("outside", () => {
  function linked(options = {}) {
    const project = tempProject({ ".git/config": "", ".claude/x": "", "hooks/x": "", "pi-settings/x": "" }, options);
    writeFiles(project.root, { "other/secret": "hidden", "other/deep/a": "", "workspace-2/a": "" });
    for (const [link, target] of Object.entries({
      folder: "../other",
      file: "../other/secret",
      dangling: "../other/new",
      twice: "dangling",
      git: ".git",
      ".pi": "pi-settings",
      ".git/hooks": "../hooks",
      ".claude/settings.json": "../claude.json",
    }))
      symlinkSync(target, project.path(link));
    return project;
  }

  it("covers every path that leaves the workspace or leads to a protected file", async () => {
    const project = linked();
    const fabric = await project.fabric();
    const ways = ["../other/new", "../workspace-2/a", "folder/new", "folder/x/y", "file", "dangling", "twice"];
    const authority = [".git/config", ".GIT/config", "git/config", "lib/.git/config", ".pi/a", "pi-settings/a"];
    const more = [".git/hooks/pre-commit", "hooks/pre-commit", ".claude/settings.json", ".fabric-exec/config.json"];
    for (const path of [...ways, ...authority, ...more, ".mcp.json", join(project.home, "config.json")])
      await expect(fabric.call("pi.write", { path, content: "x" }), path).rejects.toThrow("--allow outside");
    for (const [ref, args] of [
      ["pi.read", { path: "file" }],
      ["pi.ls", { path: "folder" }],
      ["pi.grep", { pattern: "hidden", path: ".." }],
      ["pi.find", { pattern: "*", path: "folder" }],
    ])
      await expect(fabric.call(ref, args), ref).rejects.toThrow("--allow outside");
    expect(existsSync(join(project.root, "other/new"))).toBe(false);
  });

  it("leaves alone what only looks similar, and searches follow no link out", async () => {
    const { value, text } = await linked().exec(`
      for (const path of [".gitignore", ".github/ci.yml", "../workspace/a", "..a"]) await pi.write(path, "x");
      return [await pi.read(".git/config"), await pi.grep("hidden"), await pi.find("**/secret")].join()`);
    expect(value, text).not.toMatch(/hidden|secret/);
  });

  it("sees a link that was made just before a write, as it was not at the write before", async () => {
    const project = tempProject({ "settings/a": "" });
    const fabric = await project.fabric();
    await fabric.call("pi.write", { path: "settings/a", content: "1" });
    symlinkSync("settings", project.path(".pi"));
    await expect(fabric.call("pi.write", { path: "settings/a", content: "2" })).rejects.toThrow("grants authority");
  });

  it("takes ~ to be the user's home", async () => {
    const project = tempProject();
    const run = (...flags) => project.cli(["run", ...flags, "-e", 'await pi.write("~/note", "x")']);
    expect((await run()).stderr).toContain(`${project.root}/note is outside the workspace`);
    expect((await run("--allow", "outside")).code).toBe(0);
    expect(existsSync(join(project.root, "note"))).toBe(true);
  });

  it("guards a home that lies in the workspace, or whose config does", async () => {
    const project = tempProject();
    mkdirSync(project.home);
    symlinkSync(project.path("dotfile.json"), join(project.home, "config.json"));
    expect((await project.exec('await pi.write("dotfile.json", "{}")')).error?.code).toBe("denied");
    const inner = await project.open({ home: project.path("state") });
    await expect(inner.call("pi.write", { path: "state/config.json", content: "{}" })).rejects.toThrow("Fabric's home");
  });

  it.each([[{}], [{ approvals: { read: "ask" } }]])(
    "a session answer covers only that folder and risk, under %j",
    async (config) => {
      const { asked, approve } = answering("session", "deny");
      const project = linked({ approve, config });
      const fabric = await project.fabric();
      await fabric.call("pi.read", { path: "../other/secret" });
      await expect(fabric.call("pi.read", { path: "../other/absent" })).rejects.toMatchObject({ code: "ENOENT" });
      expect(asked).toHaveLength(1);
      for (const [ref, args] of [
        ["pi.read", { path: "../other/deep/a" }],
        ["pi.read", { path: "../workspace-2/a" }],
        ["pi.write", { path: "../other/secret", content: "" }],
        ...(config.approvals ? [["pi.read", { path: "hooks/x" }]] : []),
      ])
        await expect(fabric.call(ref, args), args.path).rejects.toMatchObject({ code: "denied" });
    },
  );

  it("set to deny, is lifted by nothing", async () => {
    const project = linked({ config: { approvals: { outside: "deny" } }, allow: ["all"], approve: () => "once" });
    expect((await project.exec('await pi.read("file")')).text).toContain('approvals.outside is "deny"');
  });

  it("lets a run read saved output, but not write it", async () => {
    const project = tempProject({}, { config: { executor: { maxOutputChars: 1000 } } });
    const [path] = /\/\S+\.txt/.exec((await project.exec('return "line\\n".repeat(400)')).text);
    expect((await project.exec("return (await pi.read(π.path)).length", { payloads: { path } })).value).toBe(2000);
    expect((await project.exec('await pi.write(π.path, "")', { payloads: { path } })).error.code).toBe("denied");
  });
});

describe("scopes", () => {
  const grants = [
    { resource: "fs:src/**", actions: ["read"] },
    { resource: "fs:out/*", actions: ["write"] },
    { resource: "bank:ann", actions: ["write"] },
  ];

  it("confine calls by their footprint, whatever is allowed", async () => {
    const options = { scope: { grants }, allow: ["all"], providers: [bank().provider] };
    const project = tempProject({ "src/deep/a": "1", "src-2/a": "", secret: "" }, options);
    symlinkSync("../secret", project.path("src/link"));
    const allowed =
      'await pi.read("src/deep/a"); await pi.grep("1", "src"); await pi.write("out/a", ""); await bank.pay("ann")';
    expect((await project.exec(allowed)).error).toBeUndefined();
    for (const call of [
      'pi.read("secret")',
      'pi.read("src/link")',
      'pi.read("src-2/a")',
      'pi.read("out/a")',
      'pi.grep("1")',
      'pi.write("src/a", "")',
      'pi.write("out/deep/a", "")',
      'pi.bash("true")',
      'bank.pay("bob")',
      'bank.undeclared("ann")',
      "runs.list()",
      'tools.call("pi.read", { path: "secret" })',
    ])
      expect((await project.exec(`await ${call}`)).text, call).toContain("the scope does not grant");
  });

  it("let a run read its own saved output and no other", async () => {
    const project = tempProject({}, { config: { executor: { maxOutputChars: 1000 } } });
    const scoped = await project.open({ scope: { grants } });
    const saved = async (fabric) =>
      /\/\S+\.txt/.exec((await fabric.exec({ code: 'return "x\\n".repeat(900)' })).text)[0];
    expect(await scoped.call("pi.read", { path: await saved(scoped) })).toContain("x");
    await expect(scoped.call("pi.read", { path: await saved(await project.fabric()) })).rejects.toThrow("scope");
  });

  it.each([
    [{}],
    [{ grants: [{ resource: "src", actions: ["read"] }] }],
    [{ grants: [{ resource: "fs:src/*.ts", actions: ["read"] }] }],
  ])("refuse %j", (scope) => expect(tempProject({}, { scope }).fabric()).rejects.toThrow("Invalid scope"));
});
