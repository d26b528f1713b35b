// `/fabric ui` runs `fabric-exec ui` in a process of its own, so that serving the page never delays a turn.
import type { ChildProcess } from "node:child_process";
import { join } from "node:path";
import { forkScript } from "../../platform/process/spawn.js";
import { startReport } from "../../platform/process/start-report.js";
import { ASSETS } from "../wiring/fabric.js";

/** By workspace. A view outlasts the session that opened it, and ends with Pi. */
const views = new Map<string, { child: ChildProcess; address: Promise<string> }>();

function start(cwd: string): { child: ChildProcess; address: Promise<string> } {
  const child = forkScript("The live view", join(ASSETS, "cli.js"), ["ui", "--no-open", "--cwd", cwd]);
  return { child, address: startReport<string>(child, "The live view ended before it had started.") };
}

/** Shows the workspace's view in the browser, and gives its address. */
export async function openLiveView(cwd: string): Promise<string> {
  const running = views.get(cwd);
  const view = running?.child.connected ? running : start(cwd);
  views.set(cwd, view);
  const address = await view.address;
  view.child.send("open", () => {});
  return address;
}
