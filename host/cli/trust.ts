import { loadConfig } from "../config/load.js";
import { setTrust } from "../config/trust.js";
import { Home } from "../home.js";
import { inert, show } from "./terminal.js";

export async function trustCommand({ cwd, revoke }: { cwd?: string; revoke?: boolean }): Promise<void> {
  const home = new Home({ cwd });
  // A file that cannot be read is not one to trust.
  if (!revoke) loadConfig(home, {});
  const files = await setTrust(home, !revoke);
  if (revoke) show(inert(`${home.workspace} is not trusted now.`));
  else if (files.length === 0) show(inert(`${home.workspace} has no settings that need trust.`));
  else show(inert(`Trusted in ${home.workspace}, until they change: ${files.join(", ")}`));
}
