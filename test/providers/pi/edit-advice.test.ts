import fc from "fast-check";
import { expect, it } from "vitest";
import { tempProject } from "../../support/project.js";

const SOURCE = `import a from "a";

function total(items) {
\tlet sum = 0;

\tfor (const item of items) sum += item.price;
\treturn Math.round(sum);
}
const pattern = /\\d+\\.\\w/;
const limit = 30;
`;
const numbered = (count) => Array.from({ length: count }, (_, i) => `const value${i} = compute(${i});`).join("\n");
const shownIn = (message) => /\n"""\n(.*)\n"""/s.exec(message)?.[1];

async function editor() {
  const project = tempProject();
  const fabric = await project.fabric();
  return async (content, oldText, newText = "§") => {
    project.write({ f: content });
    const error = await fabric.call("pi.edit", { path: "f", oldText, newText }).then(
      () => undefined,
      (error) => error,
    );
    if (!error) return undefined;
    expect(error.code, error.message).toBe("edit_failed");
    expect(error.message.length).toBeLessThan(1600);
    return error.message;
  };
}

it.each([
  ["    let sum = 0;\n\n    for (const", [4, 6], "1 tab in the file, 4 spaces in oldText"],
  ["\t\treturn Math.round(sum);", [7, 7], "1 tab in the file, 2 tabs in oldText"],
  ["\tlet sum = 0;\n\tfor (const", [4, 6], "the file has a blank line before `for`"],
  ["function Total(items) {", [3, 3], "letter case is `total` in the file"],
  ["total( items)", [3, 3], "spacing before `items`"],
  ["3: function total(items) {\n4: \tlet sum = 0;", [3, 4], "line-number prefixes"],
  ["src/f.ts:7: \treturn Math.round(sum);\nsrc/f.ts-8- }", [7, 8], "line-number prefixes"],
  ["/\\\\d+\\\\.\\\\w/", [9, 9], "doubled or extra backslashes"],
  ["total(items) {\\n\\tlet sum", [3, 4], "`\\n\\t` with a backslash"],
  ["return Math.floor(sum);", [7, 7], "the file has `round` where oldText has `floor`"],
  ["limit = 2", [10, 10], "the file has `30` where oldText has `2`"],
  ["\tlet sum = 0;\n\treturn Math.round(sum);", [4, 7], "oldText lacks `for (const item"],
  ["item.price;\n\tlog(sum);\n\treturn Math.round(sum);", [6, 7], "the file lacks `log(sum);`"],
  ["const limit = 30;\n\n", [10, 10], "ends in whitespace"],
])("shows the lines nearest to %j, and how they differ", async (oldText, [first, last], difference) => {
  const edit = await editor();
  for (const content of [SOURCE, `\ufeff${SOURCE.replaceAll("\n", "\r\n")}`]) {
    const message = await edit(content, oldText);
    expect(message).toMatch(/^Could not find the exact text in f\. The old text must match exactly/);
    expect(message).toContain(first === last ? `is line ${first}:` : `is lines ${first}-${last}:`);
    expect(shownIn(message)).toBe(
      SOURCE.split("\n")
        .slice(first - 1, last)
        .join("\n"),
    );
    expect(message).toContain(difference);
    expect(message).not.toMatch(/already|as near/);
  }
});

it("takes numbers that the file has for its text", async () => {
  const message = await (await editor())('{\n\t1: "one",\n\t2: "two",\n}', '  1: "one",\n  2: "two",');
  expect(message).toContain("1 tab");
  expect(message).not.toContain("line-number");
});

it("says that an edit seems to have been made only if it does", async () => {
  const edit = await editor();
  expect(await edit(SOURCE, "limit = 20;", "limit = 30;")).toContain("newText is already at line 10");
  expect(await edit(SOURCE, "while (queue.length)", "for (const item of items)")).toContain("already at line 6");
  expect(await edit(SOURCE, "Math.round(sum);\n  }", "Math.round(sum);")).not.toContain("already");
  expect(await edit(SOURCE, "Math.floor(sum)", "sum")).not.toContain("already");
});

it.each([
  [SOURCE, "class Unrelated extends Base"],
  [SOURCE, "\n\n\n"],
  ["", "a"],
])("says when nothing is near", async (content, oldText) => {
  expect(await (await editor())(content, oldText)).toContain("Nothing in the file is close");
});

it("names a second passage that is as near", async () => {
  const message = await (await editor())("if (a) {\n\tgo(now);\n}\nif (b) {\n\t\tgo(now);\n}\n", "{\n  go(now);\n}");
  expect(message).toMatch(/is lines 1-3:.*at line 4, is as near/s);
});

it("names the lines of a text that occurs several times", async () => {
  const edit = await editor();
  expect(await edit(SOURCE, "sum")).toMatch(/^Found 3 .*on lines 4, 6, 7\. .*`all: true`/);
  expect(await edit("a\r\nb\r\n".repeat(9), "a\nb")).toContain("The first 5 are on lines 1, 3, 5, 7, 9.");
});

it("shows where a long oldText first differs", async () => {
  const [edit, content] = [await editor(), numbered(5000)];
  const message = await edit(content, content.slice(500, 120_000).replace("compute(3000)", "calc(3000)"));
  expect(shownIn(message)).toContain("const value3000 = compute(3000);");
  expect(message).toMatch(/Differences: the file has `compute` where oldText has `calc`\.$/);
  const indented = await edit(content.replaceAll("const", "\tconst"), content.slice(500, 9000));
  expect(indented).toMatch(/Differences: [^;]*1 tab in the file, none in oldText\.$/);
});

it.each([
  ["\n", "line 150001"],
  [" ", "part of line 1"],
])("finds the place in a large file whose separator is %j", async (separator, place) => {
  const message = await (await editor())(
    numbered(200_000).replaceAll("\n", separator),
    "const value150000 = calc(150000);",
  );
  expect(message).toContain(`is ${place}:`);
  expect(shownIn(message)).toBe("const value150000 = compute(150000);");
});

it("only ever shows text that an edit then finds", async () => {
  const edit = await editor();
  const text = fc.array(
    fc.constantFrom("a", "B", "word", " ", "\t", "\n", "\r\n", "\\", "é", "😀", "’", "12: ", "long".repeat(40)),
    { minLength: 1, maxLength: 60, size: "max" },
  );
  await fc.assert(
    fc.asyncProperty(text, fc.nat(), fc.nat(), async (parts, from, at) => {
      const oldText = parts
        .slice(from % parts.length)
        .toSpliced(at % parts.length, 1, "z")
        .join("");
      const shown = shownIn(await edit(parts.join(""), oldText));
      if (shown !== undefined) expect((await edit(parts.join(""), shown)) ?? "").not.toContain("Could not find");
    }),
    { numRuns: Number(process.env.PROPERTY_RUNS ?? 100) },
  );
});
