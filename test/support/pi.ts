// Real Pi, with a cleared environment, a scratch home, and no model but the scripted one.
import { chmodSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { describe } from "vitest";
import { ROOT, writeFiles } from "./project.js";

export const PI_CLI = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");

const [major, minor] = process.versions.node.split(".").map(Number);
export const PI_RUNS = major > 22 || (major === 22 && minor >= 19);

/** For tests that need Pi. With FABRIC_TEST_PI=required, a Node that is too old is a failure instead of a skip. */
export function describeWithPi(name, body) {
  if (!PI_RUNS && process.env.FABRIC_TEST_PI === "required") throw new Error("Pi needs Node 22.19 or later.");
  if (!PI_RUNS) console.warn(`Skipping "${name}": Pi needs Node 22.19 or later.`);
  describe.skipIf(!PI_RUNS)(name, body);
}

/** Sets up Pi in a project's scratch folder, with the models `scripted/main` and `scripted/thinker`. Gives the whole environment for it. */
export function piEnvironment(project, baseUrl, settings = {}) {
  const cost = { input: 1, output: 2, cacheRead: 0, cacheWrite: 0 };
  const models = [
    { id: "main", input: ["text", "image"], cost },
    { id: "thinker", reasoning: true, cost },
  ];
  const quiet = { retry: { enabled: false }, cacheWarming: "off", enableAnalytics: false };
  writeFiles(project.root, {
    ".pi/agent/models.json": JSON.stringify({
      providers: { scripted: { baseUrl, api: "openai-completions", apiKey: "unused", models } },
    }),
    ".pi/agent/settings.json": JSON.stringify({
      defaultProvider: "scripted",
      defaultModel: "main",
      ...quiet,
      ...settings,
    }),
    "bin/pi": `#!/bin/sh\nexec "${process.execPath}" "${PI_CLI}" "$@"\n`,
  });
  chmodSync(join(project.root, "bin/pi"), 0o755);
  return {
    ...project.env,
    PATH: [join(project.root, "bin"), dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter),
    PI_CODING_AGENT_DIR: join(project.root, ".pi/agent"),
    PI_OFFLINE: "1",
    PI_SKIP_VERSION_CHECK: "1",
  };
}
