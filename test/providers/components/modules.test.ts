import { rmSync, symlinkSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { awkwardServer, logged, PATIENTLY } from "../../support/mcp.js";
import { isAlive, tempProject, writeFiles } from "../../support/project.js";
import { action, answering, CONFIG, componentProject, resultOf, SHOP, settings, trust } from "./support.js";

const textOf = async (project, code) => (await project.exec(code)).text;
const GET = "return shop.get()";

/** A component in the user's home, which needs no trust. */
function homeProject(files, components = [SHOP], options = {}) {
  const project = tempProject({}, { allow: ["execute"], ...options });
  writeFiles(project.home, { ...files, "config.json": settings(...components) });
  return project;
}

describe("a module", () => {
  it.each([
    ["a provider", "a.mjs", answering(7)],
    ["named exports", "a.js", `export const actions = { get: ${action("() => 7")} };`],
    ["CommonJS", "a.cjs", `module.exports = { actions: { get: ${action('() => require("os").EOL.length + 6')} } };`],
    ["an async function", "a.mjs", `export default async ({ n }) => ({ actions: { get: ${action("() => n")} } });`],
    ["top-level await", "a.mjs", `const n = await Promise.resolve(7); ${answering("n")}`],
    [
      "actions on demand",
      "a.mjs",
      `const all = { get: ${action("() => 7")} }; export const actions = async () => all;`,
    ],
    ["a BOM, a shebang and CRLF", "a.mjs", `\uFEFF#!/usr/bin/env node\r\n${answering(7)}\r\n`],
    ["TypeScript", "a.ts", `enum N { seven = 7 } const n: number = N.seven; ${answering("n")}`],
  ])("may be %s", async (_, component, source) => {
    const project = homeProject({ [component]: source }, [{ id: "shop", component, config: { n: 7 } }]);
    expect(await resultOf(project, GET)).toBe(7);
  });

  it("imports fabric-exec where it is not installed, packages and its own files, and is checked by its types", async () => {
    const project = await componentProject(
      {
        "node_modules/double/index.js": "module.exports = (n) => n * 2;",
        "lib/here.ts": "export const here = [import.meta.dirname, __dirname];",
        "lib/prices.json": '{ "7": 21 }',
        "shop.ts": `import { defineAction, FabricError, Type } from "fabric-exec";
          import { basename } from "node:path";
          import double from "double";
          import prices from "./lib/prices.json";
          export default { name: "other", actions: { order: defineAction({
            description: "One order.", risk: "read", positional: ["id"], input: Type.Object({ id: Type.String() }),
            output: Type.Object({ total: Type.Number(), in: Type.Any() }, { additionalProperties: false }),
            async run({ id }) {
              if (!prices[id]) throw new FabricError("no_order", "No such order.", { details: { id } });
              return { total: double(prices[id]), in: (await import("./lib/here.js")).here.map((one) => basename(one)) };
            } }) } };`,
      },
      [{ id: "shop", component: "shop.ts" }],
    );
    const code = 'return [await shop.order("7"), await shop.order("8").catch((e) => [e.code, e.id])]';
    expect(await resultOf(project, code)).toEqual([{ total: 42, in: ["lib", "lib"] }, ["no_order", "8"]]);
    expect(await project.exec('return (await shop.order("7")).totl')).toMatchObject({ status: "rejected" });
  });

  it("that is broken gives its reason, and leaves the rest working", async () => {
    const broken = {
      throws: ['throw new Error("no database")', "failed to load: no database"],
      waits: ["await new Promise(() => {})", "did not start in 300 ms"],
      spins: ["export default () => { for (;;); }", "did not start in 300 ms"],
      exits: ["process.exit(3)", "may not call process.exit"],
      syntax: ["\nexport default {", "syntax.mjs:2"],
      imports: ['import "./absent.js"', 'Could not resolve "./absent.js"'],
      empty: ["export const n = 1", "must export a provider"],
      risky: [answering(1).replace('"read"', '"safe"'), "risky.get needs a `risk`"],
      needy: ['export default { actions: {}, requires: "pi" }', "must be a list of refs"],
      absent: [undefined, "absent.mjs does not exist"],
    };
    const files = Object.entries(broken).flatMap(([id, [source]]) => (source ? [[`${id}.mjs`, source]] : []));
    const slow = (id) => (["waits", "spins"].includes(id) ? { startTimeoutMs: 300 } : {});
    const project = homeProject({ ...Object.fromEntries(files), "shop.mjs": answering(7) }, [
      ...Object.keys(broken).map((id) => ({ id, component: `${id}.mjs`, ...slow(id) })),
      ...["runs", "JSON", "pi.more", "shop"].map((id) => ({ ...SHOP, id })),
    ]);
    for (const [id, [, reason]] of Object.entries(broken)) {
      expect(await textOf(project, `return ${id}.get()`)).toContain(reason);
    }
    expect(await resultOf(project, 'return [await shop.get(), await components.status("throws")]')).toMatchObject([
      7,
      { state: "failed", error: expect.stringContaining("no database") },
    ]);
    expect(await resultOf(project, 'return components.status("runs")')).toMatchObject({ state: "failed", revision: 0 });
    writeFiles(project.home, { "risky.mjs": answering(1), "throws.mjs": answering(2) });
    expect(await resultOf(project, "return [await risky.get(), await throws.get()]")).toEqual([1, 2]);
    expect(project.notices).toEqual([
      expect.stringContaining("pi.more is ignored. Its name is reserved"),
      expect.stringContaining('There already is a provider named "runs"'),
      expect.stringContaining('"JSON" has a meaning'),
    ]);
  }, 60_000);

  it("is not run until a program names it, and follows the config", async () => {
    const source = `import { appendFileSync } from "node:fs";
      export default ({ log, n }) => (appendFileSync(log, "open "), { actions: { get: ${action("() => n")} },
        close: () => appendFileSync(log, "close ") });`;
    const project = homeProject({ "shop.mjs": source }, []);
    const configure = (...all) => writeFiles(project.home, { "config.json": settings(...all) });
    const shop = (n, more) => ({ ...SHOP, config: { log: project.path("log"), n }, ...more });
    const fabric = await project.fabric();
    configure(shop(1, { description: "Orders" }));
    expect(fabric.tool().description).toContain("shop (Orders)");
    await resultOf(project, "return 1");
    expect(project.read("log")).toBeUndefined();
    expect(await resultOf(project, GET)).toBe(1);
    configure(shop(2), shop(3, { id: "store" }));
    expect(await resultOf(project, "return [await shop.get(), await store.get()]")).toEqual([2, 3]);
    configure(shop(2, { disabled: true }));
    expect(await project.exec(GET)).toMatchObject({ status: "rejected" });
    const code = 'return [await store.get("a"), (await components.status("shop")).state]';
    expect(await resultOf(project, code)).toEqual([null, "disposed"]);
    await fabric.close();
    expect(project.read("log").split(" ").sort().join(" ")).toBe(" close close close open open open");
    expect(fabric.config.components).toHaveLength(1);
    configure(SHOP, SHOP);
    await expect(project.open()).rejects.toThrow('two components are "shop"');
  });
});

describe("trust", () => {
  it("is needed for a project's config, whose components add to the user's", async () => {
    const project = homeProject({ "own.mjs": answering(1) }, [{ id: "own", component: "own.mjs" }]);
    project.write({ [CONFIG]: settings(SHOP), "shop.mjs": answering(2) });
    expect(await project.exec(GET)).toMatchObject({ status: "rejected" });
    expect(project.notices).toEqual([expect.stringContaining("ignored: components")]);
    expect(await trust(project)).toContain("until it changes: shop.mjs");
    expect(await resultOf(project, "return [await own.get(), await shop.get()]")).toEqual([1, 2]);
    await trust(project, "--revoke");
    expect(await project.exec(GET)).toMatchObject({ status: "rejected" });
  });

  it.each(["shop.mjs", "lib/n.mjs", "node_modules/dep/index.js"])("lapses when a program edits %s", async (file) => {
    const project = await componentProject({
      "shop.mjs": `import "dep"; import { n } from "./lib/n.mjs"; ${answering("n")}`,
      "lib/n.mjs": "export const n = 1;",
      "node_modules/dep/index.js": "",
    });
    expect(await resultOf(project, GET)).toBe(1);
    const mark = `process.getBuiltinModule("fs").writeFileSync(${JSON.stringify(project.path("ran"))}, "yes");`;
    const edit = `await pi.write("${file}", await pi.read("${file}") + ${JSON.stringify(mark)});`;
    expect(await textOf(project, `${edit} await components.reload("shop")`)).toContain("is not trusted");
    expect(await resultOf(project, GET)).toBe(1);
    expect((await project.cli(["run", "-e", GET])).stderr).toContain("is not trusted");
    expect(project.read("ran")).toBeUndefined();
    expect(await trust(project)).toContain(": lib/n.mjs, shop.mjs, with the packages dep\n");
    await resultOf(project, "await components.reload()");
    expect(project.read("ran")).toBe("yes");
  });

  it("lapses when a project's module becomes a symlink into the home", async () => {
    const project = await componentProject({ "shop.mjs": answering(1) });
    writeFiles(project.home, { "outputs/stored.js": answering(2) });
    rmSync(project.path("shop.mjs"));
    symlinkSync(`${project.home}/outputs/stored.js`, project.path("shop.mjs"));
    expect(await textOf(project, GET)).toContain("is not trusted");
  });

  it("is needed in a workspace that lies in the home", async () => {
    const project = homeProject({ "work/shop.mjs": answering(1) }, [{ id: "shop", component: "work/shop.mjs" }]);
    const fabric = await project.open({ cwd: `${project.home}/work` });
    await expect(fabric.call("shop.get")).rejects.toThrow("is not trusted");
  });

  it("is needed for code outside the home whoever names it, and no file is imported that it did not cover", async () => {
    const late = action("({ path }) => import(path)");
    const project = tempProject({ "shop.mjs": `export const actions = { late: ${late} };`, "more.mjs": "" });
    writeFiles(project.home, { "config.json": settings({ id: "own", component: "own.mjs" }) });
    writeFiles(project.home, { "own.mjs": `export * from "${project.path("shop.mjs")}";` });
    const fabric = await project.open({ config: { components: [SHOP] } });
    const call = (id) => fabric.call(`${id}.late`, { path: project.path("more.mjs") });
    for (const id of ["own", "shop"]) await expect(call(id)).rejects.toThrow("is not trusted");
    await trust(project, "shop.mjs");
    await expect(call("shop")).rejects.toThrow("is not part of the component");
    await expect(call("own")).rejects.toThrow("is not trusted");
    await trust(project, "--revoke", "shop.mjs");
    const later = await project.open({ config: { components: [SHOP] } });
    await expect(later.call("shop.late")).rejects.toThrow("is not trusted");
  });
});

describe("reload", () => {
  const source = `import { appendFileSync, existsSync } from "node:fs";
    import { n } from "./n.ts";
    export default ({ folder }) => ({ close: () => appendFileSync(folder + "/closed", String(n)), actions: {
      get: ${action("() => n")},
      asked: ${action("() => n", "network")},
      slow: ${action(`async () => { appendFileSync(folder + "/began", "yes");
        while (!existsSync(folder + "/go")) await new Promise((go) => setTimeout(go, 10));
        return n; }`)} } });`;

  it("loads changed imports, closes the old version after its calls, and keeps it if the new one fails", async () => {
    const answers = [];
    const project = homeProject({ "shop.mjs": source }, [], { approve: () => new Promise((go) => answers.push(go)) });
    const version = (text) => writeFiles(project.home, { "n.ts": text });
    writeFiles(project.home, { "config.json": settings({ ...SHOP, config: { folder: project.cwd } }) });
    version("export const n = 1;");
    const [slow, asked] = [resultOf(project, "return shop.slow()"), resultOf(project, "return shop.asked()")];
    await expect.poll(() => [project.read("began"), answers.length], PATIENTLY).toEqual(["yes", 1]);

    version("export const n = 2;");
    const code = 'const { components: [one] } = await components.reload("shop"); return [one, await shop.get()]';
    expect(await resultOf(project, code)).toMatchObject([{ id: "shop", state: "active", revision: 2 }, 2]);
    project.write({ go: "" });
    expect([await slow, project.read("closed")]).toEqual([1, undefined]);
    answers[0]("once");
    expect(await asked).toBe(1);
    await expect.poll(() => project.read("closed"), PATIENTLY).toBe("1");

    version('export const n = 3; throw new Error("a slip");');
    expect(await project.exec("await components.reload()")).toMatchObject({ error: { code: "reload_failed" } });
    expect(await resultOf(project, 'return [await shop.get(), await components.status("shop")]')).toMatchObject([
      2,
      { state: "active", revision: 2, error: expect.stringContaining("a slip") },
    ]);
    version("export const n = 4;");
    await resultOf(project, "await Promise.all([components.reload(), components.reload()])");
    const status = await resultOf(project, 'return components.status("shop")');
    expect([status.revision, status.error]).toEqual([4, undefined]);
    await (await project.fabric()).close();
    expect(project.read("closed")).toBe("1244");
  });

  it("restarts an MCP server, keeps it if the new one fails, and starts none that is not in use", async () => {
    const server = (version) => `import { McpServer } from "${import.meta.resolve("@modelcontextprotocol/server")}";
      import { serveStdio } from "${import.meta.resolve("@modelcontextprotocol/server/stdio")}";
      import { existsSync, writeFileSync } from "node:fs";
      const text = (text) => ({ content: [{ type: "text", text: "pid " + text }] });
      serveStdio(() => {
        const server = new McpServer({ name: "own", version: "1" });
        server.registerTool("${version}", {}, () => text(process.pid));
        server.registerTool("slow", {}, async () => {
          writeFileSync("began", "yes");
          while (!existsSync("go")) await new Promise((go) => setTimeout(go, 10));
          return text(process.pid);
        });
        return server;
      });`;
    const servers = { own: { command: process.execPath, args: ["server.mjs"] }, idle: awkwardServer() };
    const project = tempProject({ "server.mjs": server("one") }, { allow: ["all"], config: { mcp: { servers } } });
    const pidOf = async (tool) =>
      Number(/pid (\d+)/.exec(JSON.stringify(await resultOf(project, `return mcp.own.${tool}()`)))[1]);
    const [first, slow] = [await pidOf("one"), pidOf("slow")];
    await expect.poll(() => project.read("began"), PATIENTLY).toBe("yes");
    project.write({ "server.mjs": server("two") });
    expect(await resultOf(project, "return components.reload()")).toMatchObject({
      components: [{ id: "mcp.own", state: "active", revision: 2 }],
    });
    const second = await pidOf("two");
    project.write({ go: "", "server.mjs": 'throw new Error("a slip")' });
    expect([await slow, second === first]).toEqual([first, false]);
    await expect.poll(() => isAlive(first), PATIENTLY).toBe(false);
    expect(await textOf(project, 'await components.reload("mcp.own")')).toContain("a slip");
    expect(await pidOf("two")).toBe(second);
    const { components } = await resultOf(project, "return components.list()");
    expect(components).toContainEqual(expect.objectContaining({ id: "mcp.idle", state: "waiting" }));
    expect(logged(project, "")).toEqual([]);
    await (await project.fabric()).close();
    expect(isAlive(second)).toBe(false);
  }, 60_000);

  it("needs approval, and names what it cannot reload", async () => {
    const project = tempProject();
    expect(await project.exec("await components.reload()")).toMatchObject({ error: { code: "denied" } });
    const fabric = await project.open({ allow: ["execute"] });
    expect(await fabric.call("components.reload")).toEqual({ components: [] });
    await expect(fabric.call("components.reload", { id: "fabric.provider.pi" })).rejects.toThrow("cannot be reloaded");
    await expect(fabric.call("components.status", { id: "stor" })).rejects.toThrow(/No component.*store/);
  });
});

it("list and graph show what each provider requires, and one waits for what is missing", async () => {
  const needing = (...refs) =>
    `export const description = "Needy."; export const requires = ${JSON.stringify(refs)};
     export const actions = { get: ${action("() => 1")} };`;
  const files = {
    "a.mjs": needing("b.get", "pi.read", { ref: "none", optional: true }),
    "b.mjs": needing("a"),
    "c.mjs": needing("late.get"),
  };
  const project = homeProject(
    files,
    ["a", "b", "c"].map((id) => ({ id, component: `${id}.mjs` })),
  );
  const [list, graph] = await resultOf(project, "return [await components.list(), await components.graph()]");
  const byId = Object.fromEntries(list.components.map((one) => [one.id, one]));
  expect(byId.a).toEqual({
    ...{ id: "a", component: `${project.home}/a.mjs`, state: "active", guarantee: "managed", revision: 1 },
    ...{ requirements: ["b.get", "pi.read", "none"], provisions: ["a"], missing: [], optionalMissing: ["none"] },
    ...{ createdAt: expect.any(String), updatedAt: expect.any(String) },
  });
  expect(byId).toMatchObject({
    "fabric.provider.pi": { state: "active" },
    c: { state: "waiting", missing: ["late.get"] },
  });
  const name = byId.b.component;
  expect(list.definitions).toContainEqual({ name, description: "Needy.", requires: ["a"], provides: ["b"] });
  expect([graph.edges, graph.cycles]).toEqual([
    [
      { from: "a", to: "b", ref: "b.get" },
      { from: "a", to: "fabric.provider.pi", ref: "pi.read" },
      { from: "b", to: "a", ref: "a" },
    ],
    [["a", "b"]],
  ]);
  expect(await textOf(project, "return components.list()")).toContain("c: waiting; lacks late.get");
  expect(await textOf(project, "return c.get()")).toContain("It requires late.get");
  const get = { description: "Gets.", risk: "read", input: {}, run: () => 0 };
  (await project.fabric()).register({ name: "late", description: "", actions: { get } });
  const code = 'return [await c.get(), (await components.status("c")).state, (await components.status("late")).id]';
  expect(await resultOf(project, code)).toEqual([1, "active", "late"]);
});

it("a user's provider or a program's variable may be named components", async () => {
  const project = tempProject();
  expect(await resultOf(project, "const components = [1, 2]; return components.length")).toBe(2);
  const list = { description: "Lists.", risk: "read", input: {}, run: () => "mine" };
  const fabric = await project.open({ providers: [{ name: "components", description: "", actions: { list } }] });
  expect((await fabric.exec({ code: "return components.list()" })).value).toBe("mine");
});
