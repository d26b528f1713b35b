import type { Command } from "commander";
import { columns, escapeControls } from "../../platform/terminal.js";
import { counted } from "../../platform/values/nearest-name.js";
import { Home } from "../config/home.js";
import { readSavedRules, removeRules, rulesOfProject } from "../config/saved-rules.js";
import { type FabricFlags, listByDefault, withJson, withWorkspace } from "./options.js";
import { printErr, printJson, printOut, usageError } from "./terminal.js";

function listCommand({ cwd, json, everywhere }: FabricFlags & { everywhere?: boolean }): void {
  const rules = (everywhere ? readSavedRules : rulesOfProject)(new Home({ cwd }));
  const rows = rules.map(({ pattern, mode, project }) => [pattern, mode, project].map(escapeControls));
  if (json) printJson(rules);
  else if (rows.length > 0) printOut(columns([["RULE", "MODE", "PROJECT"], ...rows]));
  else printErr(`No rules are saved${everywhere ? "" : " for this project"}.`);
}

async function removeCommand(patterns: string[], { cwd, all }: FabricFlags & { all?: boolean }): Promise<void> {
  if (patterns.length > 0 === Boolean(all)) throw usageError("Name the rules to remove, or give --all.");
  const home = new Home({ cwd });
  const rules = rulesOfProject(home);
  const unknown = patterns.find((pattern) => !rules.some((rule) => rule.pattern === pattern));
  if (unknown !== undefined)
    throw usageError(`This project has no saved rule "${unknown}". \`fabric-exec approvals\` lists them.`);
  const removed = rules.filter(({ pattern }) => all || patterns.includes(pattern));
  if (removed.length > 0) await removeRules(home, removed).finally(() => home.close());
  printOut(`Removed ${counted(removed.length, "rule")}.`);
}

export function addApprovalCommands(group: Command): void {
  withJson(listByDefault(group).description("list the rules that are saved for this project"))
    .option("--everywhere", "list those of every project")
    .action(listCommand);
  withWorkspace(group.command("remove [rules...]").description("remove saved rules of this project"))
    .option("--all", "remove all of them")
    .action(removeCommand);
}
