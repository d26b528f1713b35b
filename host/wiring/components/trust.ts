import { errorMessage } from "../../../guest-types/errors.js";
import { pathForResult } from "../../../platform/fs/paths.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import type { Home } from "../../config/home.js";
import { loadConfig } from "../../config/load.js";
import { setModuleTrust } from "../../config/trust.js";

const PACKAGE = /.*node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+)/;

/** Trusts a module's code as it is now. It gives a sentence that names the sources. */
export async function trustModule(home: Home, module: string): Promise<string> {
  const { code, files } = await (await import("../../../providers/components/bundle.js")).bundle(module);
  await setModuleTrust(home, module, code);
  const own = files.filter((file) => !PACKAGE.test(file)).map((file) => pathForResult(file, { cwd: home.workspace }));
  const packages = new Set(files.flatMap((file) => PACKAGE.exec(file)?.[1] ?? []));
  const more = packages.size > 0 ? `, with the packages ${listNames([...packages].sort())}` : "";
  return `This code may now run on the host, until it changes: ${own.sort().join(", ") || module}${more}`;
}

/** Trusts the modules that the config files name. It gives a sentence for each. */
export function trustComponents(home: Home): Promise<string[]> {
  const enabled = loadConfig(home, {}).config.components.filter(({ disabled }) => !disabled);
  const modules = [...new Set(enabled.map(({ component }) => component))];
  const refusal = (error: unknown): string => `A component is not trusted. ${errorMessage(error)}`;
  return Promise.all(modules.map((module) => trustModule(home, module).catch(refusal)));
}
