import { once } from "node:events";
import { within } from "../../async.js";
import { spawnProcess } from "../spawn.js";
import { systemProgram } from "./programs.js";

const TIMEOUT_MS = 5000;

/** Windows has no process groups, so a tree can be found only while its root lives. This never rejects. */
export async function killWindowsTree(pid: number): Promise<void> {
  try {
    // Unless it is detached, taskkill ends with the host, which may be about to exit.
    const options = { stdio: "ignore", detached: true } as const;
    const taskkill = spawnProcess(systemProgram("taskkill.exe"), ["/F", "/T", "/PID", `${pid}`], options);
    await within(once(taskkill, "exit"), TIMEOUT_MS);
  } catch {
    // The caller's own wait for the exit has a limit.
  }
}
