import { spawn } from "node:child_process";
import { once } from "node:events";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, it, onTestFinished } from "vitest";
import { awkwardServer, logged, PATIENTLY, PNG } from "../../support/mcp.js";
import { CLI, isAlive, tempProject } from "../../support/project.js";

const [OLD, HANDSHAKE, MODERN] = [
  "the 1.x client",
  "the 2.x client with the handshake",
  "the 2.x client on 2026-07-28",
];
const ACCEPT = { action: "accept", content: {} };
const SLEEP = 'await pi.bash("echo $$ > pid; exec sleep 300")';

async function connect(kind, { files, flags = [], elicit } = {}) {
  const project = tempProject(files);
  const info = { name: "test", version: "1" };
  const capabilities = elicit ? { elicitation: {} } : {};
  const versionNegotiation = { mode: kind === MODERN ? { pin: "2026-07-28" } : "legacy" };
  const client =
    kind === OLD ? new OldClient(info, { capabilities }) : new Client(info, { capabilities, versionNegotiation });
  const questions = [];
  if (elicit)
    client.setRequestHandler(kind === OLD ? ElicitRequestSchema : "elicitation/create", ({ params }) =>
      elicit(questions.push(params.message)),
    );
  const server = { command: process.execPath, args: [CLI, "mcp", ...flags], cwd: project.cwd, env: project.env };
  await client.connect(kind === OLD ? new OldTransport(server) : new StdioClientTransport(server));
  onTestFinished(() => client.close());
  const call = (input, options) => {
    const params = { name: "fabric_exec", arguments: typeof input === "string" ? { code: input } : input };
    return kind === OLD ? client.callTool(params, undefined, options) : client.callTool(params, options);
  };
  const text = async (input, options) => (await call(input, options)).content.map((part) => part.text).join("\n");
  return { project, client, call, text, questions };
}

it("refuses to write a file that a person changed since an earlier program read it", async () => {
  const { project, text } = await connect(MODERN, { files: { f: "old" } });
  await text('return pi.read("f")');
  project.write({ f: "theirs" });
  expect([await text('await pi.write("f", "mine")'), project.read("f")]).toEqual([
    expect.stringContaining("Someone else changed"),
    "theirs",
  ]);
  await text('return pi.read("f")');
  await text('await pi.write("f", "mine")');
  expect(project.read("f")).toBe("mine");
});

describe.each([OLD, HANDSHAKE, MODERN])("fabric-exec mcp with %s", (kind) => {
  it("lists the one tool, runs programs, passes images and sets isError", async () => {
    const { project, client, call } = await connect(kind, { files: { "dot.png": Buffer.from(PNG, "base64") } });
    expect((await client.listTools()).tools).toMatchObject([(await project.fabric()).tool()]);
    expect(
      await call({ code: 'await pi.write("a.txt", π.t); return pi.read("a.txt")', payloads: { t: "é\n" } }),
    ).toMatchObject({
      content: [{ type: "text", text: "é\n" }],
      isError: false,
    });
    expect((await call('return pi.read("dot.png")')).content[1]).toEqual({
      type: "image",
      mimeType: "image/png",
      data: PNG,
    });
    for (const code of ["throw new Error('no')", "return pi.nothing()"]) expect((await call(code)).isError).toBe(true);
    await expect(client.callTool({ name: "other" })).rejects.toThrow("Call fabric_exec");
  });

  it("repairs or explains bad input in its own words", async () => {
    const { call, text } = await connect(kind);
    expect(await text({ code: ["const a = π.x;", "return a"], strings: { x: "ok" } })).toBe("ok");
    expect(await text(undefined)).toBe("Refused; nothing ran.\n`code` is missing or empty. Send the program in it.");
    expect(await call({ code: "return 1", timeoutMs: "soon" })).toMatchObject({
      isError: true,
      content: [{ text: "Refused; nothing ran.\nInvalid input: /timeoutMs: must be integer." }],
    });
  });

  it("sends progress, and ends a cancelled program's command", async () => {
    const { project, call, text } = await connect(kind, { flags: ["--allow", "execute"] });
    const [controller, reports] = [new AbortController(), []];
    const running = call(SLEEP, { signal: controller.signal, onprogress: (report) => reports.push(report) });
    const ofCommand = () => reports.filter(({ message }) => message.startsWith("pi.bash echo"));
    await expect.poll(() => ofCommand().length, PATIENTLY).toBeGreaterThan(1);
    expect(reports.map(({ progress }) => progress)).toEqual(reports.map((_, index) => index + 1));
    expect(isAlive(Number(project.read("pid")))).toBe(true);
    controller.abort();
    await expect(running).rejects.toThrow();
    await expect.poll(() => isAlive(Number(project.read("pid"))), PATIENTLY).toBe(false);
    expect(await text("return 'still here'")).toBe("still here");
  });

  it("leaves approvals to --allow when the client cannot ask", async () => {
    const { text } = await connect(kind);
    expect(await text('return pi.bash("echo hi")')).toContain("The user can allow it with --allow execute");
  });

  it("names --allow when the client dismisses its questions", async () => {
    const { text } = await connect(kind, { elicit: () => ({ action: "cancel" }) });
    expect(await text('return pi.bash("echo hi")')).toContain("The user can allow it with --allow execute");
  });

  it("asks through elicitation, and runs the program only once", async () => {
    const replies = [
      ACCEPT,
      { action: "decline" },
      { action: "cancel" },
      { action: "accept", content: { always: true } },
    ];
    const { project, text, questions } = await connect(kind, { elicit: (count) => replies[count - 1] });
    const code = `const seen = [];
      for (const n of [1, 2, 3, 4, 5]) seen.push(await pi.bash("echo " + n + " >> log").then(() => n, (e) => e.code));
      return seen;`;
    expect(await text(code)).toBe('[1,"denied","denied",4,5]');
    expect(project.read("log")).toBe("1\n4\n5\n");
    expect(questions).toEqual([1, 2, 3, 4].map((n) => `Allow pi.bash (execute)?\ncommand: echo ${n} >> log`));
  });

  it("is not held up by a question that was left open", async () => {
    const { project, text, questions } = await connect(kind, {
      elicit: (count) => (count === 1 ? new Promise(() => {}) : ACCEPT),
    });
    text('await pi.bash("touch first")').catch(() => {});
    await expect.poll(() => questions, PATIENTLY).toHaveLength(1);
    expect(await text('return (await pi.bash("printf second")).output')).toBe("second");
    expect(project.read("first")).toBeUndefined();
  });

  it("attaches a background result to the next result, once", async () => {
    const { project, call, text } = await connect(kind, { elicit: () => ACCEPT });
    const code = 'await pi.bash("until test -e go; do sleep 0.05; done"); return "late"';
    const [, id] = /as (\w+)\./.exec(await text({ code, background: true }));
    project.write({ go: "" });
    const expected = [{ text: "1" }, { text: `Background run ${id} completed:\nlate` }];
    await expect.poll(() => call("return 1"), PATIENTLY).toMatchObject({ content: expected, isError: false });
    expect(await text("return 2")).toBe("2");
  });

  it("does not repeat a background result that a program has taken", async () => {
    const { text } = await connect(kind, { elicit: () => ACCEPT });
    const code = 'await pi.bash("sleep 1"); return "late"';
    const [, id] = /as (\w+)\./.exec(await text({ code, background: true }));
    expect(await text(`return (await runs.wait({ id: "${id}" })).value`)).toBe("late");
    expect(await text("return 2")).toBe("2");
  });
});

it("ends a call with more questions than a client carries in a run that can be resumed", async () => {
  const { project, text } = await connect(MODERN, { elicit: () => ACCEPT });
  const stopped = await text('for (let n = 1; n <= 12; n++) await pi.bash("echo " + n + " >> log"); return "all"');
  expect(stopped).toContain("only 10 questions");
  expect(await text({ resume: /resume: "(\w+)"/.exec(stopped)[1] })).toMatch(/^all/);
  expect(project.read("log").trim().split("\n").map(Number)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
});

it("takes a payload larger than the SDK's own limit", async () => {
  const { text } = await connect(HANDSHAKE);
  expect(await text({ code: "return π.big.length", payloads: { big: "x".repeat(12_000_000) } })).toBe("12000000");
});

it("keeps a result within what the official client takes, and names the images that it leaves out", async () => {
  const image = (fill) => Buffer.concat([Buffer.from(PNG, "base64"), Buffer.alloc(3 * 2 ** 20, fill)]);
  const files = { "1.png": image(1), "2.png": image(2), "3.png": image(3), "4.png": Buffer.from(PNG, "base64") };
  const { call } = await connect(HANDSHAKE, { files });
  const { content } = await call('for (const n of [1, 2, 3, 4]) await pi.read(n + ".png"); return "seen"');
  expect(content.map(({ type, text = type }) => text)).toEqual([
    "seen",
    "image",
    "image",
    "[An image of 3.0MB did not fit in this result. Attach fewer at once.]",
    "image",
  ]);
});

describe("within Claude Code's limits", () => {
  const untilEnded = (ids) =>
    `for (const id of ${JSON.stringify(ids)})
      while ((await runs.list({ limit: 100 })).find((run) => run.id === id)?.status === "running")
        await new Promise((go) => setTimeout(go, 20));`;
  async function withLateResults(count, chars) {
    const connection = await connect(MODERN);
    const code = `while (!(await pi.ls())) await new Promise((go) => setTimeout(go, 20)); return "x".repeat(${chars})`;
    const ids = [];
    for (let n = 0; n < count; n++) ids.push(/as (\w+)\./.exec(await connection.text({ code, background: true }))[1]);
    const parts = async (program) => (await connection.call(program)).content.map(({ text }) => text);
    return { ...connection, ids, parts, release: `await pi.write("go", ""); ${untilEnded(ids)}` };
  }

  it("adds a long background result to no error, but to the success after it", async () => {
    const { parts, release, ids } = await withLateResults(1, 30_000);
    expect(await parts(`${release} throw new Error("no")`)).toHaveLength(1);
    expect(await parts("return 1")).toEqual(["1", `Background run ${ids[0]} completed:\n${"x".repeat(30_000)}`]);
  });

  it("adds a short one to an error", async () => {
    const { parts, release } = await withLateResults(1, 100);
    expect(await parts(`${release} throw new Error("no")`)).toHaveLength(2);
  });

  it("spreads many over results of the size that it declares", async () => {
    const { client, parts, release } = await withLateResults(12, 45_000);
    const limit = (await client.listTools()).tools[0]._meta["anthropic/maxResultSizeChars"];
    const answers = [await parts(`${release} return 1`), await parts("return 2")];
    expect(answers.map((texts) => texts.length - 1)).toEqual([11, 1]);
    expect(answers[0].join("\n").length).toBeLessThanOrEqual(limit);
  });
});

it("does not take the root folder for its workspace", async () => {
  const project = tempProject();
  expect(await project.cli(["mcp"], { cwd: "/" })).toMatchObject({ code: 2, stderr: expect.stringContaining("--cwd") });
  expect(await project.cli(["mcp", "--cwd", project.cwd], { cwd: "/" })).toEqual({ code: 0, stdout: "", stderr: "" });
});

describe("on the wire", () => {
  function startRaw(flags = []) {
    const config = { mcp: { servers: { s: awkwardServer("stubborn") } } };
    const project = tempProject({ "../home/config.json": JSON.stringify(config), ".mcp.json": "{ nope" });
    const child = spawn(process.execPath, [CLI, "mcp", "--allow", "all", ...flags], {
      cwd: project.cwd,
      env: project.env,
    });
    onTestFinished(() => child.kill("SIGKILL"));
    let stdout = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
    const send = (id, method, params) =>
      child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\r\n`);
    send(1, "initialize", {
      protocolVersion: "2024-11-05",
      capabilities: {},
      clientInfo: { name: "raw", version: "1" },
    });
    send(undefined, "notifications/initialized");
    const run = (code) => send(2, "tools/call", { name: "fabric_exec", arguments: { code } });
    const messages = () =>
      stdout
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line));
    return { project, child, run, messages };
  }

  it.each(["quickjs", "native"])("keeps stdout to messages with the %s runtime", async (runtime) => {
    const { child, run, messages } = startRaw(["--runtime", runtime]);
    child.stdin.write("not json\n");
    run('console.log("noise"); await pi.bash("echo noise; cat"); await mcp.s.echo(); return "quiet"');
    await expect.poll(messages, PATIENTLY).toMatchObject([
      { id: 1, result: { protocolVersion: "2024-11-05" } },
      { id: 2, result: { content: [{ text: "quiet" }] } },
    ]);
  });

  it.each(["end of input", "SIGTERM", "SIGINT", "SIGHUP", "SIGKILL"])("leaves no process after %s", async (ending) => {
    const { project, child, run } = startRaw();
    run(`await mcp.s.echo(); ${SLEEP}`);
    await expect.poll(() => project.read("pid"), PATIENTLY).toMatch(/\n/);
    const pids = [
      project.read("pid"),
      ...logged(project, "start", "stubborn"),
      ...logged(project, "child", "stubborn"),
    ];
    if (ending.startsWith("SIG")) child.kill(ending);
    else child.stdin.end();
    expect(await once(child, "exit")).toEqual(ending === "SIGKILL" ? [null, ending] : [0, null]);
    await expect.poll(() => pids.map(Number).map(isAlive), PATIENTLY).toEqual([false, false, false]);
  });
});
