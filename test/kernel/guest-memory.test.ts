import { expect, it } from "vitest";
import { defineAction } from "../../dist/index.js";
import { tempProject } from "../support/project.js";

it("a result that the program has dropped is freed at once", async () => {
  const large = defineAction({ description: "", risk: "read", input: true, run: () => "x".repeat(4e6) });
  const project = tempProject(
    {},
    {
      config: { executor: { memoryLimitBytes: 64 * 2 ** 20 } },
      providers: [{ name: "texts", description: "", actions: { large } }],
    },
  );
  const outcome = await project.exec(`const kept = "k".repeat(45e6);
    let total = 0;
    for (let i = 0; i < 30; i++) total += (await texts.large()).length;
    return total + kept.length`);
  expect(outcome.value, outcome.text).toBe(165e6);
});
