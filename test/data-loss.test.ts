import { readFileSync, symlinkSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { tempProject } from "./support/project.js";

const LONG = Array.from({ length: 2500 }, (_, index) => `line ${index + 1}\n`).join("");
const LATIN1 = Buffer.from("café\nold\n", "latin1");
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const FILES = {
  "long.txt": LONG,
  "wide.txt": `${"x".repeat(60_000)}\nend\n`,
  "latin.txt": LATIN1,
  "dot.png": Buffer.from(PNG, "base64"),
  "many/a": "a",
  "many/b": "b",
};
const open = () => tempProject(FILES, { allow: ["execute"] });
const UNNOTICED = `.split("\\n").slice(0, -2).join("\\n")`;

describe("a write that would lose data is refused", () => {
  it.each([
    ["a cut read, changed", `await pi.write("long.txt", (await pi.read("long.txt")).replace("line 1", "one"))`],
    ["a cut read without its notice", `await pi.write("./many/../long.txt", (await pi.read("long.txt"))${UNNOTICED})`],
    ["a cut read, through a link", `await pi.write("link.txt", (await pi.read("long.txt"))${UNNOTICED})`],
    [
      "a cut read and its very end",
      `const a = await pi.read("long.txt"); await pi.write("long.txt", a${UNNOTICED} + await pi.read("long.txt", { offset: 2400 }))`,
    ],
    ["a line over the cap", `await pi.read("wide.txt"); await pi.write("wide.txt", "x")`],
    ["a cut read, copied", `await pi.write("copy.txt", await pi.read("long.txt"))`],
    ["a cut read, in JSON", `await pi.write("copy.json", JSON.stringify([await pi.read("long.txt")]))`],
    ["a window with its notice", `await pi.write("long.txt", await pi.read("long.txt", { limit: 5 }))`],
    ["a cut read, through an edit", `await pi.edit("many/a", "a", await pi.read("long.txt"))`],
    [
      "a cut read, through tools.call",
      `await tools.call({ ref: "pi.write", args: { path: "long.txt", content: await pi.read("long.txt") } })`,
    ],
    ["a cut command", `await pi.write("long.txt", (await pi.bash("seq 300000")).output)`],
    ["a cut search", `await pi.write("hits.txt", await pi.grep("line", "long.txt"))`],
    ["a cut listing", `await pi.write("list.txt", await pi.ls("many", { limit: 1 }))`],
    ["replaced bytes", `await pi.write("latin.txt", (await pi.read("latin.txt")).replace("old", "new"))`],
    ["bytes that a command's output lost", `await pi.write("latin.txt", (await pi.bash("cat latin.txt")).output)`],
    ["such output, copied", `await pi.write("copy.txt", (await pi.bash("cat latin.txt")).output)`],
    ["bytes that a search lost", `await pi.write("latin.txt", (await pi.grep("caf", "latin.txt")).slice(13))`],
    ["bytes that an earlier run lost", `await pi.write("latin.txt", "caf\\ufffd\\nnew\\n")`],
    ["an image's notice", `await pi.write("copy.png", await pi.read("dot.png"))`],
  ])("%s", async (_, code) => {
    const project = open();
    symlinkSync("long.txt", project.path("link.txt"));
    const before = project.files();
    const outcome = await project.exec(code);
    expect(outcome.error?.code, outcome.text).toBe("data_loss");
    expect(project.files()).toEqual(before);
    expect(readFileSync(project.path("latin.txt"))).toEqual(LATIN1);
  });

  it("names both ways out", async () => {
    const { text } = await open().exec(`await pi.read("long.txt"); await pi.write("long.txt", "")`);
    expect(text).toMatch(/full: true.*pi\.edit/);
  });
});

describe("a write that loses nothing goes through", () => {
  it.each([
    [
      "after a whole read",
      `await pi.read("long.txt"); await pi.write("long.txt", await pi.read("long.txt", { full: true }) + "!")`,
    ],
    [
      "after the rest was read",
      `const a = await pi.read("long.txt"); await pi.write("long.txt", a${UNNOTICED} + "\\n" + await pi.read("long.txt", { offset: 2001 }) + "!")`,
    ],
    [
      "as an edit after a cut read",
      `await pi.read("long.txt"); await pi.edit("long.txt", "line 2500\\n", "line 2500\\n!")`,
    ],
  ])("%s", async (_, code) => {
    const project = open();
    const outcome = await project.exec(code);
    expect(project.read("long.txt"), outcome.text).toBe(`${LONG}!`);
  });
});

describe("a result worked out from a cut one says so", () => {
  it.each([
    ["pi.read", `(await pi.read("long.txt"))`],
    ["pi.grep", `(await pi.grep("line", "long.txt"))`],
    ["pi.bash", `(await pi.bash("seq 300000")).output`],
    ["pi.find", `(await pi.bash("mkdir lots; cd lots; seq 1100 | xargs touch"), await pi.find("*", "lots"))`],
    ["pi.ls", `(await pi.bash("mkdir lots; cd lots; seq 1100 | xargs touch"), await pi.ls("lots"))`],
  ])("%s", async (ref, text) => {
    const project = open();
    const counted = await project.exec(`return ${text}.split("\\n").length`);
    expect(counted.text.split("\n").filter((line) => line.includes(ref))).toEqual([
      expect.stringMatching(/full: true/),
    ]);
  });

  it("is silent when the notice is in the value, or nothing was cut", async () => {
    const project = open();
    expect((await project.exec(`return { text: await pi.read("long.txt") }`)).text).not.toContain("cut short");
    expect((await project.exec(`return (await pi.read("long.txt", { full: true })).length`)).text).toBe(
      `${LONG.length}`,
    );
  });
});

it("an image reaches the caller as a part of its own", async () => {
  const outcome = await open().exec(`return { picture: await pi.read("dot.png") }`);
  expect(outcome.images).toEqual([{ type: "image", mimeType: "image/png", data: PNG }]);
  expect(outcome.text).not.toContain(PNG.slice(0, 20));
});
