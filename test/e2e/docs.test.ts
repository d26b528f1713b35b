import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, it, onTestFinished } from "vitest";
import { echoProject } from "../support/agents.js";
import { testServer, withoutProxies } from "../support/http.js";
import { CLI, ROOT, readFiles, start, tempProject, writeFiles } from "../support/project.js";

const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs"), { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const SHOP = readFiles(join(ROOT, "test/fixtures/shop"));
const INSTALLS_OR_BUILDS = /^(?:npm|pi|claude) /m;
const MANUAL_FILES = readFiles(join(ROOT, "test/fixtures/manual"));
const DEV_SERVER = {
  "dev-server.js": MANUAL_FILES["dev-server.js"],
  "package.json": JSON.stringify({ type: "module", scripts: { dev: "node dev-server.js" } }),
  ".npmrc": "update-notifier=false\nlogs-max=0\n",
};

withoutProxies();
/** Stands in for `http://localhost:3000`. */
const api = testServer({ "api/orders": (response) => response.end('[{"id":1,"paid":true},{"id":2,"paid":false}]') });

/** A project in which the package is installed, and npm fetches nothing. */
function installedProject() {
  const project = tempProject(SHOP);
  writeFiles(project.cwd, { ".gitignore": "node_modules\n", "model.js": MANUAL_FILES["model.js"] });
  mkdirSync(project.path("node_modules"));
  symlinkSync(ROOT, project.path("node_modules/fabric-exec"));
  for (const name of ["ai", "zod", ".bin", "@modelcontextprotocol"])
    symlinkSync(join(ROOT, "node_modules", name), project.path(`node_modules/${name}`));
  const run = (command, ...args) =>
    start(command, args, { cwd: project.cwd, env: { ...project.env, npm_config_offline: "true" } }).done;
  const shell = (script) => run("bash", "-ec", `fabric-exec() { "${process.execPath}" "${CLI}" "$@"; }\n${script}`);
  return { project, run, shell };
}

/** Starts the server as a client with this entry in its `mcpServers` would. */
async function expectServer({ command, args }) {
  const { cwd, env } = tempProject({ "a.txt": "alpha" });
  const client = new Client({ name: "manual", version: "1" });
  onTestFinished(() => client.close());
  expect(command).toBe("fabric-exec");
  const filled = args.map((arg) => arg.replace("/path/to/project", cwd));
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [CLI, ...filled], env }));
  const { content } = await client.callTool({ name: "fabric_exec", arguments: { code: 'return pi.read("a.txt")' } });
  expect(content).toEqual([{ type: "text", text: "alpha" }]);
}

async function expectSoundAgents(files, ...args) {
  const { code, stdout, stderr } = await tempProject(files).cli(["agents", "check", "--files-only", ...args]);
  expect(code, stderr).toBe(0);
  expect(stdout + stderr).toMatch(/^[1-9]\d* definitions?, 0 broken/);
}

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(file) {
  const headings = Array.from(readFileSync(file, "utf8").matchAll(/^#+ (.*)/gm), ([, heading]) => heading);
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

const RUNNERS = {
  async python(code) {
    const project = tempProject(SHOP, { allow: ["execute"], config: { executor: { kernel: "python" } } });
    const { status, text } = await project.exec(code);
    expect(status, text).toBe("completed");
  },
  /** The line after it may say what "that returns". */
  async ts(code, lineAfter) {
    const files = code.includes("npm run dev") ? { ...SHOP, ...DEV_SERVER } : SHOP;
    const project = tempProject(files, {
      allow: ["execute", "http.request(http://localhost:*)", `http.request(${api.url})`],
    });
    // A failed run comes first, so that the examples which search the past find something.
    await project.exec('await pi.bash("echo retryBudget ECONNRESET; exit 1")');
    const { status, text, value } = await project.exec(code.replaceAll("http://localhost:3000", api.url));
    expect(status, text).toBe("completed");
    const returned = /that returns `(.*?)`/.exec(lineAfter)?.[1];
    if (returned) expect(value).toEqual(JSON.parse(returned));
  },
  /** A program that starts children. They echo their tasks between angle brackets. */
  async typescript(code) {
    const project = echoProject(SHOP);
    writeFiles(project.path(".pi/agents"), readFiles(join(ROOT, "examples/team/agents")));
    const { status, text } = await project.exec(code);
    expect(status, text).toBe("completed");
    expect(text).toContain(`<${project.launches.at(-1).task}>`);
  },
  /** A comment after a `console.log` is what it prints. */
  async js(code) {
    const { run } = installedProject();
    const { code: exitCode, stdout, stderr } = await run(process.execPath, "--input-type=module", "-e", code);
    expect(exitCode, stderr).toBe(0);
    for (const [, printed] of code.matchAll(/console\.log\(.*\); \/\/ (.*)/g)) expect(stdout).toContain(printed);
  },
  async json(code) {
    const { mcpServers } = JSON.parse(code);
    if (mcpServers) return expectServer(mcpServers.fabric);
    const project = tempProject();
    writeFiles(project.home, { "config.json": code });
    expect(await project.cli(["run", "-e", "return 1"])).toEqual({ code: 0, stdout: "1\n", stderr: "" });
  },
  md: (code) => expectSoundAgents({ ".pi/agents/example.md": code }),
  yaml: (code) =>
    expectSoundAgents({ ...readFiles(join(ROOT, "examples/refund-desk")), "agents/lead.yaml": code }, "--recipe", "."),
  /** The line after it may say what "that prints". */
  async sh(code, lineAfter) {
    const { project, shell } = installedProject();
    project.write({ "migrate.ts": "return 1" });
    const { code: exitCode, stdout, stderr } = await shell(code);
    expect(exitCode, stderr).toBe(0);
    const printed = /that prints `(.*)`/.exec(lineAfter)?.[1];
    if (printed) expect(stdout).toBe(`${printed}\n`);
  },
  /** One command after a `$`, then all that it prints. */
  async console(code) {
    const [, command, printed] = /^\$ (.*?)\n(.*)/s.exec(code);
    expect((await installedProject().shell(`${command} 2>&1`)).stdout).toBe(printed);
  },
};

describe.each(PAGES)("%s", (page) => {
  const text = readFileSync(join(ROOT, page), "utf8");

  it("links only to what exists", () => {
    const links = Array.from(text.matchAll(/\]\((?!https?:)([^)]+)/g), ([, link]) => link);
    const isBroken = (link) => {
      const [path, anchor] = link.split("#");
      const file = path ? join(ROOT, dirname(page), path) : join(ROOT, page);
      return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
    };
    expect(links.filter(isBroken)).toEqual([]);
  });

  // A block in a language that has no runner fails, so that none is passed over unseen.
  for (const { 1: language, 2: code, 3: lineAfter, index } of text.matchAll(/^```(\w*)\n(.*?)^```\n*(?=([^\n]*))/gms)) {
    if (language === "text" || code.startsWith("declare ") || (language === "sh" && INSTALLS_OR_BUILDS.test(code)))
      continue;
    it(`has a working example at line ${text.slice(0, index).split("\n").length}`, () =>
      RUNNERS[language](code, lineAfter));
  }
});
