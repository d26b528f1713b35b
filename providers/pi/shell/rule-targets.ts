// What rules such as `pi.bash(git status*)` see of a command line, and which rules a question offers for it.

import { basename, isAbsolute } from "node:path";
import type { Workspace } from "../../../guest-types/action.js";
import { type RuleTargets, UNKNOWN_TEXT } from "../../../guest-types/built-in.js";
import { fileResource } from "../../../guest-types/resources.js";
import { absolutePath, withDriveLetter } from "../../../platform/fs/paths.js";
import { shellWord } from "../../../platform/values/shell-word.js";
import { parseCommandLine } from "./command-line.js";

const MAX_SUGGESTIONS = 6;
const MAX_SUGGESTION_CHARS = 200;
/** Any word of a wrapper may begin its command, so trying them all takes quadratic time. */
const MAX_WRAPPER_WORDS = 50;

const EVALUATORS = /^(?:eval|trap|alias)$/;
const SHELLS = /^(?:(?:ba|da|z|k|fi)?sh|su|source|\.)$/;
const INTERPRETERS = /^(?:python[\d.]*|node|deno|bun|perl|ruby|php|lua|pwsh)$/;
const WRAPPERS =
  /^(?:sudo|doas|env|command|builtin|exec|xargs|nohup|nice|ionice|setsid|stdbuf|time|timeout|watch|flock)$/;
const FOLDER_CHANGERS = /^(?:cd|pushd|popd|source|\.)$/;

// A prefix is offered only for commands that are known to do one kind of work. Any other is offered as it is,
// also one such as `cat`, which could print any secret file.
const SUBCOMMANDS =
  /^(?:git (?:status|log|add|commit|blame)|(?:npm|pnpm|yarn|bun) test|(?:cargo|go) (?:build|test|check|clippy|fmt|vet))(?= |$)/;
/** These take a space before the `*`, since longer names are other commands, such as `lsof` and `git difftool`. */
const WHOLE_WORDS =
  /^(?:ls|wc|echo|git (?:diff|show)|(?:npm|pnpm|yarn) run \w[\w:-]*|(?:npx |uv run |python3? -m )?(?:pytest|unittest|vitest|jest|tsc|eslint|prettier|ruff|mypy))(?= |$)/;

function quoted(word: string): string {
  return word === "" || /[\s']/.test(word) ? shellWord(word) : word;
}

/** A relative path gets `./`, so that `pytest*` does not match `pytest/../other`. */
function textOf([name = "", ...args]: string[]): string {
  return [/^[^./~][^/]*\//.test(name) ? `./${name}` : name, ...args].map(quoted).join(" ");
}

function assignmentText(assignment: string): string {
  return assignment.replace(/(?<==).*/s, quoted);
}

/** An unknown folder may expand to a command and its first arguments. */
function programName(path: string): string {
  return path.includes(UNKNOWN_TEXT) ? path : basename(path);
}

/** The command itself and any that it may start, each by its program's bare name. */
function commandsIn([path = "", ...args]: string[]): string[][] {
  const name = programName(path);
  const isWrapper = WRAPPERS.test(name) && !(name === "command" && /^-[vV]$/.test(args[0] ?? ""));
  const startsCommand = (index: number): boolean =>
    isWrapper || (name === "find" && /^-(?:exec|ok)/.test(args[index - 1] ?? ""));
  const starts = [...args.keys()].filter(startsCommand);
  if (starts.length > MAX_WRAPPER_WORDS) return [[name, ...args], [UNKNOWN_TEXT]];
  return [[name, ...args], ...starts.map((index) => [programName(args[index] as string), ...args.slice(index + 1)])];
}

/** Adds each command under its plain name, since macOS runs `rm` for `RM`, and Windows also for `rm.exe`. */
function withPlainNames(commands: string[][]): string[][] {
  if (process.platform !== "win32" && process.platform !== "darwin") return commands;
  return commands.flatMap(([name = "", ...args]) =>
    [...new Set([name, name.toLowerCase().replace(/\.(?:exe|com|cmd|bat)$/, "")])].map((one) => [one, ...args]),
  );
}

/** In Git Bash, a path such as /tmp lies wherever its own table of mounts says. */
function isInShellMount(path: string): boolean {
  return process.platform === "win32" && withDriveLetter(path).startsWith("/");
}

/** Without an operand, an interpreter runs whatever it is sent. */
function scriptOf(args: string[]): string {
  return args.find((arg) => !arg.startsWith("-")) ?? UNKNOWN_TEXT;
}

function runsUnknownCommands([name = "", ...args]: string[]): boolean {
  if (name.includes(UNKNOWN_TEXT) || EVALUATORS.test(name)) return true;
  return SHELLS.test(name) && (scriptOf(args).includes(UNKNOWN_TEXT) || args.some((arg) => /^-\w*[cs]/.test(arg)));
}

function suggestionFor(text: string): string | undefined {
  const [subcommand] = SUBCOMMANDS.exec(text) ?? [];
  const [words] = WHOLE_WORDS.exec(text) ?? [];
  if (subcommand ?? words) return subcommand ? `${subcommand}*` : `${words} *`;
  // A pattern cannot hold a literal `*`, and nobody could type a control character, such as the unknown part.
  const isExact = !/[*\p{Cc}]/u.test(text) && text.length <= MAX_SUGGESTION_CHARS;
  return isExact ? text : undefined;
}

function suggestionsFor(texts: string[], commands: string[][]): string[] {
  const runsInput = ([name = "", ...args]: string[]): boolean =>
    (SHELLS.test(name) || INTERPRETERS.test(name)) && scriptOf(args) === UNKNOWN_TEXT && !args.includes("--version");
  const suggestions = [...new Set(texts.map(suggestionFor))];
  const isOffered = suggestions.length <= MAX_SUGGESTIONS && !commands.some(runsInput);
  return isOffered && suggestions.every((one) => one !== undefined) ? suggestions : [];
}

export function ruleTargetsOf(
  { command, cwd = ".", env = {} }: { command: string; cwd?: string; env?: Record<string, string> },
  workspace: Workspace,
): RuleTargets {
  const line = parseCommandLine(command);
  const assignments = [...Object.entries(env).map((entry) => entry.join("=")), ...line.assignments];
  const texts = [...assignments.map(assignmentText), ...line.commands.map(textOf)];
  const commands = withPlainNames(withPlainNames(line.commands).flatMap(commandsIn));
  const changesFolder = commands.some(([name = ""]) => FOLDER_CHANGERS.test(name));
  // The path is left as it is written, since `..` after a symlink is for the system to resolve.
  const resourceOf = (path: string): string =>
    fileResource(isAbsolute(path) ? withDriveLetter(path) : `${absolutePath(cwd, workspace)}/${path}`);
  return {
    texts,
    implied: commands.flatMap((words) => [words.join(" "), ...(runsUnknownCommands(words) ? [UNKNOWN_TEXT] : [])]),
    reads: line.reads.map(resourceOf),
    writes: line.writes.map(resourceOf),
    isOpaque:
      line.isOpaque ||
      line.reads.some(isInShellMount) ||
      line.writes.some(isInShellMount) ||
      line.commands.some(([name = ""]) => name.includes(UNKNOWN_TEXT) || EVALUATORS.test(name)) ||
      (changesFolder && ![...line.reads, ...line.writes].every(isAbsolute)),
    suggestions: suggestionsFor(texts, commands),
  };
}
