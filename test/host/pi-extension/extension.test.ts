import { cpSync, existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { describeWithPi } from "../../support/pi.js";
import { attempts, PATIENT, piProject, program } from "../../support/pi-session.js";
import { isAlive, ROOT, tempProject } from "../../support/project.js";
import { messageText } from "../../support/scripted-model.js";

const SKILL = join(ROOT, "dist/skills/fabric-exec/SKILL.md");
const WAIT_FOR_GO = 'await pi.bash("echo $$ > pid; until [ -e go ]; do sleep 0.05; done");';

/** The processes that work in a project's folders, from Linux's /proc. */
function processesOf(project) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readlinkSync(`/proc/${pid}/cwd`).startsWith(project.root);
    } catch {
      return false;
    }
  });
}

it("the skill has every action of the built-in providers, tools.models, and an example that passes the check", async () => {
  const skill = readFileSync(SKILL, "utf8");
  for (const ref of ["pi.edit", "pi.bash", "tools.search", "tools.models", "runs.undo"])
    expect(skill).toContain(`### \`${ref}\``);
  expect(skill).toContain("pi.edit(path, oldText, newText, options?)");
  const [, code] = /```ts\n(.*?)```/s.exec(skill);
  expect(await (await tempProject().fabric()).check({ code })).toEqual([]);
});

it.each([
  [1, 2000, "p0.{action_0,action_1,"],
  [300, 3, "and more."],
])("with %i providers of %i actions, the tool names some within its budget", async (providers, count, part) => {
  const action = { description: "", risk: "read", input: {}, run() {} };
  const actions = Object.fromEntries(Array.from({ length: count }, (_, at) => [`action_${at}`, action]));
  const project = tempProject(
    {},
    { providers: Array.from({ length: providers }, (_, at) => ({ name: `p${at}`, actions })) },
  );
  const tool = (await project.fabric()).tool();
  expect(tool.description).toContain(part);
  expect(JSON.stringify(tool).length).toBeLessThan(2500);
});

describeWithPi("fabric_exec in Pi", () => {
  it("completes an edit-and-test task", async () => {
    const project = await piProject({
      files: {
        "sum.mjs": "export const sum = (a, b) => a - b;\n",
        "test.mjs": 'import { sum } from "./sum.mjs";\nif (sum(2, 3) !== 5) process.exit(3);\nconsole.log("passed");\n',
      },
    });
    const { code, stdout, stderr, results } = await project.print([
      program('return `${await pi.grep("const sum")} ${(await pi.bash("node test.mjs", { settle: true })).exitCode}`'),
      program('await pi.edit("sum.mjs", "a - b", π.fix); return (await pi.bash("node test.mjs")).output', {
        strings: { fix: "a + b" },
      }),
      { text: "Fixed." },
    ]);
    expect({ code, stdout, stderr }).toEqual({ code: 0, stdout: "Fixed.\n", stderr: "" });
    expect(results).toEqual(["sum.mjs:1: export const sum = (a, b) => a - b; 3", "passed\n"]);
    expect(project.read("sum.mjs")).toContain("a + b");
  });

  it("sends at most half of what Pi's codemode does, and the same on every turn", async () => {
    const project = await piProject({ files: { "a.txt": "a" } });
    const pi = project.rpc();
    await pi.prompt(program('return pi.grep("a")'));
    await pi.prompt(program('return pi.bash("true")'));
    const prefixes = project.model.requests.map(({ messages, tools }) => {
      const system = messages.filter(({ role }) => role === "system" || role === "developer");
      return system.map(messageText).join("") + JSON.stringify(tools);
    });
    expect(prefixes).toHaveLength(4);
    expect(new Set(prefixes).size).toBe(1);
    expect(project.declared()).toEqual(["fabric_exec"]);
    expect(prefixes[0]).toContain("pi.grep(pattern");
    expect(prefixes[0]).toContain(`Full reference: ${SKILL}`);
    expect(prefixes[0].length).toBeLessThanOrEqual(4321);
    expect(JSON.stringify(project.model.requests[0].tools).length).toBeLessThan(2500);
  });

  it("keeps declared only the tools that a program cannot call, and refuses the others", async () => {
    const project = await piProject({
      after: `for (const [name, exposure] of [["ask_user", "model-only"], ["plain", "direct"]])
        pi.registerTool({ name, label: name, description: name, exposure, parameters: fields({}), execute: async () => text("ran") });`,
    });
    const toolCalls = [{ name: "ask_user" }, { name: "plain" }, { name: "bash", arguments: { command: "touch x" } }];
    const { results } = await project.print([{ toolCalls }]);
    expect(project.declared().sort()).toEqual(["ask_user", "fabric_exec"]);
    expect(results).toEqual([
      "ran",
      expect.stringContaining("cannot be called directly"),
      expect.stringContaining("fabric_exec"),
    ]);
    expect(project.read("x")).toBeUndefined();
  });

  it("with declareTools, Pi's tools are declared and act as they do without Fabric, also while a program runs", async () => {
    const toolCalls = [
      { name: "bash", arguments: { command: "seq 3000 | tail -2; exit 2" } },
      { name: "read", arguments: { path: "missing" } },
      { name: "edit", arguments: { path: "a.txt", oldText: "a", newText: "b" } },
      { name: "grep", arguments: { pattern: "a" } },
    ];
    const files = { "a.txt": "a" };
    const [plain, project] = await Promise.all([
      piProject({ files, packages: [] }),
      piProject({ files, config: { pi: { declareTools: true } } }),
    ]);
    const expected = (await plain.print([{ toolCalls }])).results.map((text) => text.replace(plain.cwd, project.cwd));
    const pi = project.rpc();
    await pi.prompt(program(WAIT_FOR_GO, { background: true }));
    await expect.poll(() => project.read("pid"), PATIENT).toBeTruthy();
    await pi.prompt({ toolCalls });
    expect(project.heard("tool").slice(1)).toEqual(expected);
    for (const { tools } of project.model.requests)
      expect(tools.filter((tool) => tool.function.name !== "fabric_exec")).toEqual(plain.model.requests[0].tools);
    const prompts = new Set(project.model.requests.map(({ messages }) => messageText(messages[0])));
    expect([...prompts]).toEqual([expect.stringContaining("- bash: ")]);
  });

  it.each([
    [["--tools", "-grep,-write"], {}, "read edit find ls bash exists stat"],
    [["--tools", "read,fabric_exec"], {}, "read exists stat"],
    [["--exclude-tools", "bash,l*"], {}, "read write edit grep find exists stat move copy remove"],
    [["--no-builtin-tools"], {}, ""],
    [[], { defaultTools: ["-bash", "-find"] }, "read write edit grep ls exists stat move copy remove"],
    [[], { defaultTools: ["read", "ls"] }, "read ls exists stat"],
  ])("with %j and %j, programs have only: %s", async (flags, settings, names) => {
    const project = await piProject({ settings });
    const code = `await tools.call({ ref: ["pi", "read"].join("."), args: { path: "x" } }).catch(() => {});
      return "[" + (await tools.list("pi")).map((action) => action.name).join(" ") + "]"`;
    expect(await project.run(code, flags)).toBe(`[${names}]`);
  });

  it("leaves Pi alone when fabric_exec is not among its tools", async () => {
    const project = await piProject({ files: { "a.txt": "a" } });
    const { results } = await project.print(
      [{ toolCalls: [{ name: "read", arguments: { path: "a.txt" } }] }],
      ["--tools", "read"],
    );
    expect([project.declared(), results]).toEqual([["read"], ["a"]]);
  });

  it("follows an extension that switches a tool off during the session", async () => {
    const project = await piProject({
      after: 'pi.registerCommand("plan", { handler: async () => pi.setActiveTools(["read", "fabric_exec"]) })',
    });
    const pi = project.rpc({ flags: ["--tools", "read,write,fabric_exec"] });
    await pi.prompt(program('await pi.write("a", "1")'));
    await pi.command("/plan");
    expect(await pi.prompt(program('return pi.read("a")'))).toBe("1");
    expect(await pi.prompt(program('await pi.write("a", "2")'))).toContain("pi.write");
    expect(project.read("a")).toBe("1");
  });

  it("leaves off what an extension switched off at the start", async () => {
    const project = await piProject({
      after: 'pi.on("session_start", () => pi.setActiveTools(["read", "fabric_exec"]))',
    });
    expect(await project.run('await pi.write("a", "")', ["--tools", "read,write,fabric_exec"])).toContain("Refused");
  });

  it("keeps the active tools and the prompt when a session is continued", async () => {
    const project = await piProject({ files: { "a.txt": "a" } });
    await project.run('return pi.grep("a")');
    const { results } = await project.print([program('return pi.grep("a")')], ["--continue"]);
    expect(results).toEqual(["a.txt:1: a", "a.txt:1: a"]);
    expect(
      new Set(project.model.requests.map(({ tools, messages }) => JSON.stringify([tools, messages[0]]))).size,
    ).toBe(1);
  });

  it("honours Pi's shell settings and session variables, and lists its models", async () => {
    const project = await piProject({ settings: { shellPath: "/bin/sh", shellCommandPrefix: "GREETING=hello" } });
    const [shell, models] = JSON.parse(
      await project.run(
        attempts('pi.bash("echo $0 $GREETING $PI_PROVIDER/$PI_MODEL ${PI_SESSION_ID:+id}")', "tools.models()"),
      ),
    );
    expect(shell.output).toBe("/bin/sh hello scripted/main id\n");
    expect(models).toContainEqual({ provider: "scripted", id: "thinker", name: "thinker", key: "scripted/thinker" });
  });

  it("puts a bounded trace into details, streams it, and flags failure", async () => {
    const project = await piProject({ files: { "a.txt": "one\n" } });
    const pi = project.rpc();
    await pi.prompt(
      program(`await pi.edit("a.txt", "one", "two");
        for (let i = 0; i < 500; i++) { print("x".repeat(i < 450 ? 1 : 1000)); await pi.read("a.txt"); }
        await pi.bash("sleep 0.5; exit 1")`),
    );
    const [{ isError, result }] = pi.results();
    expect(isError).toBe(true);
    expect(result.details).toMatchObject({
      runId: expect.any(String),
      status: "failed",
      callCount: 502,
      logCount: 500,
    });
    expect(result.details.calls[0]).toMatchObject({
      ref: "pi.edit",
      provider: "pi",
      action: "edit",
      outcome: "succeeded",
    });
    expect(result.details.calls.at(-1)).toMatchObject({ ref: "pi.bash", outcome: "failed" });
    expect(result.details.diff).toBe("--- a.txt\n+++ a.txt\n@@ -1,1 +1,1 @@\n-one\n+two\n");
    expect(JSON.stringify(result.details).length).toBeLessThan(70_000);
    const live = pi.ofType("tool_execution_update").flatMap(({ partialResult }) => partialResult.details?.calls ?? []);
    expect(live).toContainEqual(expect.objectContaining({ ref: "pi.bash", outcome: "running" }));
  });

  it("answers bad input without echoing the payloads", async () => {
    const project = await piProject();
    const { results } = await project.print([program("return 1", { timeoutMs: "soon", payloads: { a: "LONG TEXT" } })]);
    expect(results[0]).toContain("timeoutMs");
    expect(results[0]).not.toContain("LONG TEXT");
  });

  it("an abort cancels the program and its command", async () => {
    const project = await piProject();
    const pi = project.rpc();
    const prompted = pi.prompt(program(`${WAIT_FOR_GO} await pi.write("after", "")`));
    await expect.poll(() => project.read("pid"), PATIENT).toBeTruthy();
    pi.send({ type: "abort" });
    await prompted;
    expect(pi.results()[0].result.details.status).toBe("cancelled");
    await expect.poll(() => isAlive(Number(project.read("pid")))).toBe(false);
    expect(project.read("after")).toBeUndefined();
  });

  it("works again in a new session", async () => {
    const project = await piProject({ files: { "a.txt": "a" } });
    const pi = project.rpc();
    await pi.prompt(program(WAIT_FOR_GO, { background: true }));
    await expect.poll(() => project.read("pid"), PATIENT).toBeTruthy();
    pi.send({ type: "new_session" });
    await expect.poll(() => pi.events.some(({ command }) => command === "new_session"), PATIENT).toBe(true);
    expect(await pi.prompt(program('return pi.grep("^a$")'))).toBe("a.txt:1: a");
    expect(isAlive(Number(project.read("pid")))).toBe(false);
    expect(pi.ofType("extension_error")).toEqual([]);
  });

  it.runIf(existsSync("/proc/self"))("warms up before the first call, and leaves no process", async () => {
    const project = await piProject();
    let release = (_) => {};
    const printed = project.print([new Promise((resolve) => (release = resolve))]);
    await expect.poll(() => processesOf(project).length, PATIENT).toBeGreaterThan(1);
    release(program('await pi.bash("sleep 100 >/dev/null 2>&1 &")'));
    expect((await printed).code).toBe(0);
    await expect.poll(() => processesOf(project)).toEqual([]);
  });
});

describeWithPi("background results in Pi", () => {
  it("wake an idle session, once", async () => {
    const project = await piProject();
    const pi = project.rpc();
    expect(await pi.prompt(program(`${WAIT_FOR_GO} return pi.read("go")`, { background: true }))).toContain(
      "background",
    );
    project.write({ go: "the late answer" });
    await pi.settled(2);
    await pi.prompt();
    expect(project.heard("user").filter((text) => text.includes("the late answer"))).toHaveLength(1);
    expect(pi.requested("setStatus").map(({ statusText }) => statusText)).toEqual([
      "fabric: 1 in the background",
      undefined,
    ]);
  });

  it("are waited for in print mode", async () => {
    const project = await piProject();
    const script = ["first", "second"].map((word, at) =>
      program(`await pi.bash("sleep ${at + 1}"); return "${word} result"`, { background: true }),
    );
    expect((await project.print(script)).code).toBe(0);
    expect(project.heard("user").slice(1)).toEqual([
      expect.stringContaining("first result"),
      expect.stringContaining("second result"),
    ]);
  });

  it("do not come again after a program has waited for them", async () => {
    const project = await piProject();
    await project.print([
      program(`${WAIT_FOR_GO} return "awaited"`, { background: true }),
      program(`await pi.write("go", "");
        const [run] = (await runs.list()).filter((run) => run.brief.includes("echo"));
        return (await runs.wait({ id: run.id })).value`),
    ]);
    expect([project.heard("tool")[1], project.heard("user")]).toEqual(["awaited", ["Go."]]);
  });
});

describeWithPi("/fabric", () => {
  const notices = (pi) => pi.requested("notify").map(({ message }) => message);

  it("lists runs, undoes the one that is picked, and tells the model", async () => {
    const project = await piProject({ files: { "a.txt": "one" } });
    const pi = project.rpc({ answer: ({ options }) => (options ? { value: options[0] } : { confirmed: true }) });
    await pi.prompt(program('await pi.edit("a.txt", "one", "two"); await pi.write("b.txt", "")'));
    await pi.command("/fabric");
    expect(pi.requested("select")[0].options[0]).toContain(pi.results()[0].result.details.runId);
    expect(project.files()).toEqual({ "a.txt": "one" });
    await pi.prompt();
    expect(project.heard("user").join()).toContain("restored a.txt");
    await pi.command("/fabric undo");
    await pi.command("/fabric redo");
    expect(notices(pi).slice(1)).toEqual([expect.stringContaining("No run"), expect.stringContaining("Use /fabric")]);
  });

  it("stops a background run", async () => {
    const project = await piProject();
    const pi = project.rpc();
    await pi.prompt(program(WAIT_FOR_GO, { background: true }));
    await expect.poll(() => project.read("pid"), PATIENT).toBeTruthy();
    await pi.command("/fabric stop");
    expect(notices(pi)).toEqual([expect.stringContaining("cancelled")]);
    await expect.poll(() => isAlive(Number(project.read("pid")))).toBe(false);
  });
});

describeWithPi("pi install", () => {
  it("of a path gives the tool", async () => {
    const project = await piProject({ packages: [] });
    expect((await project.cli(["install", ROOT])).code).toBe(0);
    expect(await project.run("return 6 * 7")).toBe("42");
  });

  it.each(["", "host/pi-extension/fabric-exec.ts"])("is not needed with -e and the path %j", async (path) => {
    const project = await piProject({ packages: [] });
    expect(await project.run("return 6 * 7", ["-e", join(ROOT, path)])).toBe("42");
  });

  it("gives the skill, which is loaded only on demand", async () => {
    const project = await piProject();
    await project.cli(["-p", "/skill:fabric-exec"]);
    expect(project.heard("user")[0]).toContain("### `pi.edit`");
    expect(project.heard("system")[0]).not.toContain("fabric-exec</name>");
  });

  it("of a checkout that is not built says what to do", async () => {
    const project = await piProject({ packages: [] });
    const checkout = join(project.root, "checkout");
    for (const path of ["package.json", "host"]) cpSync(join(ROOT, path), join(checkout, path), { recursive: true });
    await project.cli(["install", checkout]);
    const { code, stderr } = await project.print([]);
    expect([code, stderr]).toEqual([0, expect.stringContaining(`Run \`npm install\` in ${checkout}`)]);
  });
});
