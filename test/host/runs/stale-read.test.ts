// A write never replaces a change that someone else made since the file was read.
import { rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { echoProject } from "../../support/agents.js";
import { tempProject } from "../../support/project.js";

const WRITE = 'await pi.write("f", "mine")';
const READ = 'await pi.read("f");';

/** `person.act()` stands for whatever someone else does at that point of a program. It is no effect of the run. */
function setUp(files = { f: "one\ntwo\nthree\n" }, options = {}) {
  const act = { description: "", risk: "read", input: { type: "object" }, run: async () => void (await project.act()) };
  const providers = [{ name: "person", description: "", actions: { act } }];
  const project = tempProject(files, { allow: ["execute"], providers, ...options });
  const conversation = {};
  project.act = () => project.write({ f: "one\ntwo\nTHEIRS\n" });
  project.say = async (code, input = {}) => {
    const { error, status } = await project.exec(code, input, { conversation });
    return error?.code ?? status;
  };
  return project;
}

describe.each(["one program", "a program for each step"])("in %s", (where) => {
  async function outcomeOf(project, steps) {
    if (where === "one program") return (await project.exec(steps.join("\n"))).error?.code ?? "completed";
    for (const step of steps.slice(0, -1)) expect(await project.say(step), step).toBe("completed");
    return project.say(steps.at(-1));
  }
  const ACT = "await person.act({});";
  const FORMAT = 'await pi.bash("echo formatted >> f");';

  it.each([
    [READ, ACT, WRITE],
    ['await pi.read("f", { limit: 1 });', ACT, WRITE],
    [READ, ACT, 'await pi.read("f", { limit: 1 }); await pi.read("f", { offset: 3 });', WRITE],
    [READ, ACT, 'await pi.grep("", "f"); await pi.stat("f"); await pi.exists("f");', WRITE],
    [READ, ACT, 'await pi.edit("f", "one", "1");', WRITE],
    [READ, ACT, FORMAT, WRITE],
    [READ, FORMAT, ACT, WRITE],
    [READ, 'await pi.write("f", "first");', ACT, WRITE],
    [READ, ACT, 'await pi.remove("f")'],
    [READ, ACT, 'await pi.write("g", ""); await pi.move("g", "f", { overwrite: true })'],
    [READ, ACT, 'await pi.write("g", ""); await pi.copy("g", "f", { overwrite: true })'],
    [READ, ACT, 'await pi.move("f", "g");', 'await pi.write("g", "mine")'],
  ])("refuses: %s %s %s %s", async (...steps) => {
    const project = setUp();
    expect(await outcomeOf(project, steps)).toBe("stale_read");
    expect(Object.values(project.files()).join()).toContain("THEIRS");
  });

  it.each([
    [ACT, WRITE],
    ['await pi.grep("", "f");', ACT, WRITE],
    [READ, ACT, READ, WRITE],
    [READ, ACT, 'await pi.read("f", { limit: 2 }); await pi.read("f", { offset: 3, limit: 2 });', WRITE],
    [READ, 'await pi.edit("f", "one", "1");', WRITE],
    [READ, FORMAT, FORMAT, WRITE],
    [READ, 'await pi.bash("rm f; exit 1").catch(() => {});', WRITE],
    [READ, `await Promise.all([pi.write("f", "a"), pi.write("f", "b"), ${FORMAT.slice(6, -1)}]);`, WRITE],
    [READ, 'await pi.move("f", "g"); await pi.write("g", "");', WRITE],
    [READ, 'await pi.write("g", ""); await pi.copy("g", "f", { overwrite: true });', WRITE],
    [READ, 'await pi.remove("f");', WRITE],
  ])("allows: %s %s %s %s", async (...steps) => {
    const project = setUp();
    expect([await outcomeOf(project, steps), project.read("f")]).toEqual(["completed", "mine"]);
  });

  it.each(['await pi.exists("f");', 'await pi.read("f").catch(() => {});'])(
    "refuses after %s of no file",
    async (look) => {
      expect(await outcomeOf(setUp({}), [look, ACT, WRITE])).toBe("stale_read");
    },
  );

  it("refuses to bring back a deleted file, until it is found missing", async () => {
    const project = setUp();
    project.act = () => rmSync(project.path("f"), { force: true });
    expect([await outcomeOf(project, [READ, ACT, WRITE]), project.files()]).toEqual(["stale_read", {}]);
    expect(await outcomeOf(project, ['await pi.exists("f");', WRITE])).toBe("completed");
  });

  it.each([10, 1e6, 6e6])("goes by the content of %i bytes, and not by the file's times", async (size) => {
    const project = setUp({ f: "a".repeat(size) });
    project.act = () => project.write({ f: "a".repeat(size) });
    expect(await outcomeOf(project, [READ, ACT, 'await pi.write("f", "b".repeat(10))'])).toBe("completed");
    utimesSync(project.path("f"), 5, 5);
    project.act = () => {
      project.write({ f: "c".repeat(10) });
      utimesSync(project.path("f"), 5, 5);
    };
    expect(await outcomeOf(project, [READ, ACT, 'await pi.bash("true");', WRITE])).toBe("stale_read");
  });
});

it("says what to do, and records no change", async () => {
  const project = setUp();
  const { error, runId } = await project.exec(`${READ} await person.act({}); ${WRITE}`);
  expect(error.message).toMatch(/changed .*f since it was read.*Nothing was changed.*Read all of it again/);
  expect((await (await project.fabric()).runs.get(runId)).changedFiles).toEqual([]);
});

it.each([
  "await person.act({})",
  'await Promise.all([pi.bash("until [ -e go ]; do sleep 0.01; done"), person.act({})])',
])("another run's write is someone else's, in the same conversation too: %s", async (wait) => {
  const project = setUp();
  project.act = () => project.say('await pi.write("f", "THEIRS"); await pi.write("go", "")');
  expect([await project.say(`${READ} ${wait}; ${WRITE}`), project.read("f")]).toEqual(["stale_read", "THEIRS"]);
});

describe("a conversation", () => {
  it("shares nothing with another, or with a run that has none", async () => {
    const project = setUp();
    await project.say(READ);
    await project.exec(`${READ} await pi.write("f", "second")`);
    await project.exec('await pi.write("f", "third")', {}, { conversation: {} });
    expect([await project.say(WRITE), project.read("f")]).toEqual(["stale_read", "third"]);
    expect((await project.exec("1", {}, { conversation: "id" })).error.code).toBe("invalid_input");
  });

  it("knows the files that it wrote, and may write a deleted one again", async () => {
    const project = setUp({});
    await project.say('await pi.write("f", "first"); await pi.write("g", "first")');
    project.act();
    rmSync(project.path("g"));
    expect([await project.say(WRITE), await project.say('await pi.write("g", "")')]).toEqual([
      "stale_read",
      "completed",
    ]);
  });

  it("counts its own undo, and not the user's", async () => {
    const project = setUp();
    await project.say(`${READ} ${WRITE}`);
    expect([await project.say("await runs.undo()"), await project.say(WRITE)]).toEqual(["completed", "completed"]);
    await (await project.fabric()).undo();
    expect(await project.say(WRITE)).toBe("stale_read");
  });

  it("learns nothing from a background run's read", async () => {
    const project = setUp();
    await project.say(READ);
    project.act();
    await project.say(READ, { background: true });
    await project.say("await runs.wait((await runs.list())[0].id)");
    expect(await project.say(WRITE)).toBe("stale_read");
  });

  it("owns what a command does to any file read since the last command", async () => {
    const project = setUp(Object.fromEntries(Array.from({ length: 1500 }, (_, at) => [`d/${at}`, "x"])));
    await project.say('for (let at = 0; at < 1500; at++) await pi.read("d/" + at); await pi.bash("echo y > d/0")');
    expect(await project.say('await pi.write("d/0", "mine")')).toBe("completed");
  });

  it("stays safe once it has seen too many files to remember", { timeout: 120_000 }, async () => {
    const project = setUp({ f: "old", untouched: "old" });
    // A file that changed in the very millisecond in which the conversation began may have changed after it.
    await expect.poll(() => Date.now()).toBeGreaterThan(statSync(join(project.cwd, "untouched")).ctimeMs);
    await project.say(`${READ} await pi.read("untouched")`);
    for (let part = 0; part < 12; part++)
      await project.say(`await Promise.all(Array.from({ length: 10_000 }, (_, at) => pi.exists("${part}-" + at)))`);
    project.act();
    expect(await project.say(WRITE)).toBe("stale_read");
    expect(await project.say(`await pi.write("untouched", ""); ${READ} ${WRITE}`)).toBe("completed");
  });

  it("owns the changes of a child that it runs, and the child has a conversation of its own", async () => {
    const answer = async (code, { hostTools }) =>
      (await hostTools.find(({ name }) => name === "fabric_exec").run({ code }, new AbortController().signal)).text;
    const project = echoProject({ f: "old" }, { answer });
    const run = (task) => `await agents.run(${JSON.stringify({ task, recursive: true })});`;
    const { value: id } = await project.exec(
      `${READ} const { id } = ${run('await pi.write("f", "child")')} ${WRITE}; return id`,
    );
    expect(project.read("f")).toBe("mine");
    await project.agents.followUp({ id, message: 'await pi.write("f", "child again")' });
    expect((await project.agents.wait({ id })).text).toContain("Someone else changed");
  });
});

describe("an approval", () => {
  function asking(files, meanwhile) {
    const approve = (request) => meanwhile(request) ?? "once";
    const project = setUp(files, { approve, config: { approvals: { write: "ask" } } });
    return project;
  }

  it.each([
    [WRITE, "f"],
    ['await pi.write("new", "mine")', "new"],
    ['await pi.remove("d", { recursive: true })', "d/x"],
    ['await pi.remove("d", { recursive: true })', "d/new"],
    ['await pi.copy("d/x", "f", { overwrite: true })', "f"],
  ])("of %s does not cover a change to %s made while it was open", async (code, path) => {
    const project = asking({ f: "old", "d/x": "x" }, () => project.write({ [path]: "THEIRS" }));
    expect([await project.say(code), project.read(path)]).toEqual(["stale_read", "THEIRS"]);
    expect(await project.say(code)).toBe("completed");
  });

  it("covers the run's own earlier calls, and lets an edit keep the other's change", async () => {
    const project = asking({ f: "old", g: "a b" }, ({ ref }) =>
      ref === "pi.edit" ? project.write({ g: "a THEIRS" }) : undefined,
    );
    const code = `await Promise.all([pi.write("f", "1"), pi.write("f", "2"), pi.copy("f", "d/f"), pi.write("d/g", ""),
      pi.remove("d", { recursive: true }), pi.edit("g", "a", "A")])`;
    expect([(await project.exec(code)).error, project.files()]).toEqual([undefined, { f: "2", g: "A THEIRS" }]);
  });
});
