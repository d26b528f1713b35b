import { spawnSync } from "node:child_process";

const HAS_BUN = spawnSync("bun", ["--version"]).status === 0;
if (!HAS_BUN && process.env.FABRIC_TEST_BUN === "required") throw new Error("No `bun` is on PATH.");
if (!HAS_BUN) console.warn("Skipping the tests of Bun: no `bun` is on PATH.");

/** The runtimes without a sandbox that this machine has. */
export const NATIVE_RUNTIMES = HAS_BUN ? ["native", "bun"] : ["native"];
export const LACKS_BUN = !HAS_BUN;
