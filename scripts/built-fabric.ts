import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type * as library from "../host/index.js";

/** Runs `use` with a Fabric from dist/ that has none of the user's config. */
export async function withBuiltFabric<T>(
  options: library.FabricOptions,
  use: (fabric: library.Fabric) => Promise<T>,
): Promise<T> {
  const { createFabric }: typeof library = await import(pathToFileURL(resolve("dist/index.js")).href);
  const scratch = await mkdtemp(join(tmpdir(), "fabric-build-"));
  const fabric = await createFabric({ cwd: scratch, home: join(scratch, "home"), ...options });
  try {
    return await use(fabric);
  } finally {
    await fabric.close();
    await rm(scratch, { recursive: true, force: true });
  }
}
