import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, readFileSync, symlinkSync } from "node:fs";
import { describe, expect, it, onTestFinished } from "vitest";
import { defineAction } from "../../../dist/index.js";
import { publishedServer } from "../../support/mcp.js";
import { ROOT, tempProject } from "../../support/project.js";

const numbered = (count, width = 0, from = 1) =>
  Array.from({ length: count }, (_, i) => `${i + from}`.padEnd(width, ".")).join("\n");
const config = { executor: { maxOutputChars: 200_000 } };
const open = (files = {}, options = {}) => tempProject(files, { allow: ["execute"], config, ...options });
const filesNamed = (count, content = "") =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`d/${`${i}`.padStart(4, "0")}`, content]));

describe.each([
  ["with its value", false],
  ["for its text only", true],
])("a result that is returned as it came, %s", (_, textOnly) => {
  const textOf = async (files, code) => (await open(files).exec(code, {}, { textOnly })).text;

  it.each([
    ["2,000 lines", `${numbered(2000)}\n`, "", `${numbered(2000)}\n`],
    ["a range", "a\nb\nc\n", "offset: 2, limit: 1", "b\n\n[1 more lines in file. Use offset=3 to continue.]"],
    ["a range up to the last line", "a\nb\n", "limit: 2", "a\nb"],
    [
      "lines past the cap",
      `${numbered(2500)}\n`,
      "limit: 2400",
      `${numbered(2000)}\n\n[Showing lines 1-2000 of 2500. Use offset=2001 to continue.]`,
    ],
    [
      "bytes past the cap",
      `${numbered(1000, 99)}\n`,
      "",
      `${numbered(512, 99)}\n\n[Showing lines 1-512 of 1000 (50.0KB limit). Use offset=513 to continue.]`,
    ],
    [
      "the middle of a large file",
      numbered(200_000),
      "offset: 1001",
      `${numbered(2000, 0, 1001)}\n\n[Showing lines 1001-3000 of 200000. Use offset=3001 to continue.]`,
    ],
    [
      "a line past the cap",
      "x".repeat(600_000),
      "",
      "[Line 1 is 585.9KB, exceeds 50.0KB limit. Return a slice of it, or use full: true.]",
    ],
    ["everything with `full`", numbered(2500), "full: true", numbered(2500)],
  ])("a read shows %s", async (_, content, options, expected) => {
    expect(await textOf({ f: content }, `return pi.read("f", { ${options} })`)).toBe(expected);
  });

  it.each([
    ['pi.grep("x")', 100, "[100 matches limit reached. Use limit=200 for more, or refine pattern]"],
    ['pi.grep("x", { limit: 150 })', 150, "[150 matches limit reached. Use limit=300 for more, or refine pattern]"],
    ['pi.grep("x", { context: 1 })', 300, "[100 matches limit reached. Use limit=200 for more, or refine pattern]"],
    [
      'pi.grep("x", { filesOnly: true })',
      1000,
      "[1000 results limit reached. Use limit=2000 for more, or refine pattern]",
    ],
    ['pi.find("*", "d")', 1000, "[1000 results limit reached. Use limit=2000 for more, or refine pattern]"],
    ['pi.ls("d")', 500, "[500 entries limit reached. Use limit=1000 for more]"],
    ['pi.grep("x", { full: true })', 1100, undefined],
    ['pi.find("*", "d", 1100)', 1100, undefined],
  ])("%s shows %i lines", async (call, count, notice) => {
    const [lines, ending] = (await textOf(filesNamed(1100, "a\nx\nb\n"), `return ${call}`)).split("\n\n");
    expect([lines.split("\n").length, ending]).toEqual([count, notice]);
  });

  it("a search shows the start of long lines, up to the cap on bytes", async () => {
    const text = await textOf(filesNamed(300, `hit${"é".repeat(3000)}\n`), 'return pi.grep("hit")');
    expect(text).toMatch(/^d\/0000:1: hité{497}\.\.\. \[truncated\]\n/);
    expect(text).toMatch(
      /\n\n\[100 matches limit reached\..* 50\.0KB limit reached\. Some lines truncated to 500.*\]$/,
    );
  });

  it.each([
    "const hits = await CALL; return { hits, n: 1 }",
    "const [hits, names] = await Promise.all([CALL, pi.ls()]); return { a: [{ hits }], names }",
    "const hits = await CALL; return { hits, count: hits.split('\\n').length }",
    "return Promise.all(['f'].map(() => CALL))",
    "return tools.call({ ref: 'pi.grep', args: { pattern: '.', path: 'f' } })",
    "CALL",
  ])("has its view in: %s", async (code) => {
    const text = await textOf({ f: numbered(900) }, code.replace("CALL", 'pi.grep(".", "f")'));
    expect(text).toContain("f:100: 100\n\n[100 matches limit reached");
    expect(text).not.toContain("f:101:");
  });

  it.each([
    "return (await CALL).split('\\n').length",
    "return CALL.then((hits) => hits.split('\\n').length)",
    "const hits = await CALL; const count = () => hits.split('\\n').length; return count()",
    "const found = { hits: await CALL }; return found.hits.split('\\n').length",
    "const { hits } = { hits: await CALL }; return hits.split('\\n').length",
    "const [hits] = await Promise.all([CALL]); return hits.split('\\n').length",
    "const [{ length }] = await Promise.all([CALL]); return length > 5000 ? 900 : length",
    "async function search() { return CALL } return (await search()).split('\\n').length",
    "const search = () => CALL; return (await search()).split('\\n').length",
    "let hits = await CALL; hits += ''; return hits.split('\\n').length",
    "const hits = await CALL; const same = hits; return same.split('\\n').length",
    "const hits = await CALL; return { [hits.split('\\n').length]: 1 }['900'] && 900",
    "const hits = await CALL; return eval('hits').split('\\n').length",
  ])("is whole for: %s", async (code) => {
    expect(await textOf({ f: numbered(900) }, code.replace("CALL", 'pi.grep(".", "f")'))).toBe("900");
  });

  it.each([
    'return pi.bash("seq 5000")',
    'return { log: (await pi.bash("seq 5000; false", { settle: true })).output }',
  ])("%s shows both ends, and names a file with the whole", async (code) => {
    const text = await textOf({}, code);
    expect(text).toMatch(/\n1\n2\n.*\n500\n\n\[.* of output omitted\. .*\n5000\n/s);
    expect(text).not.toContain("\n2500\n");
    expect(readFileSync(/Full output: (\S+)/.exec(text)[1], "utf8")).toBe(`${numbered(5000)}\n`);
  });

  it("a command shows all with `full`, and a failure's output once", async () => {
    expect(await textOf({}, 'return pi.bash("seq 5000", { full: true })')).toContain(numbered(5000));
    const text = await textOf({}, 'return pi.bash("echo broken; exit 3", { settle: true })');
    expect([text.match(/broken/g).length, text.includes("exited with code 3")]).toEqual([1, true]);
  });
});

it("keeps the value whole, and shows a changed result as it is", async () => {
  const project = open({ f: numbered(2500) });
  const { value, text } = await project.exec('return { a: await pi.read("f"), b: await pi.grep(".", "f") }');
  expect([value.a, value.b.split("\n").length]).toEqual([numbered(2500), 2500]);
  expect(text).not.toContain("2499");
  expect((await project.exec('return (await pi.read("f")).replace("1200", "12oo")')).text).toContain("2499");
});

it("never lets a search that stopped early pass for the whole", async () => {
  const project = open({ f: numbered(900) });
  const options = { textOnly: true };
  const shown = await project.exec('return pi.grep(".", "f")', {}, options);
  expect((await (await project.fabric()).runs.get(shown.runId)).value).toContain("limit reached");
  const code = 'return (await pi.grep(".", "f")).split("\\n").length';
  expect((await project.exec(code, { resume: shown.runId }, options)).value).toBe(900);
  const { runId } = await project.exec('return pi.grep(".", "f")', { background: true }, options);
  expect((await (await project.fabric()).runs.wait(runId)).value.split("\n")).toHaveLength(900);
});

it("finds a search that stopped early behind a large value", async () => {
  const code = 'return { rows: Array(30_000).fill(0), more: { hits: await pi.grep(".", "f") } }';
  const { text } = await open({ f: numbered(900) }).exec(code, {}, { textOnly: true });
  expect(text).toContain("100 matches limit reached");
});

it("shows a replayed result as it showed the live one", async () => {
  const project = open({ f: "a\nb\nc\n" });
  const start = 'const range = await pi.read("f", { limit: 1 }); await pi.write("g", range);';
  const { runId } = await project.exec(`${start} throw new Error()`);
  expect((await project.exec(`${start} return range`, { resume: runId })).text).toMatch(/^a\n\n\[2 more lines/);
});

it("past the limit on values, refuses a program and still shows a view", { timeout: 120_000 }, async () => {
  const project = open();
  execFileSync("sh", ["-c", `yes ${"x".repeat(400)} | head -c 70000000 > big`], { cwd: project.cwd });
  for (const [call, advice, notice] of [
    ['pi.read("big")', "`offset` and `limit`", "Use offset=128 to continue"],
    ['pi.read("big", { offset: 2 })', "`offset` and `limit`", "Use offset=129 to continue"],
    ['pi.grep("x")', "in parts", "100 matches limit reached"],
    ['pi.bash("cat big")', "in parts", "of output omitted"],
  ]) {
    const { error } = await project.exec(`return JSON.stringify(await ${call}).length`);
    expect(error).toMatchObject({ code: "limit_exceeded", message: expect.stringContaining(advice) });
    const { status, text } = await project.exec(`return ${call}`);
    expect([status, text.includes(notice)], text.slice(-300)).toEqual(["completed", true]);
  }
  const code = 'return (await pi.bash("echo >> ran; cat big")).output.length';
  await project.exec(code, { resume: (await project.exec(code)).runId });
  expect(project.read("ran")).toBe("\n");
});

describe("a provider's own view", () => {
  const rows = [{ id: 1 }, { id: 2 }];
  const withView = (view) => {
    const list = defineAction({ description: "Rows.", risk: "read", input: { type: "object" }, run: () => rows, view });
    return open({}, { providers: [{ name: "shop", description: "", actions: { list } }] });
  };

  it("gets the result and the arguments", async () => {
    const project = withView((result, { of }) => `${result.length} ${of}`);
    const outcome = await project.exec('return { all: await shop.list({ of: "orders" }) }');
    expect(outcome).toMatchObject({ value: { all: rows }, text: '{"all":"2 orders"}' });
  });

  it("does not lose the result by failing", async () => {
    const { text } = await withView(() => JSON.parse("{")).exec("return shop.list()");
    expect(text).toMatch(/^\[\{"id":1\},\{"id":2\}\]\n\n\[The result of shop.list is shown whole/);
  });
});

describe("discovery", () => {
  const fields = Object.fromEntries(
    Array.from({ length: 60 }, (_, i) => [`field_number_${i}`, { type: "string", description: "Words. ".repeat(50) }]),
  );
  const action = {
    description: "Look an order up. ".repeat(100),
    risk: "read",
    input: { type: "object", properties: { ...fields, id: { type: "integer", minimum: 7 } }, required: ["id"] },
    run: () => 1,
  };
  const actions = Object.fromEntries(Array.from({ length: 400 }, (_, i) => [`get-order-${i}`, action]));
  const exec = (code) => open({}, { providers: [{ name: "shop", description: "", actions }] }).exec(code);

  it.each(['tools.search("order")', 'tools.search("order", { limit: 300 })'])("%s is short", async (call) => {
    const { text, value } = await exec(`return ${call}`);
    expect(text).toMatch(/^shop\.get_order_0\(\{ id, field_number_0\?/);
    expect(text.length).toBeLessThanOrEqual(3000);
    expect(value[0].inputSchema).toEqual(action.input);
  });

  it("names a long list's actions by provider", async () => {
    const { text } = await exec("return tools.list()");
    expect(text).toMatch(/^pi \(\d+\): read, .*^shop \(400\): get_order_0, /ms);
    expect(text.length).toBeLessThan(3000);
  });

  it("describes one action with its constraints", async () => {
    const { text } = await exec('return tools.describe("shop.get-order-3")');
    expect(text).toContain("/** @minimum 7 */ id: number");
    expect(text).toContain("Ref: shop.get-order-3. Risk: read.");
  });
});

describe("a path in a result works in another call", () => {
  it.each([
    ["below a folder", "lib/a", "lib"],
    ["through a link", "lib/a", "link"],
    ["beyond the workspace", "../other/a", "../other"],
    ["in a folder named like the home", "~/a", "."],
    ["with a line feed", "lib/a\nb", "lib"],
  ])("%s", async (_, file, path) => {
    const project = open({ [file]: "found", a: "other" }, { allow: ["outside"] });
    symlinkSync("lib", project.path("link"));
    const { value, text } = await project.exec(`
      const found = (await pi.find("a*", "${path}")).split("\\n").at(-1);
      const [hit] = (await pi.grep("found", "${path}")).split(":1: ");
      return [await pi.read(found), await pi.read(hit)];`);
    expect(value, text).toEqual(["found", "found"]);
  });

  it.each([
    ['pi.read("src/src/a.ts")', "src/a.ts"],
    ['pi.edit("src/util/src/util/b.ts", "a", "b")', "src/util/b.ts"],
    ['pi.grep("x", "src/src/util")', "src/util"],
    ['pi.read("src/A.ts")', "src/a.ts"],
    ['pi.read("src/a.js")', "src/a.ts"],
    ['pi.read((await pi.ls("src/util")).trim())', "src/util/b.ts"],
  ])("%s suggests %s", async (call, path) => {
    const { error } = await open({ "src/a.ts": "", "src/util/b.ts": "" }).exec(`return ${call}`);
    expect(error).toMatchObject({ code: "ENOENT", message: expect.stringContaining(`Did you mean "${path}"?`) });
  });
});

it("shows a run's result once", async () => {
  const project = open();
  const { runId } = await project.exec('await pi.ls(); return { answer: "forty" + "-two" }');
  const { text, value } = await project.exec(`return runs.get("${runId}")`);
  expect([text.match(/forty-two/g).length, value.value]).toEqual([1, { answer: "forty-two" }]);
});

it("names what a search could not read", async ({ skip }) => {
  // Permissions do not bind root.
  const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};
  const reach = spawnSync(process.execPath, ["-e", "fs.readdirSync(process.argv[1])", ROOT], { ...user, cwd: "/" });
  skip(reach.status !== 0, "Node or this checkout is in a folder that only root can enter");
  const project = open({ "open/a": "x", "shut/b": "x" });
  chmodSync(project.root, 0o777);
  chmodSync(project.path("shut"), 0);
  onTestFinished(() => chmodSync(project.path("shut"), 0o700));
  for (const [call, stdout] of [
    ['pi.grep("x")', "open/a:1: x\n"],
    ['pi.find("[ab]")', "open/a\n"],
  ]) {
    const result = await project.cli(["run", "-q", "-e", `return ${call}`], user);
    expect(result).toMatchObject({ stdout, stderr: "These could not be read, so they were not searched: shut.\n" });
  }
});

it("shows an MCP tool's reply once", async () => {
  const project = open({ "a.txt": "unique words" }, { allow: ["network"], config: undefined });
  const servers = { files: publishedServer("filesystem", project.cwd) };
  const fabric = await project.open({ config: { mcp: { servers } } });
  const path = project.path("a.txt");
  const { text, value } = await fabric.exec({
    code: "return mcp.files.read_text_file({ path: π.path })",
    payloads: { path },
  });
  expect([text, value.content]).toEqual(['{"text":"unique words"}', [{ type: "text", text: "unique words" }]]);
});
