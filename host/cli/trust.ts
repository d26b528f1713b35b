import { resolve } from "node:path";
import { escapeControls } from "../../platform/terminal.js";
import { Home } from "../config/home.js";
import { loadConfig } from "../config/load.js";
import { readMcpFile } from "../config/mcp-file.js";
import { setModuleTrust, setTrust } from "../config/trust.js";
import { trustComponents, trustModule } from "../wiring/components/trust.js";
import { ASSETS, createFabric } from "../wiring/fabric.js";
import { notify, printOut } from "./terminal.js";

export async function trustCommand(
  modules: string[],
  { cwd, revoke }: { cwd?: string; revoke?: boolean },
): Promise<void> {
  const home = new Home({ cwd });
  for (const module of modules.map((path) => resolve(path))) {
    if (revoke) await setModuleTrust(home, module);
    printOut(escapeControls(revoke ? `${module} is not trusted now.` : await trustModule(home, module)));
  }
  if (modules.length > 0) return;
  // Opening a Fabric validates the config, whose patterns must match its actions. An invalid config is never trusted.
  if (!revoke) await (await createFabric({ cwd, onNotice() {} })).close();
  const widened = revoke ? [] : loadConfig(home, {}).untrusted;
  const files = await setTrust(home, !revoke);
  if (revoke) printOut(escapeControls(`${home.workspace} is not trusted now.`));
  else if (files.length === 0) printOut(escapeControls(`Trusted ${home.workspace}, which has no settings of its own.`));
  else printOut(escapeControls(`Trusted in ${home.workspace}, until they change: ${files.join(", ")}`));
  if (widened.length > 0) printOut(escapeControls(`These settings now apply: ${widened.join(", ")}`));
  const servers = revoke ? [] : readMcpFile(home, { assets: ASSETS, configured: {} }, notify).map(([name]) => name);
  if (servers.length > 0) printOut(escapeControls(`These MCP servers are now trusted: ${servers.join(", ")}`));
  if (!revoke) for (const line of await trustComponents(home)) printOut(escapeControls(line));
}
