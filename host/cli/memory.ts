import { type Command, Option } from "commander";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import { conform, messageOf } from "../../platform/schema/validate.js";
import { escapeControls } from "../../platform/terminal.js";
import { oneLine } from "../../platform/values/clip.js";
import type { MemoryCallContext } from "../../providers/memory/index.js";
import { RecallInput } from "../../providers/memory/inputs.js";
import type { Hit, Recalled } from "../../providers/memory/outputs.js";
import { timeOf } from "../../providers/memory/search/filters.js";
import { compileRegex } from "../../providers/memory/search/query.js";
import { Home } from "../config/home.js";
import { canonicalArguments } from "../gate/arguments.js";
import { Journal } from "../journal/journal.js";
import { ProviderEntry } from "../registry/provider-entry.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import { ASSETS } from "../wiring/fabric.js";
import { memoryProvider } from "../wiring/memory/provider.js";
import { type FabricFlags, wholeNumber, withJson } from "./options.js";
import { paint, printErr, printJson, printOut, usageError } from "./terminal.js";

interface MemoryFlags extends FabricFlags {
  phrase?: boolean;
  regex?: boolean;
  all?: boolean;
  limit: number;
}

const FILTERS = {
  scope: "project (the default), global or session:<id>",
  branches: "active (the default) or all",
  role: "such as user, assistant or toolResult",
  tool: "only calls and results of this tool",
  ref: "only entries that called this action",
  provider: "only entries that called this provider",
  action: "only entries that called an action of this name",
  outcome: "such as succeeded, failed or denied",
  since: "a date, a time, or an age such as 3d",
  until: "a date, a time, or an age",
};

const ABANDONED_BRANCHES = "Entries on abandoned branches match too. Pass --branches all to get them.";

export function withMemoryFlags(command: Command): Command {
  withJson(command)
    .argument("[query...]", "the words to look for; without any, the newest entries")
    .option("--all", "require every word")
    .addOption(new Option("--phrase", "require the words next to each other").conflicts("regex"))
    .option("--regex", "read the query as a regular expression")
    .option("--limit <n>", "the most hits", wholeNumber, 10);
  for (const [name, description] of Object.entries(FILTERS)) command.option(`--${name} <value>`, description);
  return command;
}

function hitText({ sessionId, entryId, timestamp, role, tool, cwd, snippet, highlights }: Hit): string {
  const edges = [0, ...highlights.flat(), snippet.length];
  const pieces = edges.slice(1).map((end, index) => {
    const piece = escapeControls(snippet.slice(edges[index], end).replace(/\s+/g, " "));
    return index % 2 === 1 ? paint(["bold", "red"], piece, process.stdout) : piece;
  });
  // The Swedish format is ISO 8601 in local time.
  const head = [new Date(timestamp).toLocaleString("sv-SE"), role, tool, sessionId, entryId, cwd].filter(Boolean);
  const label = head.map((part) => escapeControls(oneLine(`${part}`, 200))).join("  ");
  return `${paint("dim", label, process.stdout)}\n  ${pieces.join("").trim()}`;
}

function fail(error: unknown): never {
  const code = errorCode(error);
  throw code.startsWith("invalid_") ? usageError(errorMessage(error)) : new FabricError(code, errorMessage(error));
}

/** The arguments of `memory.recall`. They are checked here, so that an error names a flag and not a field. */
async function argumentsOf(query: string, flags: MemoryFlags & Record<string, unknown>): Promise<unknown> {
  if (flags.regex) compileRegex(query, "--regex");
  for (const key of ["since", "until"] as const) if (flags[key] !== undefined) timeOf(`${flags[key]}`, key, `--${key}`);
  const filters = Object.keys(FILTERS).flatMap((name) => (flags[name] === undefined ? [] : [[name, flags[name]]]));
  const { value, violations: [violation] = [] } = conform(RecallInput, Object.fromEntries(filters));
  if (violation) throw usageError(`--${violation.instancePath.slice(1)}: ${messageOf(violation)}.`);
  return {
    ...(value as object),
    query,
    queryMode: (["regex", "phrase"] as const).find((mode) => flags[mode]) ?? "literal",
    queryMatch: flags.all ? "all" : "any",
    pageSize: flags.limit,
  };
}

function present({ hits, total, coverage }: Recalled): void {
  printOut(hits.map(hitText).join("\n\n"));
  printErr(`${hits.length} of ${total} hits, in ${coverage.entries} entries of ${coverage.sessions} sessions.`);
  for (const { reason, message, count, examples } of coverage.gaps) {
    const advice = reason === "abandoned_branches" ? ABANDONED_BRANCHES : message;
    printErr(
      `${paint("yellow", "not searched")}: ${advice} (${escapeControls([count, examples.join(", ")].filter(Boolean).join(": "))})`,
    );
  }
}

/** On a terminal, each message replaces the last, and an empty one erases it. */
function showProgress(message: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[2K${paint("dim", message)}`);
  else if (message) printErr(message);
}

/** Calls the provider directly. A run would journal other projects' text where this project's programs could read it. */
export async function memoryCommand(words: string[], flags: MemoryFlags & Record<string, unknown>): Promise<void> {
  const home = new Home(flags);
  const provider = memoryProvider(ASSETS, new Journal(home, fail));
  const entry = new ProviderEntry(provider).byName.get("recall") as RegisteredAction;
  const context: MemoryCallContext = {
    runId: "",
    signal: new AbortController().signal,
    kernel: "typescript",
    progress: showProgress,
    extendDeadline() {},
    disclose: () => undefined,
    mayDisclose: () => true,
    call: (_, args) => recall(args),
  };
  const recall = async (args: unknown): Promise<Recalled> =>
    (await entry.definition.run?.(canonicalArguments(entry, [args]), context as BuiltInContext)) as Recalled;

  const found = await argumentsOf(words.join(" "), flags).then(recall).catch(fail);
  while (found.next && found.hits.length < flags.limit) {
    const { hits, next, error } = await recall({ ...found.next.args, pageSize: flags.limit - found.hits.length });
    Object.assign(found, { hits: [...found.hits, ...hits], next, error });
  }
  await provider.close?.();
  showProgress("");
  if (flags.json) printJson(found);
  if (found.error) fail(found.error);
  if (!flags.json) present(found);
}
