import type { Executor } from "./executor.js";
import { startOf } from "./launch.js";
import type { Runtimes } from "./runtimes.js";

const CODE = `const lists = await Promise.all(["a", "b"].map((query) => tools.search({ query })));
  return lists.flat().map((found) => \`\${found.ref}\`.split(".")[0]);`;

/** Takes a program as far as its first call, which is not made, so that the first real one finds all compiled. */
export async function warmUp(executor: Executor, runtimes: Runtimes): Promise<void> {
  const checked = await executor.check(CODE, []);
  const runtime = runtimes.current;
  if (!("program" in checked) || !runtime.hasIdleSandbox) return;
  const start = startOf({ input: { code: CODE }, seed: [], clock: [] }, checked.program.js, checked.namespaces);
  const running = runtime.start(start, { onTurn: () => running.stop(), onLog: () => {} });
}
