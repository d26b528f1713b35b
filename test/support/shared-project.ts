import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { createFabric } from "../../dist/index.js";
import { scratchFolder } from "./project.js";

/** One Fabric on an empty workspace for a whole file of tests that change no files. */
export function sharedProject(options = {}) {
  const root = scratchFolder();
  const project = { fabric: undefined, exec: (code, input = {}) => project.fabric.exec({ code, ...input }) };
  beforeAll(async () => {
    mkdirSync(join(root, "workspace"));
    project.fabric = await createFabric({ cwd: join(root, "workspace"), home: join(root, "home"), ...options });
  });
  afterAll(async () => {
    await project.fabric.close();
    rmSync(root, { recursive: true, force: true });
  });
  return project;
}
