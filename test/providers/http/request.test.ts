import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { beforeEach, describe, expect, it } from "vitest";
import { testServer, withoutProxies } from "../../support/http.js";
import { tempProject } from "../../support/project.js";
import { sharedProject } from "../../support/shared-project.js";

withoutProxies();
const site = testServer({
  gzip: (response, query) =>
    response.setHeader("content-encoding", "gzip").end(gzipSync(Buffer.alloc(+query.get("size"), "a"))),
  endless: (response) => response.write("a"),
});
const other = testServer();
const shared = sharedProject({ allow: ["network"] });
const request = (path, options) => shared.fabric.call("http.request", { url: site.url + path, ...options });
const toOther = (status) => `${site.url}/redirect?status=${status}&to=${other.url}/echo`;
const methodsSeen = () => site.seen.map(({ method }) => method);

beforeEach(() => {
  site.seen.length = other.seen.length = 0;
});

function askingProject(answer, options = {}) {
  const asked = [];
  const approve = (question) => answer(question, asked.push(question));
  return Object.assign(tempProject({}, { approve, ...options }), { asked });
}

describe("a request", () => {
  it.each([
    [{ json: { a: [1] } }, "application/json", '{"a":[1]}'],
    [{ json: "12", headers: { "Content-Type": "a/b" } }, "a/b", '"12"'],
    [{ body: "text" }, "text/plain;charset=UTF-8", "text"],
    [{ body: "é", headers: { "Content-Length": "1" } }, "text/plain;charset=UTF-8", "Ã©"],
    [{ base64: "AP8=" }, undefined, "\0\xff"],
  ])("sends %j", async (options, type, body) => {
    await request("/echo", { method: "POST", ...options });
    expect([site.seen[0].headers["content-type"], site.seen[0].body]).toEqual([type, body]);
  });

  it.each([
    ["/gzip?size=3", "aaa", undefined],
    ["/bytes?hex=c3a9&type=text/html;charset=nonsense", "é", undefined],
    ['/bytes?hex=80&type=text/html; charset="latin1"', "€", "gA=="],
    ["/bytes?hex=41ff&type=application/json", "A\ufffd", "Qf8="],
    ["/bytes?hex=41ff&type=image/png", "", "Qf8="],
  ])("reads %s", async (path, body, base64) => {
    const result = await request(path);
    expect([result.body, result.base64]).toEqual([body, base64]);
  });

  it.each([
    [`/gzip?size=${25 * 2 ** 20 + 1}`, {}, "limit_exceeded", "larger than 25 MiB"],
    ["/hang", { timeoutMs: 20 }, "request_timeout", "after 20 ms"],
    ["/endless", { timeoutMs: 50 }, "request_timeout", "timeoutMs"],
    ["/reset", {}, "request_failed", "other side closed"],
    ["/reset", { method: "POST" }, "indeterminate", "The POST may have taken effect"],
    ["/loop", {}, "request_failed", "after 20 other redirects"],
    ["/redirect?status=302&to=/echo", { redirect: "error" }, "request_failed", 'redirect is "error"'],
    ["/redirect?status=302&to=data:,a", {}, "request_failed", "not an http or https URL"],
    ["/echo", { method: "POST", body: "a", json: 1 }, "invalid_arguments", "one body"],
    ["/echo", { method: "POST", base64: "{a}" }, "invalid_arguments", "not valid base64"],
    ["/echo", { method: "A B" }, "invalid_arguments", "method"],
    ["/echo", { headers: { a: "b\r\nc: d" } }, "invalid_arguments", 'The header "a" is not valid'],
  ])("to %s with %j fails as %s", async (path, options, code, words) => {
    await expect(request(path, options)).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
  });

  it("names a refused connection and a failed handshake, after which a POST is safe to repeat", async () => {
    const closed = createServer();
    await once(closed.listen(0, "127.0.0.1"), "listening");
    const { port } = closed.address();
    await once(closed.close(), "close");
    const { value } = await shared.exec(`
      const attempt = (url: string) => fetch(url, { method: "POST" }).catch((e) => [e.code, e.message, e.cause.code]);
      return [await attempt("http://127.0.0.1:${port}"), await attempt("${site.url.replace("http", "https")}")]`);
    expect(value).toEqual([
      ["request_failed", expect.stringContaining("was refused"), "ECONNREFUSED"],
      ["request_failed", expect.stringContaining("TLS handshake"), expect.any(String)],
    ]);
  });
});

describe("approval", () => {
  it("is asked again for another origin, which gets no credentials", async () => {
    const project = askingProject(() => "once");
    const headers = { Authorization: "Bearer one", cookie: "a=b", "X-Api-Key": "two", accept: "a/b" };
    const url = `${site.url}/redirect?status=307&to=${encodeURIComponent(toOther(307))}`;
    await (await project.fabric()).call("http.request", { url, method: "POST", body: "a", headers });
    expect(project.asked.map(({ args }) => args.url)).toEqual([url, `${other.url}/echo`]);
    expect(site.seen[1].headers).toMatchObject({ authorization: "Bearer one", cookie: "a=b", "x-api-key": "two" });
    expect(other.seen).toMatchObject([{ method: "POST", body: "a", headers: { accept: "a/b" } }]);
    expect(JSON.stringify(other.seen)).not.toMatch(/Bearer|a=b|two/);
  });

  it("for the session covers one origin", async () => {
    const project = askingProject((_, count) => (count === 1 ? "session" : "deny"));
    const { error } = await project.exec(`await fetch("${site.url}/echo"); await fetch("${toOther(302)}")`);
    expect([error.code, project.asked.length, site.seen.length, other.seen]).toEqual(["denied", 2, 2, []]);
  });

  it("by a rule ends at a redirect to another origin", async () => {
    const project = tempProject({}, { allow: [`http.request(${site.url})`] });
    const { error } = await project.exec(`await fetch("${toOther(302)}")`);
    expect([error.code, site.seen.length, other.seen]).toEqual(["denied", 1, []]);
  });

  it.each([
    ["https://a.test*", "https://a.test"],
    ["https://*a.test", "https://*.a.test"],
    ["https://a.test/api/*", "https://a.test"],
    ["https://A.test:443", "https://a.test"],
    ["bücher.test", "https://xn--bcher-kva.test"],
  ])("refuses the rule %s, and offers %s", async (rule, meant) => {
    const opening = tempProject({}, { allow: [`http.request(${rule})`] }).fabric();
    await expect(opening).rejects.toThrow(`Write http.request(${meant})`);
  });

  it("under a scope needs a grant for the action", async () => {
    const statusWith = async (resource) => {
      const scope = { grants: [{ resource, actions: ["network"] }] };
      return (await tempProject({}, { allow: ["network"], scope }).exec(`await fetch("${site.url}/echo")`)).status;
    };
    expect([await statusWith("http:request"), await statusWith("mcp:*")]).toEqual(["completed", "failed"]);
  });

  it("and the journal get no credential", async () => {
    const project = askingProject(() => "once");
    await project.exec(`await fetch("${site.url}/status?status=200", { headers: { authorization: btoa("abcdef") } })`);
    await (await project.fabric()).close();
    const files = readdirSync(project.home).filter((name) => name.startsWith("journal.db"));
    const journal = files.map((name) => readFileSync(join(project.home, name), "latin1")).join();
    for (const text of [journal, JSON.stringify(project.asked)]) {
      expect(text).toContain("[hidden ");
      expect(text).not.toContain(btoa("abcdef"));
    }
    expect(site.seen[0].headers.authorization).toBe(btoa("abcdef"));
  });
});

describe("a resumed run", () => {
  const get = (path, init = "{}") => `await fetch("${site.url}${path}", ${init});`;
  const post = (path) => get(path, '{ method: "POST" }');

  it("repeats no request, but for a GET after a new effect or with another credential", async () => {
    const project = tempProject({}, { allow: ["network"] });
    const code = (token) => post("/echo") + get("/echo", `{ headers: { authorization: "${token}" } }`);
    let { runId } = await project.exec(code("a"));
    for (const [next, methods] of [
      [code("a"), ["POST", "GET"]],
      [code("b"), ["POST", "GET", "GET"]],
      [`await pi.write("a", "");${code("b")}`, ["POST", "GET", "GET", "GET"]],
    ]) {
      ({ runId } = await project.exec(next, { resume: runId }));
      expect(methodsSeen()).toEqual(methods);
    }
  });

  it.each([
    ["GET", "cancelled", 2],
    ["POST", "indeterminate", 1],
  ])("takes a %s that was cut off as %s", async (method, code, count) => {
    const project = tempProject({}, { allow: ["network"] });
    let stop = new AbortController();
    let arrivals = 0;
    const onRequest = () => stop.abort(++arrivals);
    site.server.on("request", onRequest);
    const program = get("/hang", `{ method: "${method}" }`);
    const { runId } = await project.exec(program, {}, stop);
    stop = new AbortController();
    const { error } = await project.exec(program, { resume: runId }, stop);
    site.server.off("request", onRequest);
    expect([error.code, arrivals]).toEqual([code, count]);
  });

  it("does not repeat a POST whose redirect was denied", async () => {
    const project = askingProject(({ args }) => (args.method === "POST" ? "once" : "deny"));
    const code = `await fetch("${toOther(303)}", { method: "POST" })`;
    const { runId, error } = await project.exec(code);
    expect(error.message).toContain("did not approve");
    expect((await project.exec(code, { resume: runId })).error.code).toBe("indeterminate");
    expect(methodsSeen()).toEqual(["POST"]);
  });

  it("has a POST to list as irreversible, and no GET or conflict", async () => {
    const project = tempProject({}, { allow: ["network"] });
    const { runId, conflicts } = await project.exec(`
      await Promise.all([pi.write("a", ""), fetch("${site.url}/echo"), fetch("${toOther(303)}", { method: "POST" })])`);
    const { irreversible } = await (await project.fabric()).undo(runId);
    expect([irreversible, conflicts]).toEqual([[expect.stringContaining("/redirect?status=303")], []]);
  });
});

// `other` is the proxy here, so the made-up names are never looked up.
describe("with a proxy", () => {
  const run = (env, code, allow = "network") => {
    const project = tempProject();
    return project.cli(["run", "--allow", allow, "-e", code], { env: { ...project.env, ...env } });
  };

  it.each([
    ["HTTP_PROXY", "NO_PROXY"],
    ["http_proxy", "no_proxy"],
  ])("%s and %s are obeyed, and the CLI exits with connections open", async (proxy, exceptions) => {
    const env = { [proxy]: other.url.replace("//", "//me:pw@"), [exceptions]: new URL(site.url).host };
    const { code, stderr } = await run(env, `await fetch("http://a.test/echo"); await fetch("${site.url}/echo")`);
    expect(code, stderr).toBe(0);
    const headers = { host: "a.test", "proxy-authorization": `Basic ${btoa("me:pw")}` };
    expect([other.seen, site.seen]).toMatchObject([[{ url: "http://a.test/echo", headers }], [{ url: "/echo" }]]);
  });

  it("https goes through a tunnel, whose refusal is named", async () => {
    const tunnels = [];
    other.server.once("connect", ({ url }, socket) => socket.end("HTTP/1.1 403 No\r\n\r\n", () => tunnels.push(url)));
    const { stdout, stderr } = await run({ HTTPS_PROXY: other.url }, 'await fetch("https://a.test/")');
    expect(stdout + stderr).toMatch(/the proxy refused it.*403/);
    expect(tunnels).toEqual(["a.test:443"]);
  });

  it.each([
    ["http://a.test", { "HTTP://A.Test:80": 200, "http://a.test.": 200, "http://a.test:81": "denied" }],
    ["http://a.test:*", { "http://a.test:81": 200, "http://a.test.b.test:81": "denied" }],
    ["http://a.test", { "http://a.test@b.test": "invalid_arguments", "http://b.test\\@a.test/..": "denied" }],
    ["http://*.a.test", { "http://b.a.test": 200, "http://b.test/.a.test": "denied", "http://ba.test": "denied" }],
    ["http://*.a.test", { "http://*.a.test": "invalid_arguments", "http://b.test#.a.test": "denied" }],
  ])("the rule %s judges the real origin", async (rule, expected) => {
    const code = `const results = {};
      for (const url of ${JSON.stringify(Object.keys(expected))})
        results[url] = await fetch(url + "/echo").then((r) => r.status, (e) => e.code);
      return results`;
    const { stdout, stderr } = await run({ HTTP_PROXY: other.url }, code, `http.request(${rule})`);
    expect(JSON.parse(stdout), stderr).toEqual(expected);
  });
});
