import { existsSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { awkwardServer, logged, PATIENTLY } from "../../support/mcp.js";
import { CLI, isAlive, start, tempProject } from "../../support/project.js";

const FILES = {
  "a.txt": "TODO one\nTODO two\n",
  "count.ts": "\ufeff#!/usr/bin/env fabric-exec\r\nreturn π.word.length\r\n",
  "word.txt": "\ufeffa=b",
  "utf16.ts": Buffer.from("\ufeffreturn 'é'\r\n", "utf16le"),
  "empty.ts": "\r\n",
  "latin.txt": Buffer.from([0xe9]),
};

it.each([
  [
    ["run", "-e", 'const hits = await pi.grep("TODO", "."); return hits.split("\\n").filter(Boolean).length'],
    "",
    "2\n",
  ],
  [["run", "count.ts", "--payload", "word=x=y="], "", "4\n"],
  [["run", "count.ts", "--payload-file", "word=word.txt"], "", "3\n"],
  [["run", "count.ts", "--payload-file", "word=-"], "piped", "5\n"],
  [["run", "-"], "return 'from stdin'", "from stdin\n"],
  [["run"], "return { a: 1 }", '{"a":1}\n'],
  [["run", "-e", 'print("log"); return pi.grep("absent" + "!")'], "", ""],
  [["run", "--allow", "network, pi.bash", "-e", 'return (await pi.bash("echo hi")).output'], "", "hi\n"],
  [["check", "count.ts", "--payload", "word="], "", ""],
])("%j prints only the result", async (args, input, stdout) => {
  expect(await tempProject(FILES).cli(args, { input })).toMatchObject({ code: 0, stdout });
});

it.each([
  [["run", "-e", "throw new Error('no')"], 1, "Error: no"],
  [["run", "-e", "await pi.bash('ls')"], 1, "--allow execute"],
  [["run", "--timeout-ms", "200", "-e", "for (;;);"], 1, "200 ms"],
  [["check", "-e", "const a = 1;\npi.reed('a')"], 1, "program:2:4 error"],
  [["run"], 2, "Give the program"],
  [["run", "--timeout-ms", "1000000", "-e", "1"], 1, "pass --background"],
  [["run", "return 1"], 2, "return 1 cannot be read: there is no such file. To give the program itself, use -e."],
  [["run", "."], 2, "it is a folder"],
  [["run", "empty.ts"], 2, "empty.ts is empty"],
  [["check", "-e", " "], 2, "Give the program"],
  [["run", "-e", "1", "-e", "2"], 2, "only once"],
  [["run", "-e", "1", "--payload-file", "a=/dev/zero"], 2, "larger than the limit of 64.0MB"],
  [["runs", "--limit", "9".repeat(30)], 2, "whole number"],
  [["runs", "lsit"], 2, 'Did you mean "list"?'],
  [["runs", "--cwd", ".", "show"], 2, 'Put "show" right after "runs"'],
  [["agents", "delete"], 2, "Its commands are list, check, run."],
  [["memory", "--since", "yesterday"], 2, '--since: "yesterday"'],
  [["memory", "--regex", "("], 2, "Leave out --regex"],
  [["run", "count.ts", "-e", "1"], 2, "not both"],
  [["run", "-e", "1", "--payload", "word"], 2, '"="'],
  [["run", "-e", "1", "--payload-file", "a=latin.txt"], 2, "UTF-8"],
  [["run", "-e", "1", "--cwd", "nowhere"], 2, "not a folder"],
  [["run", "-e", "1", "--cwd", "count.ts/x"], 2, "not a folder"],
  [["run", "utf16.ts"], 2, "Save it as UTF-8"],
  [["run", "-e", "1", "--allow", "exec"], 2, "execute"],
  [["run", "--nope"], 2, "--nope"],
  [["rnu"], 2, "run"],
])("%j exits with %i", async (args, code, words) => {
  expect(await tempProject(FILES).cli(args)).toEqual({ code, stdout: "", stderr: expect.stringContaining(words) });
});

it("shows calls and logs on stderr, with control characters spelled out", async () => {
  const { stderr } = await tempProject(FILES).cli([
    "run",
    "-e",
    'await pi.read("a.txt"); print("\\x1b[2Jgone"); return 1',
  ]);
  expect(stderr).toBe("> pi.read a.txt\n\\u001b[2Jgone\n");
});

it("prints the whole outcome with --json, also for a failure", async () => {
  const { code, stdout } = await tempProject(FILES).cli(["run", "--json", "-e", 'await pi.read("missing")']);
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({
    code: 1,
    status: "failed",
    error: { code: "ENOENT", line: 1 },
    calls: [{ ref: "pi.read" }],
  });
});

it("checks without running", async () => {
  const project = tempProject();
  expect((await project.cli(["check", "-e", 'await pi.write("a", "")'])).code).toBe(0);
  expect(project.files()).toEqual({});
});

it("prints the declarations", async () => {
  const { stdout } = await tempProject().cli(["types", "--payload", "body"]);
  for (const words of ["declare const pi", "grep(pattern: string", 'readonly "body": string'])
    expect(stdout).toContain(words);
});

it("cancels on Ctrl-C, and leaves no command running", async () => {
  const project = tempProject();
  const { child, done } = project.startCli([
    "run",
    "--allow",
    "execute",
    "-e",
    'await pi.bash("sleep 60 & echo $! > pid; wait")',
  ]);
  await expect.poll(() => project.read("pid"), { timeout: 20_000 }).toMatch(/\n/);
  child.kill("SIGINT");
  expect(await done).toMatchObject({ code: 1, stderr: expect.stringContaining("was cancelled") });
  await expect.poll(() => isAlive(Number(project.read("pid")))).toBe(false);
});

describe("Ctrl-C while an MCP server is starting", () => {
  const SLOW = 'await mcp.s.echo(); await pi.write("done", "")';
  async function interrupted(args) {
    const config = { mcp: { startTimeoutMs: 600_000, servers: { s: awkwardServer("hangs") } } };
    const project = tempProject({ "../home/config.json": JSON.stringify(config) });
    const { child, done } = project.startCli(args);
    await expect.poll(() => logged(project, "start", "hangs"), PATIENTLY).toHaveLength(1);
    child.kill("SIGINT");
    const ending = await done;
    await expect.poll(() => isAlive(Number(logged(project, "start", "hangs")[0])), PATIENTLY).toBe(false);
    return { project, ending };
  }

  it.each([[["types"]], [["check", "-e", SLOW]]])("ends %j", async (args) => {
    expect((await interrupted(args)).ending).toEqual({ code: 1, stdout: "", stderr: "fabric-exec: Interrupted.\n" });
  });

  it("cancels a background run whose id nobody has", async () => {
    const { project } = await interrupted(["run", "--background", "--allow", "all", "-e", SLOW]);
    await expect.poll(async () => (await project.cli(["runs"])).stdout, PATIENTLY).toContain("cancelled");
  });
});

describe("stdout", () => {
  const inShell = (rest) => {
    const { cwd, env } = tempProject();
    const line = `set -o pipefail; "$0" "$1" run --json -e 'return "x".repeat(3e6)' ${rest}`;
    return start("bash", ["-c", line, process.execPath, CLI], { cwd, env }).done;
  };

  it("may be closed by its reader", async () => {
    expect(await inShell("| head -c 8")).toEqual({ code: 0, stdout: '{"runId"', stderr: "" });
  });

  it.runIf(existsSync("/dev/full"))("is named when it takes no more", async () => {
    expect(await inShell("> /dev/full")).toMatchObject({ code: 1, stderr: expect.stringMatching(/written: ENOSPC/) });
  });
});
