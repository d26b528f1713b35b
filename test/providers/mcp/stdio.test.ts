import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { awkwardServer, fixtureServer, logged, PATIENTLY, PNG, publishedServer } from "../../support/mcp.js";
import { isAlive, ROOT, start, tempProject } from "../../support/project.js";

function withServers(servers, { files, ...mcp } = {}) {
  return tempProject(files, { allow: ["network"], config: { mcp: { servers, ...mcp } } });
}

describe("published servers", () => {
  it("calls server-everything, with types from its schemas", async () => {
    const project = withServers({ "every-thing": publishedServer("everything") });
    const outcome = await project.exec(`
      const [sum, weather] = await Promise.all([
        mcp.every_thing.get_sum({ a: 2, b: 3 }),
        mcp.every_thing.get_structured_content({ location: "Chicago" }),
      ]);
      const byRef = await tools.call({ ref: "mcp.every-thing.echo", args: { message: "hi" } });
      return [sum.text, typeof weather.structuredContent.temperature, byRef];`);
    expect(outcome.value).toEqual([
      "The sum of 2 and 3 is 5.",
      "number",
      { text: "Echo: hi", content: [{ type: "text", text: "Echo: hi" }] },
    ]);
    const misspelt = await project.exec(
      `return (await mcp.every_thing.get_structured_content({ location: "Chicago" })).structuredContent.temprature`,
    );
    expect(misspelt).toMatchObject({ status: "rejected", text: expect.stringContaining("temperature") });
    expect((await project.exec("return mcp.every_thing.get_sum({ a: 1 })")).status).toBe("rejected");
  });

  it("calls server-filesystem, and rejects what it reports as an error", async () => {
    const project = withServers({ fs: publishedServer("filesystem", ".") }, { files: { "a.txt": "old" } });
    const outcome = await project.exec(`
      const { text } = await mcp.fs.read_text_file({ path: "a.txt" });
      await mcp.fs.write_file({ path: "b.txt", content: text + " and new" });
      return mcp.fs.read_text_file({ path: "missing.txt" }).catch((error) => [error.code, error.message]);`);
    expect(project.read("b.txt")).toBe("old and new");
    expect(outcome.value).toEqual(["mcp_error", expect.stringMatching(/^mcp.fs.read_text_file failed: .*ENOENT/)]);
  });

  it("gives the model an image as an image, and the program its data", async () => {
    const files = { "dot.png": Buffer.from(PNG, "base64") };
    const project = withServers({ fs: publishedServer("filesystem", ".") }, { files });
    const outcome = await project.exec(`return mcp.fs.read_media_file({ path: "dot.png" })`);
    expect(outcome.images).toEqual([{ type: "image", mimeType: "image/png", data: PNG }]);
    expect(outcome.value).toMatchObject({ text: "[image/png]", content: [{ data: PNG }] });
    expect(outcome.text).not.toContain(PNG.slice(0, 20));
  });

  it("passes on the configured variables and harmless ones, but no others", async () => {
    const project = tempProject({
      "../home/config.json": JSON.stringify({
        mcp: { servers: { e: { ...publishedServer("everything"), env: { A: "${GIVEN}", B: "${UNSET:-else}" } } } },
      }),
    });
    const env = { ...project.env, GIVEN: "$& b", CLOUD_KEY: "private", LANG: "C.UTF-8" };
    const { stdout } = await project.cli(["run", "--allow", "network", "-e", "return (await mcp.e.get_env()).text"], {
      env,
    });
    expect(JSON.parse(stdout)).toMatchObject({ A: "$& b", B: "else", LANG: "C.UTF-8", PATH: env.PATH });
    expect(JSON.parse(stdout).CLAUDE_PROJECT_DIR).toBe(project.cwd);
    expect(stdout).not.toMatch(/CLOUD_KEY|GIVEN/);
  });
});

describe("listing", () => {
  it.each([
    ["paged", Array.from({ length: 100 }, (_, page) => `t${page}`).toSpliced(1, 1)],
    ["stuck", ["a", "b"]],
    ["stuck-empty", ["a", "b"]],
    ["cycle", ["a", "b"]],
    ["fresh", ["a", "b"]],
    ["stateful", ["a", "b", "c"]],
    ["odd", ["echo", "reply", "__proto__"]],
  ])("finds each tool of a %s list once", async (mode, names) => {
    const project = withServers({ s: awkwardServer(mode) });
    expect((await project.exec(`return (await tools.list("mcp.s")).map((tool) => tool.name)`)).value).toEqual(names);
  });

  it.each([
    ["an older server", awkwardServer(), "new"],
    ["a server without the handshake", fixtureServer("modern-server.mjs"), "grown"],
  ])("follows a change in the tools of %s", async (_, server, text) => {
    const project = withServers({ s: server });
    expect((await project.exec("return mcp.s.grown()")).text).toContain("Did you mean mcp.s.grow?");
    await project.exec("await mcp.s.grow()");
    expect((await project.exec("return (await mcp.s.grown()).text")).value).toBe(text);
  });

  it("starts a server only for programs that use it, and only once", async () => {
    const project = withServers({ git: awkwardServer("hangs"), github: awkwardServer() });
    await project.exec("return 1");
    expect(logged(project, "start")).toEqual([]);
    const code = `const git = await mcp.github.echo({ of: "git" }); return git.text`;
    const outcomes = await Promise.all([project.exec(code), project.exec(code)]);
    expect(outcomes.map(({ value }) => value)).toEqual(['{"of":"git"}', '{"of":"git"}']);
    expect((await project.exec(`const { github } = mcp; return (await github.echo()).text`)).value).toBe("{}");
    expect([logged(project, "start").length, logged(project, "start", "hangs").length]).toEqual([1, 0]);
  });

  it("searches without a server that hangs, and says so", async () => {
    const project = withServers({ slow: awkwardServer("hangs"), s: awkwardServer() }, { startTimeoutMs: 600_000 });
    const outcome = await project.exec(`return (await tools.search("echo"))[0].ref`);
    expect(outcome.value).toBe("mcp.s.echo");
    expect(outcome.notes).toEqual([expect.stringContaining("mcp.slow was left out: It is still starting")]);
    await (await project.fabric()).close();
    expect(logged(project, "start", "hangs").map(Number).map(isAlive)).toEqual([false]);
  });

  it.each([
    [awkwardServer("hangs"), "It did not start in 1500 ms (mcp.startTimeoutMs)."],
    [{ command: "no-such-program" }, 'The command "no-such-program" was not found.'],
    [{ command: "npx -y a" }, "A command's arguments go in `args`."],
    [{ command: "true", cwd: "nowhere" }, "/nowhere was not found."],
    [{ command: "true", args: ["${FABRIC_TEST_UNSET}"] }, "The variable FABRIC_TEST_UNSET is not set."],
    [
      { ...awkwardServer("dies"), env: { API_TOKEN: "hunter2" } },
      "It exited with code 3. Its stderr ends:\ncannot log in with ***",
    ],
    [
      fixtureServer("awkward-server.mjs", "dies", "log", "--api-key=hunter2", "--token", "hunter3", "--user", "alice"),
      "cannot log in with --api-key=*** --token *** --user alice",
    ],
    [awkwardServer("refuses"), "not available: A licence is needed."],
  ])("says why a server cannot start: %#", async (server, reason) => {
    const project = withServers({ s: server }, { startTimeoutMs: reason.includes("1500") ? 1500 : 30_000 });
    const { status, text } = await project.exec("return mcp.s.echo()");
    expect(status).toBe("rejected");
    expect(text).toContain("mcp.s is not available: ");
    expect(text).toContain(reason);
  });
});

describe("calls", () => {
  it("types a result through the references of its schema", async () => {
    const project = withServers({ s: awkwardServer() });
    const read = (tail) => project.exec(`return (await mcp.s.tree()).structuredContent.root.children[0].${tail}`);
    expect((await read("size")).value).toBe(2);
    expect((await read("size.toUpperCase()")).status).toBe("rejected");
  });

  it.each([
    [{ content: [{ type: "text", text: "a" }, { type: "hologram" }, { type: "text", text: "b" }] }, "a\n[hologram]\nb"],
    [{ structuredContent: { n: 1 } }, '{"n":1}'],
    [{ content: [{ type: "resource", resource: { uri: "x:/a", text: "inside" } }] }, "inside"],
    [{ content: [{ type: "resource_link", name: "log", uri: "x:/a" }] }, "[log](x:/a)"],
    [
      { content: [{ type: "image", mimeType: "image/svg+xml", data: "AAAA" }] },
      "[image/svg+xml, 0.0KB, in content only]",
    ],
    [
      { content: [{ type: "image", mimeType: "image/png", data: "not base64!" }] },
      "[image/png, 0.0KB, in content only]",
    ],
  ])("puts a reply into words: %j", async (reply, text) => {
    const outcome = await withServers({ s: awkwardServer() }).exec(`return mcp.s.reply(${JSON.stringify(reply)})`);
    expect(outcome).toMatchObject({ value: { text, ...reply }, images: [] });
  });

  const RESULT = '"result":{"content":[{"type":"text","text":"ok"}]';
  it.each([
    [`{"jsonrpc":"2.0","id":ID,${RESULT}},"error":null}`, "ok"],
    [`{"jsonrpc":"2.0","id":ID,"method":null,${RESULT},"_meta":null}}`, "ok"],
    [`[{"jsonrpc":"2.0","method":"notifications/message"},{"jsonrpc":"2.0","id":ID,${RESULT}}}]`, "ok"],
    [`{"id":ID,"result":"a log line"}\n\ufeff{"jsonrpc":"2.0","id":"ID",${RESULT}}}`, "ok"],
    ['{"jsonrpc":"2.0","id":ID,"result":null,"error":{"code":"EBUSY","message":"Busy"}}', "mcp.s.raw failed: Busy"],
    ['{"jsonrpc":"2.0","id":ID,"error":"Busy"}', 'mcp.s.raw failed: It answered "Busy".'],
    ['{"jsonrpc":"2.0","id":ID,"result":null}', "mcp.s.raw failed: It answered null."],
  ])("does not wait on after the answer %s", async (line, expected) => {
    const code = "return mcp.s.raw({ line: π.line }).then(({ text }) => text, (error) => error.message)";
    const outcome = await withServers({ s: awkwardServer() }).exec(code, { payloads: { line }, timeoutMs: 10_000 });
    expect(outcome.value).toBe(expected);
  });

  it("keeps characters whole across the chunks of a reply", async () => {
    const code = 'const of = "é😀".repeat(1e5); return JSON.parse((await mcp.s.echo({ of })).text).of === of';
    expect((await withServers({ s: awkwardServer() }).exec(code)).value).toBe(true);
  });

  it("takes a large reply, and refuses one past the limit", async () => {
    const project = withServers({ s: awkwardServer() });
    const fetch = (megabytes) => project.exec(`return (await mcp.s.huge({ megabytes: ${megabytes} })).text.length`);
    expect((await fetch(70)).text).toContain("larger than the limit of 64.0MB");
    expect((await fetch(12)).value).toBe(12 * 2 ** 20);
  });

  it("reconnects after a crash, and repeats the lost call neither then nor on resume", async () => {
    const project = withServers({ s: awkwardServer() });
    const crashed = await project.exec("await mcp.s.crash()");
    expect(crashed.error.code).toBe("indeterminate");
    expect(crashed.text).toMatch(/may or may not have had its effect.*code 7\. Its stderr ends:\nout of cheese/);
    expect((await project.exec("return (await mcp.s.echo()).text")).value).toBe("{}");
    const resumed = await project.exec(undefined, { resume: crashed.runId });
    expect(resumed.error.code).toBe("indeterminate");
    expect(logged(project, "call")).toEqual(["crash", "echo"]);
    await project.exec(undefined, { resume: resumed.runId });
    expect(logged(project, "call")).toEqual(["crash", "echo", "crash"]);
  });

  it("reconnects within one program", async () => {
    const project = withServers({ s: awkwardServer() });
    expect((await project.exec("await mcp.s.crash().catch(() => {}); return (await mcp.s.echo()).text")).value).toBe(
      "{}",
    );
  });

  it("lets progress keep a call alive past the deadline, but not silence after it", async () => {
    const project = withServers({ s: awkwardServer() });
    const messages = [];
    const onEvent = (event) => event.type === "call_progress" && messages.push(event.message);
    const code = "return (await mcp.s.slow({ steps: 30, stepMs: 100 })).text";
    expect((await project.exec(code, { timeoutMs: 1500 }, { onEvent })).value).toBe("finished");
    expect(messages.slice(0, 2)).toEqual(["1/30", "2/30"]);
    const hung = await project.exec("await mcp.s.slow({ steps: 1, stepMs: 1, thenHang: true })", { timeoutMs: 500 });
    expect(hung.status).toBe("timed_out");
  });

  it("forwards a cancellation, and keeps the server", async () => {
    const project = withServers({ s: awkwardServer() });
    const controller = new AbortController();
    const running = project.exec("await mcp.s.never()", {}, { signal: controller.signal });
    await expect.poll(() => logged(project, "call"), PATIENTLY).toEqual(["never"]);
    controller.abort();
    expect((await running).status).toBe("cancelled");
    await expect.poll(() => logged(project, "cancelled"), PATIENTLY).toHaveLength(1);
    expect((await project.exec("await mcp.s.echo()")).status).toBe("completed");
    expect(logged(project, "start")).toHaveLength(1);
  });
});

describe("processes", () => {
  const pidsOf = (project) => ["start", "child"].flatMap((word) => logged(project, word, "stubborn")).map(Number);

  it("ends a server that ignores SIGTERM, and its child, on close", async () => {
    const project = withServers({ s: awkwardServer("stubborn") });
    await project.exec("await mcp.s.echo()");
    expect(pidsOf(project).map(isAlive)).toEqual([true, true]);
    await (await project.fabric()).close();
    await expect.poll(() => pidsOf(project).map(isAlive), PATIENTLY).toEqual([false, false]);
  });

  it.each([
    ["is idle and never closed", "", 0],
    ["is killed", 'process.kill(process.pid, "SIGKILL")', null],
  ])("leaves nothing when the host %s", async (_, ending, code) => {
    const project = tempProject();
    const script = `
      const { createFabric } = await import(${JSON.stringify(join(ROOT, "dist/index.js"))});
      const servers = { s: ${JSON.stringify(awkwardServer("stubborn"))} };
      const fabric = await createFabric({ allow: ["network"], config: { mcp: { servers } } });
      console.log((await fabric.call("mcp.s.slow", { steps: 1, stepMs: 200 })).text);
      ${ending}`;
    const host = start(process.execPath, ["--input-type=module", "-e", script], { cwd: project.cwd, env: project.env });
    expect(await host.done).toMatchObject({ code, stdout: "finished\n" });
    await expect.poll(() => pidsOf(project).map(isAlive), PATIENTLY).toEqual([false, false]);
  });
});
