import { runInThisContext } from "node:vm";
import { describe, expect, it } from "vitest";
import { sharedProject } from "../support/shared-project.js";

const project = sharedProject();
const ENCODINGS = `["utf8", "UTF-8", "hex", "base64", "base64url", "latin1", "binary", "ascii", "utf16le", "ucs2"]`;
const PLACES = "[undefined, 0, 1, 3, 6, 7, 99, -1, -99, 1.5]";
const NUMBER_METHODS = JSON.stringify(Object.keys(Buffer.prototype).filter((name) => /^read/.test(name)));

/** `b` is the bytes of "abcabc" and `t` gives a call's result or the name of its error. */
const EXPRESSIONS = [
  `${ENCODINGS}.map((e) => ["", "é€😀\\0\\ud800", "6869zz", "aGk_-w==", " a G\\nk"].map((s) => [Buffer.from(s, e), Buffer.byteLength(s, e)]))`,
  `${ENCODINGS}.map((e) => [Buffer.from([0xef, 0xbb, 0xbf, 0, 0xff, 0xc3, 0xa9]).toString(e), Buffer.isEncoding(e)])`,
  `[t(() => Buffer.from("a", "nope")), t(() => b.toString("nope")), Buffer.isEncoding("nope"), Buffer.isEncoding(1)]`,
  `[[257, -1, 1.5, "7"], new Uint16Array([258]), b, b.toJSON(), new String("a"), { length: 1, 0: 5 }].map((x) => Buffer.from(x))`,
  `[undefined, null, 5, {}, true].map((x) => t(() => Buffer.from(x)))`,
  `["a", "b"].map(Buffer.from)`,
  `((a) => (Buffer.from(a.buffer, 1, 2).fill(7), Buffer.from(a).fill(9), [...a]))(new Uint8Array(4))`,
  `[Buffer.alloc(2), Buffer.alloc(2, 257), Buffer.alloc(5, "é"), Buffer.alloc(3, "6162", "hex"), Buffer.alloc(4, b), Buffer.alloc(1, ""), Buffer.allocUnsafe(3).length]`,
  `[-1, "2", NaN, 1.5].map((size) => t(() => Buffer.alloc(size)))`,
  `[undefined, 0, 2, 9].map((length) => [Buffer.concat([b, new Uint8Array([1])], length), Buffer.concat([], length)])`,
  `[t(() => Buffer.concat(["a"])), t(() => Buffer.concat(b)), t(() => Buffer.byteLength(1)), t(() => b.equals("a"))]`,
  `[b, new Uint8Array(1), b.slice(1), b.subarray(1), b.map((x) => x), Buffer.of(1), structuredClone(b), "a"].map(Buffer.isBuffer)`,
  `[b instanceof Uint8Array, \`\${b}\`, b + "", JSON.stringify({ b }), [...b.entries()], Object.keys(b), Buffer.name, Buffer.byteLength(b)]`,
  `[new TextDecoder().decode(b.subarray(2)), (b.slice(1, 3).fill(0), b)]`,
  `["b", "", "ab", "é", "a"].map((s) => Buffer.from(s)).sort(Buffer.compare).map(String)`,
  `[b.equals(Buffer.from("abcabc")), b.equals(b.subarray(1)), b.compare(b, 0, 3, 3), b.compare(b, 1), t(() => b.compare(b, 0, 7))]`,
  ...["toString('utf8', x, y)", "slice(x, y)", "subarray(x, y)"].map(
    (call) => `${PLACES}.map((x) => ${PLACES}.map((y) => t(() => b.${call})))`,
  ),
  ...["indexOf", "lastIndexOf", "includes"].map(
    (name) =>
      `["bc", "", "cx", "abcabca", 98, 354, Buffer.from("ca")].map((v) => ${PLACES}.map((x) => b.${name}(v, x)))`,
  ),
  `[b.indexOf("6263", "hex"), b.indexOf("6263", 2, "hex"), b.indexOf("\\u6362", "utf16le"), t(() => b.indexOf({}))]`,
  `[0, 1, 5, 99, -1].map((x) => [undefined, 2, 6, -1].map((y) => ((c) => [t(() => b.copy(c, x, y)), c])(Buffer.alloc(4))))`,
  `[["é€"], ["é€", 2], ["abc", 1, 1], ["6162", "hex"], ["6162", 5, "hex"], ["a", 7], ["a", 0, 1, "utf16le"]].map((args) => ((c) => [t(() => c.write(...args)), c])(Buffer.alloc(6)))`,
  `[["xy"], ["xy", 1], ["xy", 1, 4], ["00", "hex"], [1, 4, 2], ["zz", "hex"], [1, 0, 7], [true]].map((args) => t(() => Buffer.from(b).fill(...args)))`,
  `["swap16", "swap32", "swap64"].map((name) => [t(() => b[name]()), Buffer.from("12345678")[name]()])`,
  `${NUMBER_METHODS}.map((name) => [0, 1, 8, -1].map((at) => t(() => String(Buffer.from("f1e2d3c4b5a69788", "hex")[name](at, 3)))))`,
  `${NUMBER_METHODS}.map((name) => [1, -2, 200, 70000, 2 ** 31, 2 ** 63].map((n) => ((c) => [t(() => c[name.replace("read", "write")](name.includes("Big") ? BigInt(n) : n, 1, 3)), c])(Buffer.alloc(9))))`,
  `((s) => ["utf8", "base64", "hex"].map((e) => Buffer.from(Buffer.from(s).toString(e), e).toString() === s))("a" + "😀".repeat(2 ** 20))`,
];

describe("Buffer gives what Node's gives", () => {
  it.each(EXPRESSIONS)("%s", async (expression) => {
    const body = `const b = Buffer.from("abcabc");
      const t = (call) => { try { return call(); } catch (error) { return error.name; } };
      return JSON.stringify(${expression});`;
    const outcome = await project.exec(body);
    expect(outcome.status, outcome.text).toBe("completed");
    expect(JSON.parse(outcome.value)).toEqual(JSON.parse(runInThisContext(`(() => { ${body} })()`)));
  });
});

it.each(["Buffer.copyBytesFrom(new Uint8Array(1))", 'Buffer.from("a").utf8Slice()', "crypto.subtle.encrypt()"])(
  "refuses %s before the run",
  async (code) => expect((await project.exec(`return ${code}`)).status).toBe("rejected"),
);

it("takes 30 MB through base64, hex and a digest within the default memory", async () => {
  const body = `const bytes = Buffer.alloc(30e6, "héllo, wörld!");
    const copy = ["base64", "hex"].reduce((last, encoding) => Buffer.from(last.toString(encoding), encoding), bytes);
    return Buffer.from(await crypto.subtle.digest("SHA-256", copy)).toString("hex");`;
  const outcome = await project.exec(body);
  expect(outcome.value, outcome.text).toBe(await runInThisContext(`(async () => { ${body} })()`));
});
