import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { ROOT, tempProject } from "../../support/project.js";

const PYTHON = { config: { executor: { kernel: "python" } } };
const JAVASCRIPT =
  /: (?:true|false)\b|\w\(\{ ?\w|=>|Promise|JSON\.stringify|\bfetch\b|(?<!or )TypeScript|console\.|\bconst /;

const NODE = { type: "object", properties: { next: { $ref: "#/$defs/node" } } };
const action = (input, more = {}) => ({ description: "", risk: "read", input, run: (args) => args, ...more });
const ODD = {
  name: "odd",
  actions: {
    import: action(
      {
        type: "object",
        properties: { from: { type: "string" }, self: { enum: [true, null, 'a"b'] } },
        required: ["from"],
      },
      { description: 'Keep { flag: true } and """quotes\\' },
    ),
    list: action({ type: "object", properties: { "x-y": { type: "array", items: { type: "integer" } } } }),
    tree: action({ type: "object", properties: { root: { $ref: "#/$defs/node" } }, $defs: { node: NODE } }),
    $any: action(true),
  },
};

it.each([{}, { executor: { runtime: "native" } }, { schema: { mode: "enforce" } }])(
  "with %j, the tool is described in Python, in no more space",
  async (config) => {
    const project = tempProject();
    const typescript = JSON.stringify((await project.open({ config })).tool());
    const executor = { ...config.executor, kernel: "python" };
    const python = JSON.stringify((await project.open({ config: { ...config, executor } })).tool());
    expect(python).not.toMatch(JAVASCRIPT);
    expect(python).toContain("asyncio.gather");
    expect(python.includes("Stdlib only")).toBe(!config.executor);
    expect(python.length).toBeLessThanOrEqual(typescript.length + (config.schema ? 100 : 0));
  },
);

it("the declarations are a stub that Python compiles, with every name defined", async () => {
  const stub = await (await tempProject({}, { ...PYTHON, providers: [ODD] }).fabric()).declarations();
  const script = `import ast, builtins, sys
tree = ast.parse(sys.stdin.read())
compile(tree, "fabric.pyi", "exec")
nodes = list(ast.walk(tree))
defined = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
defined |= {n.name for n in nodes if isinstance(n, (ast.ClassDef, ast.alias))}
print(sorted({n.id for n in nodes if isinstance(n, ast.Name)} - defined - set(dir(builtins))))`;
  expect(execFileSync("python3", ["-c", script], { input: stub, encoding: "utf8" })).toBe("[]\n");
  expect(stub).toContain("def read(self, path: str, *, offset: int = ...,");
  expect(stub).toContain('def import_(__self, *, from_: str, self: Literal[True, None, "a\\"b"] = ...)');
  expect(stub).toContain("def list(self, *args: Any, **fields: Any)");
  expect(stub).not.toMatch(/validWhile|def walk|def pipeline|\$any/);
});

it("discovery shows Python, leaves out callbacks, and keeps another provider's words", async () => {
  const project = tempProject({}, { ...PYTHON, providers: [ODD] });
  const fabric = await project.fabric();
  expect(JSON.stringify(await fabric.call("tools.providers"))).not.toMatch(JAVASCRIPT);
  const own = (await fabric.call("tools.list")).filter(({ provider }) => provider !== "odd");
  const descriptions = JSON.stringify(own).match(/"description":"(?:[^"\\]|\\.)*"/g);
  expect(descriptions.filter((text) => JAVASCRIPT.test(text))).toEqual([]);
  expect(JSON.stringify(own)).not.toMatch(/validWhile"|"when"|"memory\.walk"|"workflow\.parallel"/);

  const shown = async (code) => (await project.exec(`return await ${code}`)).text;
  expect(await shown('tools.describe("pi.move")')).toMatch(/^# .*\nawait pi\.move\(\s*from_: str,.*-> \{\s*"ok": /s);
  expect(await shown('tools.search("grep")')).toMatch(
    /^pi\.grep\(pattern: str, path: str = \.\.\., .*\*, glob.* -> str\n {2}# /,
  );
  expect(await shown('tools.search("edit")')).toContain(
    "pi.edit(path: str, oldText: str = ..., newText: str = ..., *,",
  );
  const odd = await shown('tools.list("odd")');
  expect(odd).toContain("odd.import_(*, from_: str");
  expect(odd).toContain("# Keep { flag: true }");
  expect(odd).toContain('odd.list(args: {"x-y"?: list[int]})');
  expect(await shown('tools.describe("memory.walk")')).toContain("Python does not have it");
});

it("hints are in Python, and a user's text within them is left alone", async () => {
  const files = { "all: true.txt": "x x", "d/a": "", "b.bin": "\0\0\0" };
  const project = tempProject(files, { ...PYTHON, allow: ["execute", "agent"] });
  const hints = {
    'await pi.edit("all: true.txt", "x", "y")': /in all: true\.txt\..*pass `all=True`/,
    'await pi.remove("d")': /Pass `recursive=True`/,
    'await pi.copy("b.bin", "d/a")': /Pass `overwrite=True`/,
    'await pi.grep("(")': /pass `literal=True`/,
    'return await pi.read("b.bin")': /or `full=True`/,
    'await pi.bash("seq 9999; echo settle: true; exit 1")': /`settle=True` gives all.*\nsettle: true\n/s,
    'await pi.write("c", await pi.stat("d"))': /use json\.dumps/,
    'await pi.write("c", {"a": 1})': /use json\.dumps/,
    'await pi.write("c", await pi.bash("true"))': /\["output"\]/,
    'await pi.rm("d")': /with recursive=True/,
    'await tools.call(".".join(["http", "get"]))': /Use http\.request\(url, method=/,
    'return await memory.expand("s")': /pass entryRange=\{\\"first\\": 0\}\./,
    'await agents.run("t", seedMessages=1)': /needs `seed="snippet"`/,
    "await state.checkGoal()": /state\.goal\(check=…\)/,
  };
  for (const [code, hint] of Object.entries(hints)) expect.soft((await project.exec(code)).text, code).toMatch(hint);
  expect((await project.exec("return 1", { background: true })).text).toContain("runs.wait(id=…)");
});

it("Pi's reference has signatures, and an example that passes the check", async () => {
  const skill = readFileSync(join(ROOT, "dist/skills/fabric-python/SKILL.md"), "utf8");
  expect(skill).toMatch(/await pi\.read\(\s*path: str/);
  expect(skill).toContain("await tools.models(");
  const [, code] = /```python\n(.*?)```/s.exec(skill);
  expect(await (await tempProject({}, PYTHON).fabric()).check({ code })).toEqual([]);
});
