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

it("a program may hold 800 MB by default, which the process gives back when it ends", async () => {
  const measure = defineAction({ description: "", risk: "read", input: true, run: () => process.memoryUsage.rss() });
  const project = tempProject({}, { providers: [{ name: "usage", description: "", actions: { measure } }] });
  const outcome = await project.exec(`const kept = Array.from({ length: 50 }, () => new Uint8Array(16e6).fill(1));
    return [await usage.measure(), kept.length]`);
  expect(outcome.status, outcome.text).toBe("completed");
  await expect.poll(() => outcome.value[0] - process.memoryUsage.rss(), { timeout: 30_000 }).toBeGreaterThan(600e6);
});
