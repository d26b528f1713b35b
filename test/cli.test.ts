import { expect, it } from "vitest";
import { isAlive, tempProject } from "./support/project.js";

const FILES = {
  "a.txt": "TODO one\nTODO two\n",
  "count.ts": "\ufeff#!/usr/bin/env fabric-exec\r\nreturn π.word.length\r\n",
  "word.txt": "\ufeffa=b",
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
  [["run", "missing.ts"], 2, "missing.ts"],
  [["run", "count.ts", "-e", "1"], 2, "not both"],
  [["run", "-e", "1", "--payload", "word"], 2, '"="'],
  [["run", "-e", "1", "--payload-file", "a=latin.txt"], 2, "UTF-8"],
  [["run", "-e", "1", "--cwd", "nowhere"], 2, "not a folder"],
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
