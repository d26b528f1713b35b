import { expect, it } from "vitest";
import { tempProject } from "../../support/project.js";

const DEADLINE_MS = 2500;

/** A module hook by which loading the handlers takes longer than the whole deadline. */
const SLOW_LOAD = {
  "register.mjs": `import { register } from "node:module"; register("./hooks.mjs", import.meta.url);`,
  "hooks.mjs": `import { writeFileSync } from "node:fs";
    import { setTimeout as sleep } from "node:timers/promises";
    export async function load(url, context, next) {
      if (/\\/(?:child-actions|composer)-\\w+\\.js$/.test(url)) {
        await sleep(${DEADLINE_MS + 200});
        writeFileSync("delayed", "yes");
      }
      return next(url, context);
    }`,
};

it.each([
  [`agents.run({ task: "go", runner: "none" })`, "runner_unavailable"],
  [`agents.wait("none")`, "unknown_agent"],
  [`agents.runChain("none")`, "unknown_agent"],
])("pauses the deadline while %s loads its handler", async (call, code) => {
  const project = tempProject(SLOW_LOAD);
  const program = `return ${call}.catch((error) => error.code)`;
  const { stdout } = await project.cli(["run", "--allow", "agent", "--timeout-ms", `${DEADLINE_MS}`, "-e", program], {
    env: { ...project.env, NODE_OPTIONS: "--import ./register.mjs" },
  });
  expect(stdout.trim()).toBe(code);
  expect(project.files().delayed).toBe("yes");
});
