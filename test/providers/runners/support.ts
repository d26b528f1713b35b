import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { start } from "../../support/project.js";

/** Starts a script of this folder. `line` gives what it prints first, and `kill` sends SIGKILL and waits for its end. */
export function startScript(name, args = [], options = {}) {
  const { child, done } = start(process.execPath, [fileURLToPath(new URL(name, import.meta.url)), ...args], options);
  async function kill() {
    child.kill("SIGKILL");
    await done;
  }
  onTestFinished(kill);
  return { line: once(child.stdout, "data").then(([text]) => text.trim()), kill };
}

export function startHost({ cwd, env }, code, url = "") {
  const { line, kill } = startScript("host.mjs", [url, code], { cwd, env });
  return { value: line.then(JSON.parse), kill };
}
