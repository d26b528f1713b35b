import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { afterEach, beforeAll, describe, expect, it } from "vitest";
import { checkErrors } from "../../support/check-errors.js";
import { ROOT, tempProject } from "../../support/project.js";
import { sharedProject } from "../../support/shared-project.js";
import { MISTAKES } from "./check-mistakes.js";
import { SOUND } from "./check-sound.js";

const project = sharedProject({ config: { executor: { kernel: "python" }, approvals: { execute: "allow" } } });
const exec = (code) => project.exec(code, { payloads: { body: "text" } });
const check = (code) => project.fabric.check({ code });

beforeAll(() => exec('await pi.write("a.txt", "alpha\\nbeta\\n")\nawait pi.write("n.json", "1")'));
afterEach(() => expect(checkErrors()).toEqual([]));

describe.each(Object.entries(MISTAKES))("a mistake in %s", (_, rows) => {
  it.each(rows)("%j", async (code, words, [old, repaired]) => {
    const lines = code.split("\n");
    const line = lines.findIndex((text) => text.endsWith("#!")) + 1 || lines.length;
    const refused = await exec(code);
    expect(refused, refused.text).toMatchObject({ status: "rejected", calls: [], problems: [{ line }] });
    expect(refused.error.message).toMatch(words);
    const twin = await exec(code.replace(old, repaired));
    expect(twin.status, twin.text).toBe("completed");
  });
});

it.each(Object.entries(SOUND))("accepts %s", async (_, code) => {
  const outcome = await exec(code);
  expect(outcome.status, outcome.text).toBe("completed");
});

it("lists each mistake in order, at its column in characters, also in a fence with CRLF", async () => {
  const code = '```python\r\nx = "é" + π.nope\r\nawait pi.raed(x)\r\nreturn missing, missing\r\n```';
  expect((await check(code)).map(({ line, column }) => [line, column])).toEqual([
    [2, 11],
    [3, 7],
    [4, 8],
  ]);
});

it("gives stdout and stderr only to a program that names one", async () => {
  const call = 'r = await pi.bash("echo out; echo err >/dev/stderr")\n';
  expect((await exec(`${call}return r["stderr"]`)).value).toBe("err\n");
  expect((await exec(`${call}return "{stdout}".format(**r)`)).value).toBe("out\n");
  expect((await exec(`${call}return list(r)`)).value).not.toContain("stderr");
});

it("lets a native program use files, commands and the modules that it may find there", async () => {
  const native = tempProject({}, { config: { executor: { kernel: "python", runtime: "native" } } });
  const code = 'import subprocess, some_package\nopen("a", "w")\nsubprocess.run("true")\nreturn missing';
  expect(await (await native.fabric()).check({ code })).toMatchObject([{ line: 4 }]);
});

it("still applies the other rules if one fails", () => {
  const script = `
import json, sys
import fabric_guest.check as check
check.find_misplaced_awaits = None
print(json.dumps(check.analyze("missing", {"roots": [], "payloadKeys": [], "sandboxed": False, "maxProblems": 9})))`;
  const printed = execFileSync("python3", ["-B", "-c", script], { cwd: join(ROOT, "dist/python"), encoding: "utf8" });
  expect(JSON.parse(printed)).toMatchObject({
    unknown: [{ name: "missing" }],
    errors: [expect.stringContaining("TypeError")],
  });
});

it.each([
  ["a sum", `return ${"1+".repeat(50_000)}1`],
  ["a chain of calls", `return "a"${".strip()".repeat(20_000)}`],
  ["brackets", `return ${"[".repeat(5000)}${"]".repeat(5000)}`],
  ["a chain of elif", `if 0: pass\n${"elif 0: pass\n".repeat(10_000)}`],
])("refuses %s that is nested too deep", async (_, code) => {
  expect(await check(code)).toMatchObject([{ code: "syntax_error", message: expect.stringMatching(/nested|complex/) }]);
});

it("finds the one mistake after thousands of sound calls", async () => {
  const sound = 'r = await pi.bash("true")\nprint(r["output"].strip())\n'.repeat(2000);
  expect(await check(`${sound}r.strip()`)).toMatchObject([{ line: 4001 }]);
});
