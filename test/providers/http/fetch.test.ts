import { once } from "node:events";
import { runInThisContext } from "node:vm";
import { describe, expect, it } from "vitest";
import { testServer, withoutProxies } from "../../support/http.js";
import { tempProject } from "../../support/project.js";
import { sharedProject } from "../../support/shared-project.js";

withoutProxies();
/** A promise for the end of each connection that the server holds open. */
const held = [];
const site = testServer({
  long: (response) => response.end("line\n".repeat(20_000)),
  held: (response) => held.push(once(response, "close")),
  count: (response) => response.end(`${held.length}`),
});

const SENT = `.then((r) => r.json()).then(({ method, headers, body }) => [method, headers["content-type"], headers["x-a"], body])`;
const sent = (init, path = "/echo") => `fetch(url + "${path}", ${init})${SENT}`;
const after = (path, use, init = "{}") => `fetch(url + "${path}", ${init}).then(async (r) => ${use})`;

const EXPRESSIONS = [
  after("/status?status=404#part", "[r.ok, r.status, r.statusText, r.url, r.redirected, await r.clone().text()]"),
  after("/status?status=204", "[r.ok, await r.text()]"),
  after("/status?status=401", "r.status", '{ method: "POST", body: "a" }'),
  after("/status?status=200", "await r.json()"),
  after("/status?status=200", "await r.body.cancel()"),
  after("/echo", '[r.headers.get("Content-Type"), r.headers.get("no"), await r.text()]', '{ method: "HEAD" }'),
  after("/cookies", '[r.headers.getSetCookie(), r.headers.get("set-cookie")]'),
  after("/bytes?hex=00ff41", "[...new Uint8Array(await r.arrayBuffer())]"),
  after("/bytes?hex=00ff41", "await r.text()"),
  after("/bytes?hex=c3a9", "[...new Uint8Array(await r.arrayBuffer())]"),
  after("/bytes?hex=efbbbf31", "[await r.clone().json(), (await r.arrayBuffer()).byteLength]"),
  after("/redirect?status=302&to=/echo", "[r.redirected, r.url]"),
  after("/redirect?status=302&to=/echo", '[r.status, r.headers.get("location")]', '{ redirect: "manual" }'),
  `fetch(new URL("/echo?q=é b", url)).then((r) => r.json()).then((seen) => seen.url)`,
  `Promise.all([url + "/echo"].map((one) => fetch(one, undefined))).then(([r]) => r.status)`,
  sent('{ method: "post", body: "é", headers: { "X-A": 1 }, cache: "no-store" }'),
  sent('{ method: "PUT", body: new URLSearchParams({ a: "b c" }), headers: [["x-a", "1"], ["x-a", "2"]] }'),
  sent('{ method: "PATCH", body: new Uint8Array([1, 255, 3]).subarray(1), headers: new Headers({ "x-a": " b " }) }'),
  sent('{ method: "POST", body: Buffer.from("hi"), headers: { "Content-Type": "a/b" } }'),
  sent('{ method: "POST", body: new Uint8Array([7]).buffer, signal: AbortSignal.timeout(600000) }'),
  sent('{ method: "DELETE", body: null, headers: undefined, signal: null }'),
  ...[301, 302, 303, 307, 308].flatMap((status) =>
    ["POST", "PUT"].map((method) =>
      sent(`{ method: "${method}", body: "a", headers: { "x-a": "1" } }`, `/redirect?status=${status}&to=echo`),
    ),
  ),
  sent("{ signal: AbortSignal.timeout(1) }", "/hang"),
  sent("{ signal: AbortSignal.any([AbortSignal.timeout(1)]) }", "/hang"),
  sent("{ signal: AbortSignal.abort() }"),
  `((c) => (setTimeout(() => c.abort(new RangeError("x"))), fetch(url + "/hang", { signal: c.signal })))(new AbortController())`,
  `((h) => (h.append("B", "2"), h.set("a", "3"), h.delete("C"), [[...h], [...h.keys()], [...h.values()], h.has("A")]))(new Headers({ b: "1", c: "1" }))`,
];

describe.each(["quickjs", "native"])("fetch in %s", (runtime) => {
  const project = sharedProject({ allow: ["network"], config: { executor: { runtime } } });
  const exec = (code) => project.exec(code, { payloads: { url: site.url } });

  it("gives what Node's gives", async () => {
    const attempts = EXPRESSIONS.map(
      (expression) => `await (async () => ${expression})().then((value) => JSON.stringify([value]), (e) => e.name)`,
    );
    const body = `const url = "${site.url}"; return [${attempts.join(",\n")}]`;
    const labelled = (values) => Object.fromEntries(EXPRESSIONS.map((expression, i) => [expression, values[i]]));
    const { value, text, status, calls } = await exec(body);
    expect(status, text).toBe("completed");
    expect(labelled(value)).toEqual(labelled(await runInThisContext(`(async () => { ${body} })()`)));
    expect(new Set(calls.map(({ ref }) => ref))).toEqual(new Set(["http.request"]));
  });

  it("decodes text by its charset, and keeps the bytes", async () => {
    const { value, text } = await exec(`
      const r = await fetch(π.url + "/bytes?hex=93fa967b&type=text/plain;charset=Shift_JIS");
      return [await r.text(), Buffer.from(await r.bytes()).toString("hex")]`);
    expect(value, text).toEqual(["日本", "93fa967b"]);
  });

  it.each([
    ['return await fetch(π.url + "/status?status=404")', /"status":404.*"body":"text"/],
    ['return [fetch(π.url + "/bytes?hex=00ff")]', /"body":"\[0.0KB of binary data, not shown\]"\}\]$/],
    ['return { r: await fetch(π.url + "/long") }', /line\n\n\n\[This is the start of 97.7KB. Full text: \S+ \]/],
    ['return (await fetch(π.url + "/echo")).headers', /"content-type":"application\/json"/],
    ['fetch(π.url + "/echo"); return 1', /returned before all its calls had finished/],
    ['(await fetch(π.url + "/long")).json(); return 1', /never awaited failed.*not JSON.*status is 200.*"line\\n/s],
    ['\nawait fetch(π.url + "/reset")', /Line 2.*other side closed/s],
    ['await fetch(π.url, { method: "POST", body: { a: 1 } })', /JSON\.stringify/],
    ['await fetch(π.url, { integrity: "x" })', /\/integrity/],
    ['await fetch(π.url, { body: "x" })', /A GET request has no body/],
    ['return (await fetch(π.url + "/echo")).body', /Use `await response.text/],
    ['for await (const _ of (await fetch(π.url + "/echo")).body as any);', /cannot be streamed/],
  ])("%s", async (code, shown) => {
    expect((await exec(code)).text).toMatch(shown);
  });

  it("closes the connection of a request that loses a race", async () => {
    const { calls } = await exec(`
      const loser = fetch(π.url + "/held");
      while ((await (await fetch(π.url + "/count")).json()) === 0);
      await Promise.race([loser, 1])`);
    expect(calls[0].outcome).toBe("cancelled");
    await held.pop();
  });

  it("says so if the host has no http provider, or denies it", async () => {
    const config = { executor: { runtime }, approvals: { network: "deny" } };
    const code = `await fetch("${site.url}/echo")`;
    const adapt = (provider) => (provider.name === "http" ? undefined : provider);
    expect((await tempProject({}, { config, adapt }).exec(code)).text).toContain("lacks the built-in http provider");
    expect((await tempProject({}, { config }).exec(code)).text).toContain('approvals.network is "deny"');
  });

  it.each(["http", "fetch"])("gives way to a user's provider named %s", async (name) => {
    const get = { description: "Mine.", risk: "read", input: {}, run: () => "mine" };
    const options = { config: { executor: { runtime } }, providers: [{ name, description: "", actions: { get } }] };
    expect((await tempProject({}, options).exec(`return await ${name}.get()`)).text).toBe("mine");
  });
});

describe("the check", () => {
  const project = sharedProject();

  it.each([
    ['await fetch("data.json")', "for fetch: /url: must be an absolute http or https URL"],
    ['const u = "localhost:3000/a"; await fetch(u, { method: "POST" })', "absolute"],
    ['try { await fetch("/api"); } catch {}', "absolute"],
    ['await http.request("file:///a")', "for http.request: /url: must be an absolute"],
    ['await http.request({ url: "example.com" })', "absolute"],
    ["await fetch()", "/url"],
    ["return fetch(π.url).status", "await"],
    ["const data = (await fetch(π.url)).json(); return data.items", "await"],
    ['const r = await fetch(π.url); return "Got " + r.text()', "await"],
    ["return (await fetch(π.url)).body.getReader()", "getReader"],
    ["return (await fetch(π.url)).data", "json"],
    ["await http.get(π.url)", "Use fetch("],
    ["new FormData()", "text, bytes or URLSearchParams"],
  ])("refuses %s", async (code, advice) => {
    const { status, error, text } = await project.exec(`1;\n${code}`, { payloads: { url: site.url } });
    expect([status, error.line], text).toEqual(["rejected", 2]);
    expect(error.message).toContain(advice);
  });

  it.each([
    "const get = async (u: URL, init: RequestInit = {}): Promise<Response> => fetch(u, { ...init }); get",
    'await fetch(new URL("a", π.url), { body: Buffer.from(""), credentials: "omit" })',
    'const fetch = (path: string) => pi.read(path); await fetch("a.txt")',
    "const { a } = (await (await fetch(π.url)).json()) as { a: number }; a",
  ])("accepts %s", async (code) => {
    expect(await project.fabric.check({ code, payloads: { url: site.url } })).toEqual([]);
  });
});
