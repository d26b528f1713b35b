import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { CLI, ROOT, readFiles, start, tempProject, writeFiles } from "./support/project.js";

const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const SHOP = readFiles(join(ROOT, "test/fixtures/shop"));

/** A project in which the package is installed, and npm fetches nothing. */
function installedProject() {
  const project = tempProject(SHOP);
  writeFiles(project.cwd, { ".gitignore": "node_modules\n" });
  mkdirSync(project.path("node_modules"));
  symlinkSync(ROOT, project.path("node_modules/fabric-exec"));
  for (const name of [".bin", "@modelcontextprotocol"])
    symlinkSync(join(ROOT, "node_modules", name), project.path(`node_modules/${name}`));
  const run = (command, ...args) =>
    start(command, args, { cwd: project.cwd, env: { ...project.env, npm_config_offline: "true" } }).done;
  return { project, run };
}

const RUNNERS = {
  async ts(code) {
    const payloads = Object.fromEntries(Array.from(code.matchAll(/π\.(\w+)/g), ([, key]) => [key, "text"]));
    const { status, text } = await tempProject(SHOP, { allow: ["execute"] }).exec(code, { payloads });
    expect(status, text).toBe("completed");
  },
  /** A comment after a `console.log` is what it prints. */
  async js(code) {
    const { run } = installedProject();
    const { code: exitCode, stdout, stderr } = await run(process.execPath, "--input-type=module", "-e", code);
    expect(exitCode, stderr).toBe(0);
    for (const [, printed] of code.matchAll(/console\.log\(.*\); \/\/ (.*)/g)) expect(stdout).toContain(printed);
  },
  async json(code) {
    const { project } = installedProject();
    writeFiles("mcpServers" in JSON.parse(code) ? project.cwd : project.home, {
      [code.includes("mcpServers") ? ".mcp.json" : "config.json"]: code,
    });
    expect(await project.cli(["run", "-e", "return 1"])).toMatchObject({ code: 0, stdout: "1\n" });
  },
  /** Only what uses our own command: the rest installs things. */
  async sh(code) {
    const { project, run } = installedProject();
    project.write({ "migrate.ts": "return 1" });
    const { code: exitCode, stderr } = await run(
      "bash",
      "-ec",
      `fabric-exec() { "${process.execPath}" "${CLI}" "$@"; }\n${code}`,
    );
    expect(exitCode, stderr).toBe(0);
  },
};

describe.each(PAGES)("%s", (page) => {
  const text = readFileSync(join(ROOT, page), "utf8");

  it("links only to what exists", () => {
    const targets = Array.from(text.matchAll(/\]\((?!https?:|#)([^)#]+)/g), ([, target]) => target);
    expect(targets.filter((target) => !existsSync(join(ROOT, dirname(page), target)))).toEqual([]);
  });

  for (const { 1: language, 2: code, index } of text.matchAll(/^```(\w+)\n(.*?)^```/gms)) {
    const isExample =
      language in RUNNERS &&
      !code.startsWith("declare ") &&
      (language !== "sh" || !/^(?:npm|pi|claude|git|bash) /m.test(code));
    if (isExample)
      it(`has a working example at line ${text.slice(0, index).split("\n").length}`, () => RUNNERS[language](code));
  }
});
