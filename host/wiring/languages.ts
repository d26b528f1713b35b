import { Compiler } from "../../kernel/compile/compiler.js";
import { BUN, NODE } from "../../kernel/native/engines.js";
import { NativeRuntime } from "../../kernel/native/runtime.js";
import { Python } from "../../kernel/python/language.js";
import { SandboxPool } from "../../kernel/sandbox/pool.js";
import { TypeScript } from "../../kernel/typescript.js";
import type { Home } from "../config/home.js";
import type { Config } from "../config/schema.js";
import { Languages } from "../runs/languages.js";

export function createLanguages(
  assets: string,
  home: Home,
  { executor }: Config,
): { languages: Languages; close(): Promise<unknown> } {
  const checkTimeoutMs = (): number => executor.checkTimeoutMs;
  const compiler = new Compiler(assets, checkTimeoutMs);
  const languages = new Languages(executor, ({ kernel, runtime, memoryLimitBytes }) => {
    if (kernel === "python") return new Python({ assets, home, runtime, memoryLimitBytes, checkTimeoutMs });
    return new TypeScript(
      compiler,
      runtime === "quickjs"
        ? new SandboxPool(assets, memoryLimitBytes)
        : new NativeRuntime(runtime === "bun" ? BUN : NODE, { assets, memoryLimitBytes, cwd: home.workspace }),
    );
  });
  return { languages, close: () => Promise.allSettled([compiler.close(), languages.close()]) };
}
