import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { Command } from "commander";
import { errorMessage } from "../../guest-types/errors.js";
import { setOwn } from "../../guest-types/json-schema.js";
import { collect } from "./options.js";
import { usageError } from "./terminal.js";

export interface SourceFlags {
  eval?: string;
  payload?: string[];
  payloadFile?: string[];
}

export function withSource(command: Command): Command {
  return command
    .argument("[file]", "the program's file, or - for stdin")
    .option("-e, --eval <code>", "the program itself")
    .option("--payload <key=text>", "a text that the program reads as π.key; may be repeated", collect)
    .option("--payload-file <key=path>", "the same, from a file or - for stdin", collect);
}

export async function readText(path: string): Promise<string> {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(
      await (path === "-" ? buffer(process.stdin) : readFile(path)),
    );
  } catch (error) {
    throw usageError(`${path === "-" ? "stdin" : path} cannot be read as UTF-8 text: ${errorMessage(error)}`);
  }
}

function pair(text: string, flag: string): [string, string] {
  const cut = text.indexOf("=");
  if (cut < 1) throw usageError(`${flag} takes a key, "=" and a value, but got "${text}".`);
  return [text.slice(0, cut), text.slice(cut + 1)];
}

/** With `optional`, no program at all is fine; otherwise a piped stdin stands for `-`. */
export async function readSource(
  given: string | undefined,
  flags: SourceFlags,
  optional = false,
): Promise<{ code?: string; payloads: Record<string, string>; name: string }> {
  if (given !== undefined && flags.eval !== undefined) throw usageError("Give either a file or -e, not both.");
  const file = given ?? (flags.eval === undefined && !optional && !process.stdin.isTTY ? "-" : undefined);
  const files = (flags.payloadFile ?? []).map((text) => pair(text, "--payload-file"));
  if ([file, ...files.map(([, path]) => path)].filter((path) => path === "-").length > 1)
    throw usageError("Only one input can come from stdin.");
  const code = file === undefined ? flags.eval : await readText(file);
  if (!optional && given === undefined && flags.eval === undefined && !code)
    throw usageError("Give the program as a file, with -e, or on stdin.");

  const texts = await Promise.all(files.map(async ([key, path]) => [key, await readText(path)] as const));
  const payloads = {};
  for (const [key, text] of [...(flags.payload ?? []).map((item) => pair(item, "--payload")), ...texts]) {
    if (Object.hasOwn(payloads, key)) throw usageError(`The payload "${key}" is given twice.`);
    setOwn(payloads, key, text);
  }
  return { code, payloads, name: file === undefined || file === "-" ? "program" : file };
}
