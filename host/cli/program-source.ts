import { createReadStream } from "node:fs";
import { extname } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { errorCode, errorMessage } from "../../guest-types/errors.js";
import { setOwn } from "../../guest-types/json-schema.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { formatBytes, LIMITS, MiB } from "../../guest-types/limits.js";
import { collect } from "./options.js";
import { usageError } from "./terminal.js";

export interface SourceFlags {
  eval?: string;
  payload?: string[];
  payloadFile?: string[];
}

const KERNEL_BY_EXTENSION: Record<string, Kernel> = { ".py": "python", ".ts": "typescript", ".js": "typescript" };

function onlyOnce(value: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError("It can be given only once.");
  return value;
}

export function withSource(command: Command): Command {
  return command
    .argument("[file]", "the program's file, or - for stdin")
    .option("-e, --eval <code>", "the program itself", onlyOnce)
    .option("--payload <key=text>", "a text that the program reads as π.key; may be repeated", collect)
    .option("--payload-file <key=path>", "the same, from a file or - for stdin", collect);
}

/** Reading stops at the limit, since a pipe or a device may never end. */
async function readBytes(path: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of path === "-" ? process.stdin : createReadStream(path, { highWaterMark: MiB })) {
    bytes += chunk.length;
    if (bytes > LIMITS.valueBytes) throw new Error(`it is larger than the limit of ${formatBytes(LIMITS.valueBytes)}.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function readText(path: string, adviceIfMissing = ""): Promise<string> {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(await readBytes(path));
  } catch (error) {
    const reasons: Record<string, string> = {
      ENOENT: `there is no such file. ${adviceIfMissing}`.trimEnd(),
      EISDIR: "it is a folder.",
      ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8 text. Save it as UTF-8.",
    };
    throw usageError(
      `${path === "-" ? "stdin" : path} cannot be read: ${reasons[errorCode(error)] ?? errorMessage(error)}`,
    );
  }
}

/** Joins a command's words into a text that must not be empty. A lone `-` reads it from stdin. */
export async function readWords(words: string[], noun: string): Promise<string> {
  const text = words.join(" ") === "-" ? await readText("-") : words.join(" ");
  if (text.trim() === "") throw usageError(`The ${noun} is empty.`);
  return text;
}

function pair(text: string, flag: string): [string, string] {
  const cut = text.indexOf("=");
  if (cut < 1) throw usageError(`${flag} takes a key, "=" and a value, but got "${text}".`);
  return [text.slice(0, cut), text.slice(cut + 1)];
}

/** A file's extension chooses the kernel, unless the flag does. */
export function withKernelOf<Flags extends { kernel?: Kernel }>(file: string | undefined, flags: Flags): Flags {
  return { ...flags, kernel: flags.kernel ?? KERNEL_BY_EXTENSION[extname(file ?? "").toLowerCase()] };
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
  const code = file === undefined ? flags.eval : await readText(file, "To give the program itself, use -e.");
  if (!optional && !code?.trim())
    throw usageError(
      given && given !== "-" ? `${given} is empty.` : "Give the program as a file, with -e, or on stdin.",
    );

  const texts = await Promise.all(files.map(async ([key, path]) => [key, await readText(path)] as const));
  const payloads = {};
  for (const [key, text] of [...(flags.payload ?? []).map((item) => pair(item, "--payload")), ...texts]) {
    if (Object.hasOwn(payloads, key)) throw usageError(`The payload "${key}" is given twice.`);
    setOwn(payloads, key, text);
  }
  return { code, payloads, name: file === undefined || file === "-" ? "program" : file };
}
