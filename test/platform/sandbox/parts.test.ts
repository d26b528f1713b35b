// The parts of the sandbox that no command of a test may reach: other hosts, the system's files, and macOS.
import { chmodSync } from "node:fs";
import { expect, it } from "vitest";
import { adviceFor } from "../../../platform/sandbox/advice.js";
import { orderRules } from "../../../platform/sandbox/layout.js";
import { seatbeltProfile } from "../../../platform/sandbox/seatbelt.js";
import { privateSystemFiles } from "../../../platform/sandbox/toolchains.js";
import { tempProject } from "../../support/project.js";

it.each([
  "curl: (6) Could not resolve host: example.invalid",
  "npm error code EAI_AGAIN",
  "[Errno -3] Temporary failure in name resolution",
  "Error: connect ENETUNREACH",
])("advice names the network for: %s", (output) => {
  const homes = { user: "/user", private: "/private", fabric: "/fabric" };
  expect(
    adviceFor({ command: "", hasFailed: true, output, cwd: "/w", workspace: "/w", rules: [], secrets: [], homes }),
  ).toMatch(/no network/);
});

it("the system's config is hidden where not every user may read it, or it is secret", () => {
  const project = tempProject({ hosts: "", shadow: "", "ssl/private/any": "", "app/.env": "" });
  const modes = { hosts: 0o644, shadow: 0o640, ssl: 0o755, "ssl/private": 0o700, app: 0o755, "app/.env": 0o644 };
  for (const [name, mode] of Object.entries(modes)) chmodSync(project.path(name), mode);
  expect(privateSystemFiles([project.cwd]).sort()).toEqual(["app/.env", "shadow", "ssl/private"].map(project.path));
});

it("the Seatbelt profile puts deeper rules last, quotes paths, and allows no network", () => {
  const rules = orderRules([
    { path: '/w/a"b/.env', access: "hide" },
    { path: "/w", access: "write" },
  ]);
  const profile = seatbeltProfile({ rules, links: [], privateFolder: "/p" });
  expect(profile).toMatch(/\(deny default\).*\(allow [^\n]*"\/w"\).*\(deny file-read\*[^\n]*"\/w\/a\\"b\/\.env"/s);
  expect(profile).toContain('(deny file-write-unlink (require-all (literal "/w/a\\"b")');
  expect(profile).not.toContain("network");
});
