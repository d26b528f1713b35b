import { findExecutable } from "./process/find-executable.js";
import { OWN_GROUP, spawnProcess } from "./process/spawn.js";

/** None of these passes the address through a shell. */
const OPENERS: Record<string, string[]> = { darwin: ["open"], win32: ["rundll32", "url.dll,FileProtocolHandler"] };

/** It reports no failure, so the caller prints the address too. */
export function openBrowser(url: URL): void {
  const [name = "xdg-open", ...args] = OPENERS[process.platform] ?? [];
  const program = findExecutable(name);
  if (!program) return;
  spawnProcess(program, [...args, url.href], { stdio: "ignore", detached: OWN_GROUP })
    .on("error", () => {})
    .unref();
}
