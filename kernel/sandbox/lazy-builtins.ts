// The host built-ins that load a file of the package on first use: a bundle made from `lazy/`, or more of the guest's code.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { LAZY_MODULES, lazyModuleFile } from "../guest/web/lazy-modules.js";
import type { Packed } from "../guest/web/packed-value.js";

interface Bundles {
  expressions: typeof import("./lazy/expressions.js");
  toml: typeof import("./lazy/toml.js");
  yaml: typeof import("./lazy/yaml.js");
}

const loaded: Partial<Bundles> = {};

/** A built-in is synchronous, so it cannot use `import`. The worker and the native child are both CommonJS. */
function bundle<Name extends keyof Bundles>(name: Name): Bundles[Name] {
  loaded[name] ??= require(join(__dirname, `${name}.cjs`));
  return loaded[name] as Bundles[Name];
}

/** `js` is the program as it runs, and `limitBytes` its memory limit. */
export function createLazyBuiltins(js: string, limitBytes: number) {
  let reword: ReturnType<Bundles["expressions"]["errorWording"]> | undefined;
  return {
    guestSource(module: string): string {
      if (!Object.hasOwn(LAZY_MODULES, module)) throw new TypeError(`${module} is not available.`);
      return readFileSync(join(__dirname, lazyModuleFile(module)), "utf8");
    },
    parseYaml: (text: string, options: object): Packed => bundle("yaml").parse(text, options, limitBytes),
    parseAllYaml: (text: string, options: object): Packed => bundle("yaml").parseAll(text, options, limitBytes),
    stringifyYaml: (value: Packed, options: object): string => bundle("yaml").stringify(value, options, limitBytes),
    parseToml: (text: string, options: object): Packed => bundle("toml").parse(text, options, limitBytes),
    stringifyToml: (value: Packed, options: object): string => bundle("toml").stringify(value, options, limitBytes),
    reword(message: string, stack: string): string | undefined {
      reword ??= bundle("expressions").errorWording(js);
      return reword(message, stack);
    },
  };
}
