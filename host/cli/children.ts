import { once } from "node:events";
import { counted } from "../../guest-types/nearest-name.js";
import { escapeControls } from "../../platform/terminal.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { printErr } from "./terminal.js";

/** Detached children cannot outlive the command, so it waits for them and shows the results that nobody took. */
export async function waitForChildren(fabric: Fabric, signal: AbortSignal): Promise<void> {
  const { active } = fabric.children;
  if (active > 0 && !signal.aborted) {
    printErr(`Waiting for ${counted(active, "child agent")}. Ctrl-C stops them.`);
    await Promise.race([fabric.children.settled(), once(signal, "abort")]);
  }
  for (const { text } of fabric.takeResults()) printErr(escapeControls(text));
}
