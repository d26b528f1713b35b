import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { ROOT, readFiles, tempProject } from "./support/project.js";
import { describeTable } from "./support/table.js";

const SOUND = ["works", "repaired", "further-works", "language"];
const UNSOUND = ["mistakes", "further-mistakes", "slips"];

for (const name of [...SOUND, ...UNSOUND, "habits", "shapes"]) describeTable(name);

const examples = readFileSync(join(ROOT, "docs/programs.md"), "utf8").match(/(?<=^```ts\n)[\s\S]*?(?=^```$)/gm);

it.each(examples.map((code) => [code.split("\n")[0], code]))("the manual's example completes: %s", async (_, code) => {
  const outcome = await tempProject(readFiles(join(ROOT, "test/fixtures/shop")), { allow: ["execute"] }).exec(code);
  expect(outcome.status, outcome.text).toBe("completed");
});
