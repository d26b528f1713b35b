import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { createFabric, type Fabric, type FabricOptions } from "../fabric.js";
import { inert, paint, tell } from "./terminal.js";

export interface FabricFlags {
  cwd?: string;
  allow?: string[];
  recipe?: string[];
  runtime?: "quickjs" | "native";
  json?: boolean;
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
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

export function withAuthority(command: Command): Command {
  return withRecipes(command)
    .option(
      "--allow <list>",
      "say yes in advance to risks, `outside`, ref patterns or `all`, separated by commas",
      collect,
    )
    .addOption(
      new Option("--runtime <name>", "`native` runs the program in Node, with no sandbox").choices([
        "quickjs",
        "native",
      ]),
    );
}

export function fabricOptions({ cwd, allow = [], recipe = [], runtime }: FabricFlags): FabricOptions {
  return {
    cwd,
    allow: allow
      .flatMap((list) => list.split(","))
      .map((word) => word.trim())
      .filter(Boolean),
    agents: { recipes: recipe.map((folder) => resolve(folder)) },
    config: runtime && { executor: { runtime } },
    onNotice: (message) => tell(`${paint("yellow", "notice")}: ${inert(message)}`),
  };
}

/** Lends `work` a Fabric, and a signal that Ctrl-C aborts. A second Ctrl-C ends the process at once. */
export async function withFabric(
  options: FabricOptions,
  work: (fabric: Fabric, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const fabric = await createFabric(options);
  const interruption = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(name, () => interruption.abort());
  await work(fabric, interruption.signal).finally(() => fabric.close());
}
