import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { agentProject, call, echoProject, reportResults } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { tempProject, writeFiles } from "../../support/project.js";

const KEY = "-----BEGIN PRIVATE KEY-----\nhidden\n";
const SECRETS = {
  ...Object.fromEntries(
    [".env", ".ENV.Local", "app/.env.production", "prod.env", "id_ed25519", "tls/server.key", ".aws/credentials"]
      .concat(".netrc", "credentials.json", ".ssh/deploy")
      .map((name) => [name, "hidden\n"]),
  ),
  "tls/both.pem": KEY,
  "app/.npmrc": "//registry.test/:_authToken=hidden\n",
};
const ORDINARY = Object.fromEntries(
  [".env.example", ".env.local.sample", "src/credentials.ts", "secrets.py", "id_ed25519.pub", "tls/cert.pem"]
    .concat("tls/a.crt", "py/.env/lib/site.py", "py/.env/pyvenv.cfg", "src/.env.d.ts", ".npmrc", "environment")
    .map((name) => [name, "hidden in plain sight\n"]),
);

async function outcomeOf(fabric, ref, args) {
  return (await fabric).call(ref, args).then(
    () => "done",
    (error) => error.code,
  );
}

function useHome(folder) {
  vi.stubEnv("HOME", folder);
  onTestFinished(() => void vi.unstubAllEnvs());
}

describe("a write that could run commands later", () => {
  it("asks for the settings of hooks, shells, editors and agents", async () => {
    const fabric = tempProject().fabric();
    const paths = [".husky/pre-commit", ".envrc", "a/.npmrc", ".VSCode/tasks.json", ".idea/x.xml", ".zed/tasks.json"];
    for (const path of [...paths, ".cursor/mcp.json", ".codex/config.toml", ".gemini/settings.json", "opencode.json"])
      expect(await outcomeOf(fabric, "pi.write", { path, content: "" }), path).toBe("denied");
    for (const path of ["hooks/use.ts", "docs/.vscode.md", "cursor/a.ts", ".env"])
      expect(await outcomeOf(fabric, "pi.write", { path, content: "" }), path).toBe("done");
  });

  it("asks for the folder that git's config names for hooks, however it gets there", async () => {
    const project = tempProject({ "draft/hooks/pre-commit": "", "inner/a": "", "flat/a": "" });
    const git = (cwd, ...args) => execFileSync("git", args, { cwd: project.path(cwd), env: project.env });
    const write = (path) => outcomeOf(project.fabric(), "pi.write", { path, content: "" });
    for (const folder of [".", "inner", "flat"]) git(folder, "init", "-q");
    expect(await write("my tools#/hooks/a")).toBe("done");
    await (await project.fabric()).call("pi.remove", { path: "my tools#", recursive: true });
    git(".", "config", "core.hooksPath", "my tools#/hooks");
    git("inner", "config", "include.path", "../shared.cfg");
    git("flat", "config", "core.hooksPath", ".");
    project.write({ "inner/shared.cfg": "[core]\n\thookspath = h # ours\n" });
    symlinkSync("draft", project.path("link"));
    for (const path of ["my tools#/hooks/pre-commit", "inner/h/pre-push", "inner/shared.cfg", "flat/pre-commit"])
      expect(await write(path), path).toBe("denied");
    for (const from of ["draft", "link"])
      expect(await outcomeOf(project.fabric(), "pi.move", { from, to: "my tools#" }), from).toBe("denied");
    for (const path of ["my tools#/a", "h/a", "flat/a"]) expect(await write(path), path).toBe("done");
  });
});

describe("a secret file", () => {
  it("is read only with approval, unlike files that look like one", async () => {
    const fabric = tempProject({ ...SECRETS, ...ORDINARY }).fabric();
    for (const path of Object.keys(SECRETS)) {
      expect(await outcomeOf(fabric, "pi.read", { path }), path).toBe("denied");
      expect(await outcomeOf(fabric, "pi.stat", { path }), path).toBe("done");
    }
    for (const path of Object.keys(ORDINARY)) expect(await outcomeOf(fabric, "pi.read", { path }), path).toBe("done");
    expect(await outcomeOf(fabric, "pi.copy", { from: "py/.env", to: "venv" })).toBe("done");
    expect(await (await fabric).call("pi.find", { pattern: "id_*" })).toBe("id_ed25519\nid_ed25519.pub");
  });

  it("is skipped by a search, which names it whether it matches or not", async () => {
    const project = tempProject({ ...SECRETS, ...ORDINARY, ".gitignore": "prod.env\nout/\n", "out/.env": "hidden" });
    const found = await project.exec('return pi.grep("hidden", { filesOnly: true })');
    expect(found.value.split("\n").sort()).toEqual(Object.keys(ORDINARY).sort());
    const named = Object.keys(SECRETS).filter((name) => name !== "prod.env");
    expect(found.notes).toEqual([expect.stringContaining(`: ${named.sort().join(", ")}.`)]);
    expect((await project.exec('return pi.grep("absent")')).notes).toContain(found.notes[0]);
    expect((await project.exec('return pi.grep("hidden", { glob: "*.ts" })')).notes).toEqual([]);
    const ignored = await project.exec('return pi.grep("hidden", { glob: "out/**", context: 1 })');
    expect(ignored).toMatchObject({ value: "", text: expect.stringContaining("out/.env") });
    const allowed = await project.open({ allow: ["outside"] });
    expect(await allowed.call("pi.grep", { pattern: "hidden", glob: ".env" })).toBe(".env:1: hidden");
  });

  it.each([
    ["pi.grep", { pattern: ".", path: ".env" }],
    ["pi.read", { path: "innocent" }],
    ["pi.read", { path: ".env.local" }],
    ["pi.read", { path: "config/values" }],
    ["pi.read", { path: "deep/.env" }],
    ["pi.edit", { path: ".env", oldText: "hiden", newText: "" }],
    ["pi.edit", { path: "deep/.env", oldText: "hidden", newText: "" }],
    ["pi.copy", { from: ".env", to: "a" }],
    ["pi.move", { from: ".env", to: "a" }],
    ["pi.copy", { from: "config", to: "a" }],
    ["pi.copy", { from: ".aws", to: "a" }],
    ["pi.move", { from: "app", to: "a" }],
  ])("is not reached by %s(%j)", async (ref, args) => {
    const project = tempProject({ ...SECRETS, "config/values": "hidden", "store/values": "hidden", "deep/a": "" });
    symlinkSync(".env", project.path("innocent"));
    symlinkSync("config/values", project.path(".env.local"));
    symlinkSync("../store/values", project.path("deep/.env"));
    expect(await outcomeOf(project.fabric(), ref, args)).toBe("denied");
    expect(await outcomeOf(project.open({ allow: ["outside"] }), ref, args)).not.toBe("denied");
  });

  it("is skipped by a search when a link gives it its name", async () => {
    const project = tempProject({ "config/values": "hidden" });
    symlinkSync("config/values", project.path(".env"));
    expect(await project.exec('return pi.grep("hidden")')).toMatchObject({
      value: "",
      text: expect.stringContaining("config/values"),
    });
  });

  it("is covered by a session answer for itself, and not by one for its folder", async () => {
    const asked = [];
    const approve = ({ outside }) => asked.push(...outside) && "session";
    const project = tempProject({ ".env": "hidden", ".env.local": "hidden" }, { approve });
    writeFiles(project.root, { "other/a": "", "other/.env": "" });
    const { value } =
      await project.exec(`for (const path of [".env", ".env", "../other/a", "../other/.env"]) await pi.read(path);
      return pi.grep("hidden")`);
    expect(asked).toEqual(["workspace/.env", "other/a", "other/.env"].map((name) => `fs:${join(project.root, name)}`));
    expect(value).toBe(".env:1: hidden");
  });

  it.each([
    [{}, "done"],
    [{ glob: "*.ts" }, "done"],
    [{ glob: "!*.ts" }, "done"],
    [{ glob: ".env" }, "denied"],
    [{ glob: "**/.e*" }, "denied"],
    [{ glob: "*.ts .env" }, "denied"],
    [{ path: "out" }, "denied"],
  ])("is kept from a child's own grep with %j", async (args, expected) => {
    const answer = (_, { judge }) =>
      judge("pi.grep", { pattern: "x", ...args }).then(
        () => "done",
        (error) => error.code,
      );
    const files = { ".git/HEAD": "", ".gitignore": ".env\nout/\n", ".env": "", "out/id_rsa": "", "a.ts": "" };
    expect((await echoProject(files, { answer }).agents.run({ task: "go" })).text).toBe(expected);
  });
});

describeWithPi("a Pi child", () => {
  it("gets no secret file from its own tools", async () => {
    const grep = (more) => call("grep", { pattern: "hidden", ...more });
    const go = [call("read", { path: ".env" }), call("read", { path: "@.env" }), grep(), grep({ glob: "*.ts" })];
    const files = { ".env": "KEY=hidden", "a.ts": "hidden" };
    const { text } = await (await agentProject({ go: [...go, reportResults] }, { files })).agents.run({ task: "go" });
    expect(text).not.toContain("KEY=");
    const [read, , all, narrowed] = JSON.parse(text);
    expect([read, all]).toEqual([expect.stringContaining("may hold secrets"), expect.stringContaining("`glob`")]);
    expect(narrowed).not.toContain("denied");
  });
});

describe("a workspace that holds a home", () => {
  it("counts the user's dot-files as outside", async () => {
    const project = tempProject({ "me/.bashrc": "word", "me/.c[a]che/a": "word", "me/app/.eslintrc": "word" });
    useHome(project.path("me"));
    const fabric = project.fabric();
    for (const path of ["me/.bashrc", "me/.c[a]che/a"]) {
      expect(await outcomeOf(fabric, "pi.read", { path })).toBe("denied");
      expect(await outcomeOf(fabric, "pi.write", { path, content: "" })).toBe("denied");
    }
    expect(await outcomeOf(fabric, "pi.copy", { from: "me", to: "you" })).toBe("denied");
    const { value, text } = await project.exec(
      'return [await pi.grep("word"), await pi.find("*", "me"), await pi.ls("me")]',
    );
    expect(value).toEqual(["me/app/.eslintrc:1: word", "me/app/\nme/app/.eslintrc", ".bashrc\n.c[a]che/\napp/"]);
    expect(text).toContain("me/.bashrc, me/.c[a]che.");
    const allowed = await project.open({ allow: ["outside"] });
    expect((await allowed.call("pi.grep", { pattern: "word" })).split("\n")).toHaveLength(3);
  });

  it("has no search enter Fabric's home, but for saved outputs and a workspace in it", async () => {
    const project = tempProject({ a: "word", "state/notes": "word", "state/worktrees/w/b": "word" });
    const home = project.path("state");
    const fabric = await project.open({ home, allow: ["outside"] });
    expect(await fabric.call("pi.grep", { pattern: "word" })).toBe("a:1: word");
    expect(await fabric.call("pi.find", { pattern: "*" })).toBe("a");
    expect(await outcomeOf(fabric, "pi.grep", { pattern: "word", path: "state" })).toBe("denied");
    const strict = await project.open({ home });
    const saved = /The whole is in (\S+)/.exec((await strict.exec({ code: 'return "word\\n".repeat(1e5)' })).text)[1];
    for (const path of [saved, join(saved, "..")])
      expect(await strict.call("pi.grep", { pattern: "word", path, limit: 1 })).toMatch(/txt:1: word$/);
    const inside = await project.open({ home, cwd: join(home, "worktrees/w") });
    expect(await inside.call("pi.grep", { pattern: "word" })).toBe("b:1: word");
  });
});

describe("a provider's footprint", () => {
  it.each([
    ["reads", "a", "done"],
    ["reads", "sub/../a", "done"],
    ["reads", "sub/**", "done"],
    ["reads", "a/below", "done"],
    ["reads", "$/../other/b", "denied"],
    ["reads", "$/away/b", "denied"],
    ["reads", "$/away/../a", "denied"],
    ["reads", "$/away/**", "denied"],
    ["reads", "$/innocent", "denied"],
    ["writes", "$/sub/../away/new", "denied"],
    ["writes", "../other/back", "denied"],
  ])("that %s fs:%s is %s", async (access, path, expected) => {
    const footprint = (_, { cwd }) => ({ [access]: [`fs:${path.replace("$", cwd)}`] });
    const touch = { description: "Touch.", risk: "read", input: true, footprint, run() {} };
    const providers = [{ name: "own", description: "Own.", actions: { touch } }];
    const project = tempProject({ a: "", "sub/c": "", ".env": "" }, { providers });
    mkdirSync(join(project.root, "other"));
    symlinkSync("../other", project.path("away"));
    symlinkSync(".env", project.path("innocent"));
    symlinkSync(project.path("a"), join(project.root, "other/back"));
    expect(await outcomeOf(project.fabric(), "own.touch", {})).toBe(expected);
    expect(await outcomeOf(project.fabric(), "pi.remove", { path: "away" })).toBe("done");
  });
});
