import { resolve, sep } from "node:path";
import type { Command } from "commander";
import { columns, escapeControls } from "../../platform/terminal.js";
import { oneLine } from "../../platform/values/clip.js";
import { counted, listNames } from "../../platform/values/nearest-name.js";
import type { DefinitionInfo } from "../../providers/agents/model/definitions.js";
import type { AgentReport } from "../../providers/agents/model/report.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { inForeground } from "./foreground.js";
import {
  type FabricFlags,
  fabricOptions,
  listByDefault,
  withExecFlags,
  withFabric,
  withJson,
  withRecipes,
} from "./options.js";
import { readWords } from "./program-source.js";
import { EXIT, paint, printErr, printJson, printOut, printResult, usageError } from "./terminal.js";

const DEFAULT_AGENT = "agent";
const DESCRIPTION_CHARS = 80;

const definitionsOf = (fabric: Fabric, check = false) =>
  fabric.call("agents.definitions", { check }) as Promise<DefinitionInfo[]>;

function printProblems(definitions: DefinitionInfo[]): void {
  for (const { error, warnings } of definitions) {
    if (error !== undefined) printErr(`${paint("red", "error")}: ${escapeControls(error)}`);
    for (const warning of warnings) printErr(`${paint("yellow", "warning")}: ${escapeControls(warning)}`);
  }
}

function listCommand(flags: FabricFlags): Promise<void> {
  return withFabric(fabricOptions(flags), async (fabric) => {
    const definitions = await definitionsOf(fabric);
    if (flags.json) return printJson(definitions);
    const rows = definitions
      .filter(({ error }) => error === undefined)
      .map(({ name, kind, scope, model = "", description }) =>
        [name, kind, scope, model, oneLine(description, DESCRIPTION_CHARS)].map(escapeControls),
      );
    if (rows.length > 0) printOut(columns([["NAME", "KIND", "SCOPE", "MODEL", "DESCRIPTION"], ...rows]));
    else printErr("There are no agents. Put one in .pi/agents or .claude/agents, or name a recipe with --recipe.");
    printProblems(definitions);
  });
}

function checkCommand(flags: FabricFlags & { filesOnly?: boolean }): Promise<void> {
  return withFabric(fabricOptions(flags), async (fabric) => {
    const definitions = await definitionsOf(fabric, !flags.filesOnly);
    const errors = definitions.flatMap(({ error }) => error ?? []);
    process.exitCode = errors.length > 0 ? EXIT.other : EXIT.completed;
    if (flags.json) return printJson({ errors, warnings: definitions.flatMap(({ warnings }) => warnings) });
    printProblems(definitions);
    printErr(`${counted(definitions.length, "definition")}, ${errors.length} broken.`);
  });
}

/** With `--recipe`, the default is one of the recipe's agents. Undefined means a child without a definition. */
async function defaultAgent(fabric: Fabric, { recipe = [] }: FabricFlags): Promise<string | undefined> {
  const isCandidate = ({ kind, path }: DefinitionInfo): boolean =>
    kind === "agent" && (recipe.length === 0 || recipe.some((folder) => path?.startsWith(resolve(folder) + sep)));
  const candidates = (await definitionsOf(fabric)).filter(isCandidate);
  const unreadable = candidates.find(({ name, path }) => name === path);
  if (unreadable) throw usageError(`${unreadable.error}`);
  const names = candidates.map(({ name }) => name);
  if (names.includes(DEFAULT_AGENT)) return DEFAULT_AGENT;
  if (recipe.length === 0) return undefined;
  if (names.length === 1) return names[0];
  throw usageError(
    `The recipe has no agent named "${DEFAULT_AGENT}". Choose with --agent: ${listNames(names) || "it has none"}.`,
  );
}

export function printReport(report: AgentReport, { json }: FabricFlags): void {
  const { name, status, text, error, denied = [], warnings = [] } = report;
  process.exitCode = status === "completed" ? EXIT.completed : EXIT.other;
  if (json) {
    printJson(report);
    return;
  }
  if (status === "completed") printResult(text);
  else printErr(escapeControls(`${name} ended as ${status}: ${error}`));
  for (const note of [...warnings, ...denied]) printErr(paint("yellow", escapeControls(note)));
}

async function runCommand(words: string[], flags: FabricFlags & { agent?: string }): Promise<void> {
  const task = await readWords(words, "task");
  await inForeground(
    // Running this command approves the launch of the agent.
    { ...flags, allow: ["agent", ...(flags.allow ?? [])] },
    async (fabric, options) => {
      const agent = flags.agent ?? (await defaultAgent(fabric, flags));
      return fabric.call("agents.run", { agent, task }, options) as Promise<AgentReport>;
    },
    (report) => printReport(report, flags),
  );
}

export function addAgentCommands(agents: Command): void {
  withRecipes(withJson(listByDefault(agents)))
    .description("list the named agents and saved chains (the default)")
    .action(listCommand);
  withRecipes(withJson(agents.command("check")))
    .description("check every definition, and exit with 1 if any is broken or cannot be launched here")
    .option("--files-only", "do not check runners, models, tools, skills, MCP servers and trust")
    .action(checkCommand);
  withExecFlags(withJson(agents.command("run")))
    .description("give a task to an agent, and print its answer")
    .argument("<task...>", "the task, or - for stdin")
    .option("--agent <name>", `the agent (default: the one named "${DEFAULT_AGENT}", if there is one)`)
    .option("-q, --quiet", "show no progress")
    .action(runCommand);
}
