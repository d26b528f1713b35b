// Long regex searches and collating sorts run in the worker's own engine. Their results must not show it.
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { tempProject } from "../support/project.js";
import { sharedProject } from "../support/shared-project.js";

const project = sharedProject();

async function resultOf(code, payloads) {
  const outcome = await project.exec(code, { payloads });
  expect(outcome.status, outcome.text).toBe("completed");
  return outcome.value;
}

describe("a regex over a long text", () => {
  const atoms = String.raw`a b k s A é ſ 😀 \ud83d \ude00 \u{1f600} . \d \w \W \s \S \n [ab] [^a] [a-z] [^\W] [Z-a] [^] \1 \k<n> \p{L} \0 \cJ ] {`;
  const { pattern } = fc.letrec((tie) => ({
    term: fc.oneof(
      { maxDepth: 3 },
      fc.tuple(fc.constantFrom(...atoms.split(" ")), fc.constantFrom("", "", "", "?", "+", "*", "*?", "{2}")),
      fc.tuple(fc.constantFrom("^", "$", "\\b", "\\B", "|")),
      fc.tuple(
        fc.constantFrom("(", "(", "(?:", "(?<n>"),
        tie("pattern"),
        fc.constantFrom(")", ")", ")?", "){0,2}", "){2}", ")??"),
      ),
      fc.tuple(fc.constantFrom("(?=", "(?!", "(?<=", "(?<!", "(?i:"), tie("pattern"), fc.constant(")")),
    ),
    pattern: fc.array(tie("term"), { minLength: 1, maxLength: 3 }).map((terms) => terms.flat().join("")),
  }));
  const flags = fc.constantFrom(..."g g g gi gi gm gs gms gis gu gv gd gy".split(" "), "", "u");
  const units = [..."aabbksAK1_ \n\r\0éÉſK\u2028\ufeff\u180e😀", "\ud83d", "\ude00"];
  const sample = fc.string({ unit: fc.constantFrom(...units), minLength: 8, maxLength: 24 });

  it("gives what QuickJS gives", async () => {
    const cases = fc.sample(fc.tuple(pattern, flags, sample, fc.constantFrom(0, 0, 0, 0, 3)), {
      seed: 1,
      numRuns: 250,
    });
    cases.push(["\\B", "gu", "a😀b and c", 0]);
    // A regex with a property of its own is always left to QuickJS.
    const { compared, differences } = await resultOf(
      `const show = (m: any) => [[...m], m.index, m.input.length, m.groups && [Object.getPrototypeOf(m.groups), Object.entries(m.groups)], m.indices, Object.keys(m).slice(m.length)];
      const searches: ((text: string, regexp: RegExp) => unknown)[] = [
        (text, regexp) => text.split(regexp),
        (text, regexp) => text.match(regexp),
        (text, regexp) => regexp.global && Array.from(text.matchAll(regexp).take(300), show),
        (text, regexp) => text.replace(regexp, "<$&|$1|$2|$01|$10|$<n>|$<x>|$$|$0|$>"),
        (text, regexp) => text.replace(regexp, ""),
        (text, regexp) => text.replace(regexp, (...args) => JSON.stringify(args.filter((arg) => arg !== text))),
      ];
      const differences = [];
      let compared = 0;
      for (const [source, flags, sample, lastIndex] of JSON.parse(π.cases)) {
        try { new RegExp(source, flags); } catch { continue; }
        const text = (sample + "\\n").repeat(4200 / sample.length);
        // A repeat that can cross lines would make the search too slow.
        if (/(?:\\^a?\\]|W)[*+]/.test(source) || (flags.includes("s") && /\\.[*+]/.test(source))) continue;
        compared++;
        for (const [at, search] of searches.entries()) {
          const [ours, theirs] = [{ lastIndex }, { lastIndex, own: true }].map((fields) => {
            const regexp = Object.assign(new RegExp(source, flags), fields);
            return JSON.stringify([search(text, regexp), regexp.lastIndex]);
          });
          if (ours !== theirs) differences.push(JSON.stringify([source, flags, sample, at]));
        }
      }
      return { compared, differences };`,
      { cases: JSON.stringify(cases) },
    );
    expect(differences).toEqual([]);
    expect(compared).toBeGreaterThan(100);
  });

  const LOG = `const log = Array.from({ length: 9000 }, (_, i) => "line " + i + " " + "é’.".repeat(40)).join("\\n");`;

  it.each([
    String.raw`return [...log.matchAll(/line (?<n>\d+)/g)].map((m) => m.index + m.groups.n).join()`,
    String.raw`return [...(log + "line 1".repeat(9000) + log).matchAll(/line \d/g)].map((m) => m.index).join()`,
    String.raw`const [a, b] = [log.matchAll(/\d+/g), log.slice(7).matchAll(/\d+/g)]; return Array.from(a, (m) => m[0] + b.next().value?.[0]).join()`,
    String.raw`return log.slice(0, 5000).replace(/line 3\b/g, "$'$" + String.fromCharCode(96))`,
    String.raw`return [log.split(/\n/, 2), log.split(/(\n)/).length, log.match(/absent/g), String(log.matchAll(/a/g))]`,
    `class Once extends RegExp { exec(text) { return this.lastIndex ? null : super.exec(text); } } return log.match(new Once("line", "g"))`,
    String.raw`const { exec } = RegExp.prototype; RegExp.prototype.exec = () => null;
      try { return [log.match(/line/g), log.split(/\n/).length]; } finally { RegExp.prototype.exec = exec; }`,
    `try { return log.replace(Object.freeze(/line/g), ""); } catch (error) { return error instanceof TypeError; }`,
    `return log.slice(0, 5000).match(new RegExp("(?:x|".repeat(500) + "line" + ")".repeat(500), "g")).length`,
  ])("gives what Node gives: %s", async (code) => {
    expect(await resultOf(LOG + code)).toEqual(new Function(LOG + code)());
  });

  it("is finished by QuickJS when the worker's engine runs out of stack", async () => {
    expect(await resultOf(`return "ab".repeat(5e6).match(/(?:(a)|b)*/g)?.[0].length`)).toBe(1e7);
  });

  it.each([
    `"x".repeat(2e7).split(/(?:)/)`,
    `"xy".repeat(1e7).match(/../g)`,
    `"x".repeat(1e6).replace(/x/g, "y".repeat(400))`,
    `"x".repeat(1e5).replace(/(?=(.*))/g, "$1")`,
    `"x".repeat(2e4).split(/(?=(.*))/)`,
  ])("stays under the memory limit: %s", async (expression) => {
    const small = tempProject({}, { config: { executor: { memoryLimitBytes: 64 * 2 ** 20 } } });
    expect((await small.exec(`return ${expression}.length`)).error?.code).toBe("out_of_memory");
  });

  it("ends at the deadline if it is catastrophic, and other programs go on", async () => {
    const hasty = tempProject({}, { config: { executor: { timeoutMs: 1000 } } });
    const stuck = hasty.exec(`return ("a".repeat(5000) + "!").match(/^(a+)+$/g)`);
    const others = Array.from({ length: 6 }, (_, n) =>
      hasty.exec(`return "a,".repeat(5000).split(/,/).length + ${n}`, { timeoutMs: 60_000 }),
    );
    expect((await stuck).status).toBe("timed_out");
    expect((await Promise.all(others)).map(({ value }) => value)).toEqual([5001, 5002, 5003, 5004, 5005, 5006]);
  });
});

describe("a long sort that collates", () => {
  const ROWS = `const words = ["a", "A", "ä", "z", "Z", "é", "e\\u0301", "a10", "a2", "2", "10", "", "__proto__", "\\ud800", "ß", "ss"];
    const rows: any[] = Array.from({ length: 500 }, (_, id) => ({ id, n: id % 3, k: words[(id * 7) % 16] + words[(id * id) % 13], u: words[id % 16] + "-" + id }));`;

  it.each([
    "(a, b) => a.k.localeCompare(b.k)",
    "(a, b) => b.k.localeCompare(a.k)",
    "(a, b) => b.u.localeCompare(a.u)",
    "(a, b) => b.n - a.n || a.k.localeCompare(b.k)",
    "(a, b) => a.k.localeCompare(b.k) || b.u.localeCompare(a.u)",
    `(a, b) => a.k.localeCompare(b.k, undefined, { numeric: true, sensitivity: "base" })`,
    `(a, b) => a.k.localeCompare(b.k, "sv", { sensitivity: "base" }) || a.k.localeCompare(b.k, "sv", { caseFirst: "upper" })`,
    `(a, b) => a.u.localeCompare(b.u, ["de"], { numeric: true })`,
    `((collator) => (a, b) => collator.compare(a.k, b.k))(new Intl.Collator("sv", { numeric: true }))`,
    "(a, b) => (a === b ? 0 : a.k.localeCompare(b.k))",
    "(a, b) => (a.n && b.n ? a.k.localeCompare(b.k) : Math.sign(a.n) - Math.sign(b.n))",
    "(a, b) => { if (a === b) throw new Error(); return a.k.localeCompare(b.k); }",
    "(a, b) => a.k.localeCompare(b.k) * (2 - a.k.localeCompare(b.k) ** 2) || b.id - a.id",
  ])("has Node's order: %s", async (comparator) => {
    const code = `${ROWS} const compare: (a: any, b: any) => number = ${comparator};
      return [rows.toSorted(compare), [...rows], rows.sort(compare), rows].map((list) => list.map(({ id }) => id));`;
    const plain = code.replace(": any[]", "").replace(": (a: any, b: any) => number", "");
    expect(await resultOf(code)).toEqual(new Function(plain)());
  });

  it("passes on its comparator's error, and leaves later comparisons right", async () => {
    const code = `${ROWS} rows[400].k = null;
      try { rows.sort((a, b) => a.k.localeCompare(b.k)); } catch (error) { return [error instanceof TypeError, rows[1].id, "b".localeCompare("a")]; }`;
    expect(await resultOf(code)).toEqual([true, 1, 1]);
  });
});
