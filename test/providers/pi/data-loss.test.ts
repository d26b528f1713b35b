import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { tempProject } from "../../support/project.js";

const LONG = Array.from({ length: 2500 }, (_, index) => `line ${index + 1}\n`).join("");
const LATIN1 = Buffer.from("café\nold\n", "latin1");
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const FILES = {
  "long.txt": LONG,
  "latin.txt": LATIN1,
  "dot.png": Buffer.from(PNG, "base64"),
};
const open = () => tempProject(FILES, { allow: ["execute"] });

describe("a write that would lose data is refused", () => {
  it.each([
    ["replaced bytes", `await pi.write("latin.txt", (await pi.read("latin.txt")).replace("old", "new"))`],
    ["bytes that a command's output lost", `await pi.write("latin.txt", (await pi.bash("cat latin.txt")).output)`],
    ["such output, copied", `await pi.write("copy.txt", (await pi.bash("cat latin.txt")).output)`],
    ["bytes that a search lost", `await pi.write("latin.txt", (await pi.grep("caf", "latin.txt")).slice(13))`],
    ["bytes that an earlier run lost", `await pi.write("latin.txt", "caf\\ufffd\\nnew\\n")`],
    ["the line that stands for an image", `await pi.write("copy.png", await pi.read("dot.png"))`],
  ])("%s", async (_, code) => {
    const project = open();
    const before = project.files();
    const outcome = await project.exec(code);
    expect(outcome.error?.code, outcome.text).toBe("data_loss");
    expect(project.files()).toEqual(before);
    expect(readFileSync(project.path("latin.txt"))).toEqual(LATIN1);
  });
});

it.each([
  ["changed", `await pi.write("long.txt", (await pi.read("long.txt")) + "!")`],
  ["read by a command", `await pi.write("long.txt", (await pi.bash("cat long.txt")).output + "!")`],
  [
    "read in pages",
    `const pages = [await pi.read("long.txt", { limit: 2000 }), await pi.read("long.txt", { offset: 2001 })];
    await pi.write("long.txt", pages.join("\\n") + "!")`,
  ],
])("a long file that is %s and written back loses nothing", async (_, code) => {
  const project = open();
  const outcome = await project.exec(code);
  expect(project.read("long.txt"), outcome.text).toBe(`${LONG}!`);
});

it("an image reaches the caller as a part of its own", async () => {
  const outcome = await open().exec(`return { picture: await pi.read("dot.png") }`);
  expect(outcome.images).toEqual([{ type: "image", mimeType: "image/png", data: PNG }]);
  expect(outcome.text).not.toContain(PNG.slice(0, 20));
});
