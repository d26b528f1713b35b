import { expect, it } from "vitest";
import { tempProject } from "../support/project.js";

const FORBID = `require("node:os").setPriority = () => { throw new Error("EPERM"); };
require("node:module").syncBuiltinESMExports();`;

it("programs run where priorities may not be changed", async () => {
  const project = tempProject({ "forbid.cjs": FORBID });
  const env = { ...project.env, NODE_OPTIONS: "--require ./forbid.cjs" };
  expect(await project.cli(["run", "-e", "return 6 * 7"], { env })).toMatchObject({ code: 0, stdout: "42\n" });
});
