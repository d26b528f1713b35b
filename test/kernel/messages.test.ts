import { describe, expect, it } from "vitest";
import { sharedProject } from "../support/shared-project.js";

const project = sharedProject();
const FOREIGN = /overload|@types|assignable|\$In|\$Out|__|tsconfig|'lib'|TS\d{4}/i;
const shell = (text) => `await pi.bash(\`echo $${text}\`)`;

describe("a refusal says what to write", () => {
  it.each([
    ["const total = 1; return totl", "Did you mean `total`?"],
    ["return JSON.stringfy(1)", 'Did you mean "stringify"?'],
    ["return (await pi.bash('ls')).trim()", "in .output"],
    ["return (await pi.bash('ls', { settle: true })).code", "Use .exitCode"],
    ["await pi.write('a', await pi.bash('ls'))", "in .output"],
    ["return pi.read('a').trim()", "Put `await` before it"],
    ["if (pi.read('a')) return 1", "Put `await` before it"],
    ["return ['a'].map((f) => pi.read(f)).join()", "await Promise.all"],
    ["return Promise.all(pi.ls(), pi.ls())", "one array"],
    ["return fs.readFileSync('a')", "pi.read"],
    ["import fs from 'fs'", "pi.read"],
    ["return require('fs')", "pi.read"],
    ["return read('a')", "Use pi.read"],
    ["return tools.read('a')", "Use pi.read"],
    ["return tools.call({ ref: 'grep' })", '"pi.grep"'],
    ["return π.body", 'Add "body" to `payloads`'],
    [shell("{HOME}"), "`payloads`"],
    [shell("{A:-b}"), "`payloads`"],
    [shell("{#a}"), "`payloads`"],
    ["return pi.read({ path: 'a', limt: 1 })", 'did you mean "limit"?'],
    ["return crypto.createHash('sha256')", "crypto.subtle.digest"],
    ["return pi.read('a', 'utf8')", "{ path, offset?, limit?, lineNumbers?, encoding?, full? }"],
    ["return pi.grep(/a/i)", "not a regular expression"],
    ["await pi.write('a', { b: 1 })", "JSON.stringify"],
    ["for (const file of await pi.find('*')) print(file)", '.split("\\n")'],
    ["return new Set([1]).map(String)", "[...it]"],
    ["return '1'.toFixed(1)", "Number(…)"],
    ["const a = 1; a++", "`let`"],
    ["const package = 1", "reserved word"],
    ["# note", "start with //"],
    ["def f(x):\n  return x", "not Python"],
  ])("%s", async (code, advice) => {
    const { status, text } = await project.exec(code);
    expect(status, text).toBe("rejected");
    expect(text).toContain(`Line 1: ${code.split("\n")[0]}`);
    expect(text).toContain(advice);
    expect(text).not.toMatch(FOREIGN);
  });

  it("for all independent mistakes at once", async () => {
    const { text } = await project.exec("nope();\nawait pi.reed('a');\nawait pi.write('a');\nreturn π.key;");
    expect(text.match(/^Line \d/gm)).toEqual(["Line 1", "Line 2", "Line 3", "Line 4"]);
  });

  it("briefly, however many there are", async () => {
    const { text } = await project.exec(Array.from({ length: 5000 }, (_, index) => `nope${index}();`).join("\n"));
    expect(text.length).toBeLessThan(2000);
    expect(text).toMatch(/more problems/);
  });
});
