import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { onTestFinished } from "vitest";
import { ROOT, start } from "./project.js";

export const LIBRARY = pathToFileURL(join(ROOT, "dist/index.js")).href;
/** Goes before a command, to give it pids of its own. */
export const CONTAINER = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"];

/** Starts `script` in a process of its own, where `open(actions)` gives a Fabric with those as `host.*`. */
export function embedded(project, script, { wrapper = [], ...options } = {}) {
  const source = `
    import { createFabric } from ${JSON.stringify(LIBRARY)};
    const action = (risk, run) => ({ description: "For tests.", risk, input: { type: "object" }, run });
    const open = (actions) => createFabric({ providers: [{ name: "host", description: "For tests.", actions }] });
    ${script}`;
  const [command, ...args] = [...wrapper, process.execPath, "--input-type=module", "-e", source];
  const started = start(command, args, { cwd: project.cwd, env: project.env, ...options });
  onTestFinished(() => void started.child.kill("SIGKILL"));
  return started;
}
