import { errorMessage } from "../../../guest-types/errors.js";
import { pathForResult } from "../../../platform/fs/paths.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import type { Home } from "../../config/home.js";
import { loadConfig } from "../../config/load.js";
import { setModuleTrust } from "../../config/trust.js";

/** Trusts a module's code as it is now. It gives a sentence that names the sources. */
export async function trustModule(home: Home, module: string): Promise<string> {
  const { code, files } = await (await import("../../../providers/components/bundle.js")).bundle(module);
  await setModuleTrust(home, module, code);
  const paths = files.reverse().map((file) => pathForResult(file, { cwd: home.workspace }));
  return `This code may now run on the host, until it changes: ${listNames(paths)}`;
}

/** Trusts the modules that the config files name. It gives a sentence for each. */
export function trustComponents(home: Home): Promise<string[]> {
  const enabled = loadConfig(home, {}).config.components.filter(({ disabled }) => !disabled);
  const modules = [...new Set(enabled.map(({ component }) => component))];
  const refusal = (error: unknown): string => `A component is not trusted. ${errorMessage(error)}`;
  return Promise.all(modules.map((module) => trustModule(home, module).catch(refusal)));
}
