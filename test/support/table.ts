// Runs the tables in test/cases. They are model-written and model-labelled; test/cases/README.md gives their format.
import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, it } from "vitest";
import { createFabric, defineAction, Type } from "../../dist/index.js";
import { ROOT, readFiles, scratchFolder, writeFiles } from "./project.js";

const SHOP = readFiles(join(ROOT, "test/fixtures/shop"));

function demoAction(fields, run) {
  return defineAction({
    description: "For tests.",
    risk: "read",
    input: Type.Object(fields, { additionalProperties: false }),
    run,
  });
}

export const demo = {
  name: "demo",
  description: "Actions for tests.",
  actions: {
    echo: demoAction({ value: Type.Optional(Type.Any()) }, (args) =>
      args.value === "slow-write" ? sleep(100, args) : args,
    ),
    fail: demoAction({}, () => Promise.reject(new Error("demo failure"))),
    hang: demoAction({}, () => new Promise(() => {})),
  },
};

export function describeTable(name, executor = {}) {
  describe(`${name} ${executor.runtime ?? ""}`.trim(), () => {
    const root = scratchFolder();
    const cwd = join(root, "workspace");
    mkdirSync(cwd);
    const fabrics = new Map();
    afterAll(async () => {
      await Promise.all([...fabrics.values()].map((fabric) => fabric.close()));
      rmSync(root, { recursive: true, force: true });
    });

    const cases = JSON.parse(readFileSync(join(ROOT, `test/cases/${name}.json`), "utf8"));
    it.each(cases)("$name", async ({ code, payloads, input, files, config = {}, expect: wanted }) => {
      const key = JSON.stringify(config);
      const settings = { approvals: { execute: "allow" }, ...config, executor: { ...config.executor, ...executor } };
      if (!fabrics.has(key))
        fabrics.set(key, await createFabric({ cwd, home: join(root, "home"), providers: [demo], config: settings }));
      for (const entry of readdirSync(cwd)) rmSync(join(cwd, entry), { recursive: true });
      writeFiles(cwd, { ...SHOP, ...files });

      const outcome = await fabrics.get(key).exec(input ?? { code, payloads });
      expect([wanted.status].flat(), outcome.text).toContain(outcome.status);
      if (outcome.status === "completed" && "value" in wanted) expect(outcome.value).toEqual(wanted.value);
      if (wanted.line) expect(outcome.error.line, outcome.text).toBe(wanted.line);
      expect(outcome.text.isWellFormed() && outcome.text.length <= (wanted.maxChars ?? 50_000)).toBe(true);
      for (const word of wanted.mentions ?? []) expect(outcome.text.toLowerCase()).toContain(word.toLowerCase());
      for (const word of wanted.omits ?? []) expect(outcome.text.toLowerCase()).not.toContain(word.toLowerCase());
      await sleep(wanted.afterMs ?? 0);
      const tree = Object.entries({ ...SHOP, ...files, ...wanted.files }).filter(([, content]) => content !== null);
      expect(readFiles(cwd)).toEqual(Object.fromEntries(tree));
    });
  });
}
