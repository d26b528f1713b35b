// Lists the simple commands and the redirections of a bash command line, however deeply they are nested.
import { forEachChild, parse, type Redirect, type SyntaxNode, type Word, type WordPart } from "unbash";
import { UNKNOWN_TEXT } from "../../../guest-types/built-in.js";
import { KiB } from "../../../guest-types/limits.js";

export interface CommandLine {
  /** Each command's words, unquoted. */
  commands: string[][];
  /** Each variable that the line sets, as `NAME=value`. */
  assignments: string[];
  reads: string[];
  writes: string[];
  /** The line has syntax whose effect its words do not tell. */
  isOpaque: boolean;
}

/** Arithmetic, also in a test or a slice, runs any substitution in a variable's value. A function renames commands. */
const OPAQUE_NODES = new Set<SyntaxNode["type"]>([
  "ArithmeticCommand",
  "ArithmeticExpansion",
  "ArithmeticFor",
  "Coproc",
  "FileDescriptorVariable",
  "Function",
  "Select",
  "Slice",
  "TestCommand",
  "Transform",
  "Unknown",
]);
/** Parsing blocks the event loop. */
const MAX_PARSED_CHARS = 64 * KiB;
const STREAMS = /^\/dev\/(?:null|stdin|stdout|stderr)$/;

function textOfPart(part: WordPart): string {
  if (part.type === "DoubleQuoted") return part.parts.map(textOfPart).join("");
  const isLiteral = part.type === "Literal" || part.type === "SingleQuoted" || part.type === "AnsiCQuoted";
  return isLiteral ? part.value : UNKNOWN_TEXT;
}

function textOf({ parts, value }: Word): string {
  return parts ? parts.map(textOfPart).join("") : value;
}

function addRedirect(line: CommandLine, { operator, target }: Redirect): void {
  const path = target ? textOf(target) : UNKNOWN_TEXT;
  if (STREAMS.test(path) || (operator.endsWith("&") && /^(?:\d+-?|-)$/.test(path))) return;
  // Bash gives `/dev/tcp` and `/dev/fd` meanings of its own.
  if (path.includes(UNKNOWN_TEXT) || /^(?:~|\/dev\/)/.test(path)) line.isOpaque = true;
  if (operator.startsWith("<")) line.reads.push(path);
  if (operator.includes(">")) line.writes.push(path);
}

function add(line: CommandLine, node: SyntaxNode): void {
  if (OPAQUE_NODES.has(node.type)) line.isOpaque = true;
  switch (node.type) {
    case "Script":
      // Bash runs the lines ahead of a syntax error, and may read the rest differently.
      if (node.errors?.length) line.commands.push([UNKNOWN_TEXT]);
      break;
    case "CommandExpansion":
    case "ProcessSubstitution":
      if (!node.script) line.commands.push([UNKNOWN_TEXT]);
      break;
    case "Command": {
      const args = node.args.map((arg) => (arg.type === "Word" ? textOf(arg) : arg.name));
      if (node.name) line.commands.push([textOf(node.name), ...args]);
      break;
    }
    case "Assignment":
      if (node.index || node.value.type !== "Word") line.isOpaque = true;
      else line.assignments.push(`${node.name}${node.append ? "+=" : "="}${textOf(node.value)}`);
      break;
    case "For":
      line.assignments.push(`${node.name.value}=${UNKNOWN_TEXT}`);
      break;
    case "ParameterExpansion":
      if (node.index || node.prefix === "!") line.isOpaque = true;
      break;
    case "Default":
      if (node.operator.endsWith("=")) line.isOpaque = true;
      break;
    case "Redirect":
      addRedirect(line, node);
  }
  forEachChild(node, (child) => add(line, child));
}

export function parseCommandLine(source: string): CommandLine {
  const line: CommandLine = { commands: [], assignments: [], reads: [], writes: [], isOpaque: false };
  if (source.length > MAX_PARSED_CHARS) line.commands.push([UNKNOWN_TEXT]);
  else add(line, parse(source));
  return line;
}
