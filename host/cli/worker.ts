import { resolve } from "node:path";
import type { Command } from "commander";
import { escapeControls } from "../../platform/terminal.js";
import {
  collect,
  type FabricFlags,
  fabricOptions,
  wholeNumber,
  withExecFlags,
  withTemporal,
  withWorkspace,
} from "./options.js";
import { printErr } from "./terminal.js";

const DEFAULT_SLOTS = 8;

export function withWorkerFlags(command: Command): Command {
  return withTemporal(withExecFlags(withWorkspace(command)))
    .option(
      "--workspace <path-or-url>",
      "a folder or a Git URL that runs may name; a folder, or a URL that ends in /, covers all below it; may be repeated (default: the current folder)",
      collect,
    )
    .option("--slots <n>", "the most runs at once", wholeNumber, DEFAULT_SLOTS);
}

/** The first SIGTERM or Ctrl-C drains the worker. A second ends it at once, and other workers take its runs over. */
export async function workerCommand(flags: FabricFlags & { workspace?: string[]; slots: number }): Promise<void> {
  const { cwd = ".", workspace = [cwd], slots } = flags;
  const report = (line: string): void => printErr(escapeControls(line));
  const draining = new AbortController();
  const drain = (): void => {
    if (draining.signal.aborted) process.exit(1);
    report("Draining: no more runs are taken. A second signal ends the worker at once.");
    draining.abort();
  };
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, drain);
  const workspaces = workspace.map((one) => (/^[^/\\]{2,}:/.test(one) ? one : resolve(one)));
  const { serveRuns } = await import("../wiring/remote/worker.js");
  await serveRuns({ options: fabricOptions(flags), workspaces, slots, draining: draining.signal, report });
}
