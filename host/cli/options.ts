import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { RISKS } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { KERNELS, type Kernel } from "../../guest-types/kernels.js";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import { onAbort } from "../../platform/async.js";
import { suggestName } from "../../platform/values/nearest-name.js";
import { RUNTIMES } from "../config/schema.js";
import { createFabric } from "../wiring/fabric.js";
import type { Fabric, FabricOptions } from "../wiring/fabric-types.js";
import { pruneDetached } from "./prune.js";
import { notify, usageError } from "./terminal.js";

export interface FabricFlags {
  cwd?: string;
  allow?: string[];
  recipe?: string[];
  kernel?: Kernel;
  runtime?: (typeof RUNTIMES)[number];
  json?: boolean;
  temporal?: string;
  namespace?: string;
  taskQueue?: string;
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_TIMER_MS) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${MAX_TIMER_MS}.`);
}

/** Adds `list` as a group's default command. Commander hands it any word that is no command, as an argument. */
export function listByDefault(group: Command): Command {
  return group
    .command("list", { isDefault: true })
    .allowExcessArguments()
    .hook("preAction", ({ args: [word] }) => {
      if (word === undefined) return;
      const names = group.commands.map((command) => command.name());
      if (names.includes(word)) throw usageError(`Put "${word}" right after "${group.name()}", ahead of any option.`);
      throw usageError(`"${group.name()}" has no command "${word}". ${suggestName(word, names, "Its commands are")}`);
    });
}

export function withWorkspace(command: Command): Command {
  return command.option("--cwd <dir>", "the workspace (default: the current folder)");
}

export function withJson(command: Command): Command {
  return withWorkspace(command).option("--json", "print JSON");
}

export function withRecipes(command: Command): Command {
  return command.option("--recipe <dir>", "also use the agents of this recipe folder; may be repeated", collect);
}

export function withKernel(command: Command): Command {
  return command.addOption(new Option("--kernel <name>", "the language of programs").choices(KERNELS));
}

export function withTemporal(command: Command): Command {
  return command
    .option("--temporal <address>", "the Temporal server for background runs, as host:port")
    .option("--namespace <name>", "its namespace")
    .option("--task-queue <name>", "its task queue");
}

export function withExecFlags(command: Command): Command {
  return withKernel(withRecipes(command))
    .option(
      "--allow <list>",
      `say yes in advance to ${RISKS.join(", ")}, outside, all, or patterns such as "mcp.github.*" and "pi.bash(git status*)"; separated by commas. "sandbox" runs commands unasked and confined`,
      collect,
    )
    .addOption(
      new Option(
        "--runtime <name>",
        "`native` runs programs in Node or CPython, and `bun` in Bun, with no sandbox",
      ).choices(RUNTIMES),
    );
}

export function fabricOptions(flags: FabricFlags): FabricOptions {
  const { cwd, allow = [], recipe = [], kernel, runtime, temporal: address, namespace, taskQueue } = flags;
  const temporal = Object.entries({ address, namespace, taskQueue }).filter(([, value]) => value !== undefined);
  return {
    cwd,
    allow: allow
      // A comma between a rule's parentheses belongs to the rule.
      .flatMap((list) => list.match(/[^,(]*\(.*?\)\s*(?=,|$)|[^,]+/gs) ?? [])
      .map((word) => word.trim())
      .filter(Boolean),
    agents: { recipes: recipe.map((folder) => resolve(folder)) },
    config: {
      executor: { ...(kernel && { kernel }), ...(runtime && { runtime }) },
      ...(temporal.length > 0 && { temporal: Object.fromEntries(temporal) }),
    },
    onNotice: notify,
  };
}

/** Runs `work` with a Fabric and a signal that Ctrl-C aborts. A second Ctrl-C ends the process at once. */
export async function withFabric(
  options: FabricOptions,
  work: (fabric: Fabric, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const fabric = await createFabric({ ...options, handOverPruning: pruneDetached });
  const interruption = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(name, () => interruption.abort());
  await work(fabric, interruption.signal).finally(() => fabric.close());
}

/** Rejects on abort without stopping `work`, so it suits only work that changes nothing. */
export function unlessInterrupted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    onAbort(signal, () => reject(new FabricError("cancelled", "Interrupted.")));
    work.then(resolve, reject);
  });
}
