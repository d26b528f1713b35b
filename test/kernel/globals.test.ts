import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runInThisContext } from "node:vm";
import { describe, expect, it } from "vitest";
import { LIBRARY_FILE } from "../../kernel/compile/library-file.js";
import { ROOT } from "../support/project.js";
import { sharedProject } from "../support/shared-project.js";

const project = sharedProject();
const AT = "new Date(1741000000123)";

const EXPRESSIONS = [
  `["ä", "Z", "a", "z", "B", "a10", "a2"].sort((a, b) => a.localeCompare(b))`,
  `["a10", "a2", "A1"].sort((a, b) => a.localeCompare(b, undefined, { numeric: true, sensitivity: "base" }))`,
  `["ä", "z"].sort(new Intl.Collator("sv").compare)`,
  `[1234567.891.toLocaleString(), 0.256.toLocaleString("de", { style: "percent" }), (10n ** 21n).toLocaleString("en-IN")]`,
  `[NaN, -0, Infinity].map((n) => n.toLocaleString())`,
  `[1200, 3.4e6].map(new Intl.NumberFormat("en", { notation: "compact" }).format)`,
  `Intl.NumberFormat("ja", { style: "currency", currency: "JPY" }).formatToParts(-1234)`,
  `new Intl.NumberFormat("en", { style: "currency" })`,
  `new Intl.NumberFormat("no such")`,
  `[${AT}.toLocaleString(), ${AT}.toLocaleDateString("fr", { dateStyle: "full" }), ${AT}.toLocaleTimeString("en", { timeZone: "Asia/Tokyo" })]`,
  `new Intl.DateTimeFormat("en", { month: "short", timeZone: "UTC" }).formatRange(new Date(0), ${AT})`,
  `[new Date(0), ${AT}].map(new Intl.DateTimeFormat("en-CA").format)`,
  `Intl.DateTimeFormat().resolvedOptions()`,
  `new Date(NaN).toLocaleDateString()`,
  `new Intl.DateTimeFormat().format(new Date(NaN))`,
  `["I".toLocaleLowerCase("tr"), "i".toLocaleUpperCase("tr"), [1000, ${AT}, null].toLocaleString("de")]`,
  `[new Intl.ListFormat("en").format(["a", "b", "c"]), new Intl.ListFormat("en").format(new Map([["a", 1], ["b", 2]]).keys())]`,
  `[new Intl.RelativeTimeFormat("en").format(-1, "day"), new Intl.PluralRules("en", { type: "ordinal" }).select(2)]`,
  `[...new Intl.Segmenter().segment("a👨‍👩‍👧")].map((part) => part.segment)`,
  `[...new TextEncoder().encode("é\\0😀\\ud800")]`,
  `new TextEncoder().encodeInto("é😀", new Uint8Array(3))`,
  `new TextDecoder().decode(new Uint8Array([0, 0xef, 0xbb, 0xbf, 0xff, 0x41]).subarray(1))`,
  `new TextDecoder("utf-16le").decode(new Uint16Array([0x41, 0xe9]))`,
  `new TextDecoder("utf-8", { fatal: true }).decode(new Uint8Array([0xff]))`,
  `((d) => d.decode(new Uint8Array([0xc3]), { stream: true }) + d.decode(new Uint8Array([0xa9])))(new TextDecoder())`,
  `new TextDecoder("nope")`,
  `[btoa("\\0ÿ"), atob(" AP8 ")]`,
  `btoa("€")`,
  `atob("*")`,
  `((u) => [u.href, u.origin, u.port, u.pathname, u.hash])(new URL("../ü b?x=1#h", "HTTPS://Bücher.example:443/a/b/"))`,
  `((u) => (u.searchParams.set("q", "a b&"), (u.port = "81"), u.searchParams.delete("x"), [\`\${u}\`, u.search]))(new URL("http://a.example/?x=1"))`,
  `((u, p = u.searchParams) => ((u.search = "b=2"), [...p]))(new URL("http://a.example/?x=1"))`,
  `new URL("nope")`,
  `[URL.canParse("a:b"), URL.canParse("/a"), JSON.stringify({ u: new URL("http://a.example") })]`,
  `((p) => (p.sort(), [\`\${p}\`, p.getAll("b"), p.get("z"), p.size]))(new URLSearchParams("?b=2&a=%zz+&b=1"))`,
  `[\`\${new URLSearchParams({ a: 1, b: [2, 3] })}\`, \`\${new URLSearchParams(new Map([["a", "é"]]))}\`]`,
  `((o) => ((o.o = o), (o = structuredClone(o)), [o.o === o, o.m.get(1)[0], +o.d, \`\${o.r}\`, o.e.name, [...o.b]]))({ m: new Map([[1, [2]]]), d: ${AT}, r: /a/g, e: new RangeError("x"), b: new Uint8Array([1]) })`,
  `structuredClone(new (class A { a = 1; get b() { return 2; } })())`,
  `structuredClone({ f() {} })`,
  `['{"a":1,}', '{"a":1}\\n{}', "", undefined].map((text) => { try { return JSON.parse(text); } catch (error) { return error.message; } })`,
  `JSON.parse("[1]", (_, value) => (value === 1 ? JSON.parse("{") : value))`,
  `[BigInt.asUintN(64, -1n), BigInt.asUintN(32, 2n ** 31n), BigInt.asUintN(7, -1n), BigInt.asUintN(0, 3n)].map(String)`,
  `[/^[\\da-f]{8}-[\\da-f]{4}-4[\\da-f]{3}-[89ab][\\da-f]{3}-[\\da-f]{12}$/.test(crypto.randomUUID()), performance.now() <= performance.now()]`,
  `Promise.all(["SHA-1", "sha-256", { name: "SHA-384" }, "SHA-512"].map(async (name) => Buffer.from(await crypto.subtle.digest(name, Buffer.from("_é").subarray(1))).toString("hex")))`,
  `Promise.all([new ArrayBuffer(0), new DataView(new ArrayBuffer(9), 2), new Uint32Array(2 ** 19 + 1).fill(7)].map(async (bytes) => [...new Uint8Array(await crypto.subtle.digest("SHA-1", bytes))]))`,
  `crypto.subtle.digest("MD5", new Uint8Array(1))`,
  `crypto.subtle.digest("SHA-256", "text")`,
  `((all) => [crypto.getRandomValues(all.subarray(2, 6)).length, [...all].map(Boolean)])(new BigUint64Array(8))`,
  `crypto.getRandomValues(new Uint8Array(0)).length`,
  `crypto.getRandomValues(new Float64Array(1))`,
  `crypto.getRandomValues(new Uint8Array(65537))`,
  `new Promise((done) => { const order = []; setTimeout(() => done(order), 30); setTimeout((x) => order.push(x), 1, "timer"); clearTimeout(setTimeout(() => order.push("cleared"))); queueMicrotask(() => order.push("micro")); order.push("now"); })`,
];

describe("a global gives what Node gives", () => {
  it.each(EXPRESSIONS)("%s", async (expression) => {
    const body = `try { return JSON.stringify(await (${expression})); } catch (error) { return error.name; }`;
    const outcome = await project.exec(body);
    expect(outcome.value, outcome.text).toBe(await runInThisContext(`(async () => { ${body} })()`));
  });
});

describe("the declared globals", () => {
  const library = readFileSync(join(ROOT, "dist", LIBRARY_FILE), "utf8");
  const declared = new Set(library.match(/(?<=^declare (?:var|const|function|class|namespace) )[\w$]+/gm));

  it("are the same set as the real ones", async () => {
    const { value: real } = await project.exec("return Object.getOwnPropertyNames(globalThis)");
    const providers = (await project.exec("return (await tools.providers()).map(({ name }) => name.split('.')[0])"))
      .value;
    expect(new Set(real)).toEqual(new Set([...declared, ...providers, "π", "fetch", "globalThis", "undefined"]));
  });

  it("cannot be hidden by a provider", () => {
    for (const name of [...declared].filter((name) => /^[a-z]/.test(name)))
      expect(() => project.fabric.register({ name, description: "", actions: {} }), name).toThrow("another name");
  });

  it("have every method that is declared for them", async () => {
    const probes = [];
    for (const [, name, members] of library.matchAll(
      /^interface (\w+)(?:<.*>)?(?: extends .*)? \{\n([\s\S]*?)^\}$/gm,
    )) {
      const owner = name.replace(/Constructor$/, "");
      if (!declared.has(owner)) continue;
      const holder = name !== owner ? owner : `(${owner}.prototype ?? ${owner})`;
      for (const method of new Set(members.match(/^\w+(?=[(<])/gm)))
        if (method !== "new" && method !== "next") probes.push(`"${method}" in ${holder} ? [] : "${owner}.${method}"`);
    }
    expect(probes.length).toBeGreaterThan(500);
    const outcome = await project.exec(`return [${probes.join(",\n")}].flat()`);
    expect(outcome.value, outcome.text).toEqual([]);
  });
});
