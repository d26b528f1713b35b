import { devNull } from "node:os";
import { FabricError } from "../../guest-types/errors.js";
import { MiB } from "../../guest-types/limits.js";
import { findExecutable } from "../../platform/process/find-executable.js";
import { IS_BUN, nodeFor } from "../../platform/process/runtime/node.js";

/** A program that can run the native runtime's child. */
export interface Engine {
  command(script: string, memoryLimitBytes: number): [file: string, ...args: string[]];
  serialization: "advanced" | "json";
}

export const NODE: Engine = {
  command: (script, limit) => [
    nodeFor('The "native" runtime').path,
    "--no-warnings",
    `--max-old-space-size=${Math.ceil(limit / MiB)}`,
    script,
  ],
  serialization: IS_BUN ? "json" : "advanced",
};

export const BUN: Engine = {
  command(script, limit) {
    const bun = findExecutable("bun");
    if (!bun)
      throw new FabricError("invalid_config", 'executor.runtime is "bun", and no `bun` is on PATH.', {
        hint: 'Install Bun, or choose "native" or "quickjs".',
      });
    // Unasked, Bun would load the workspace's .env, run its bunfig.toml's preloads, and download missing packages.
    return [bun, "--no-env-file", `--config=${devNull}`, "--no-install", script, `${limit}`];
  },
  // Bun's structured clone has another format than Node's.
  serialization: "json",
};
