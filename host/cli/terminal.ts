import { styleText } from "node:util";
import { FabricError } from "../../guest-types/errors.js";
import { escapeControls } from "../../platform/terminal.js";

type Style = Parameters<typeof styleText>[0];

export const EXIT = { completed: 0, other: 1, usage: 2 } as const;

export function usageError(message: string): FabricError {
  return new FabricError("usage", message);
}

export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stderr): string {
  return stream.isTTY && stream.hasColors() ? styleText(style, text, { validateStream: false }) : text;
}

export function paintDiff(diff: string, stream?: NodeJS.WriteStream): string {
  const styles: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan" };
  return escapeControls(diff).replace(/^[-+@].*/gm, (line) => paint(styles[line[0] as string] as Style, line, stream));
}

function withLineEnd(text: string): string {
  return text === "" || text.endsWith("\n") ? text : `${text}\n`;
}

/** Writes to stderr. The caller must have escaped users' text. */
export function printErr(text: string): void {
  process.stderr.write(withLineEnd(text));
}

export function notify(message: string): void {
  printErr(`${paint("yellow", "notice")}: ${escapeControls(message)}`);
}

/** Writes to stdout, as it is. */
export function printOut(text: string): void {
  process.stdout.write(withLineEnd(text));
}

/** Writes a result to stdout: unchanged to a pipe, and with control characters escaped to a terminal. */
export function printResult(text: string): void {
  printOut(process.stdout.isTTY ? escapeControls(text.replaceAll("\r\n", "\n")) : text);
}

export function printJson(value: unknown): void {
  printResult(JSON.stringify(value, null, process.stdout.isTTY ? 2 : 0));
}
