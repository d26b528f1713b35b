import { lineAt } from "../../kernel/compile/edits.js";
import { escapeControls } from "../../platform/terminal.js";
import { clip } from "../../platform/values/clip.js";
import type { RunError } from "../model/outcome.js";
import { paint } from "./terminal.js";

/** An error with the lines around it and a mark under its column. */
export function codeFrame({ message, line, column = 1 }: RunError, code: string, fileName: string): string {
  const label = paint("red", "error");
  if (line === undefined) return `${label}: ${escapeControls(message)}`;
  const width = Math.max(40, (process.stderr.columns || 120) - 10);
  const from = column > width ? column - Math.floor(width / 2) : 0;
  const shown = (text: string): string => escapeControls(text.replace(/^\ufeff/, "")).replaceAll("\t", "  ");
  const gutter = (mark: string): string => paint("dim", `${mark.padStart(`${line + 1}`.length + 2)} |`);
  const row = (number: number): string[] => {
    const source = number > 0 ? lineAt(code, number) : "";
    return source.trim() === "" && number !== line
      ? []
      : [`${gutter(`${number}`)} ${clip(shown(source.slice(from)), width)}`];
  };
  const caret = `${gutter("")} ${" ".repeat(shown(lineAt(code, line).slice(from, column - 1)).length)}${paint("red", "^")}`;
  return [
    `${escapeControls(fileName)}:${line}:${column} ${label}: ${escapeControls(message)}`,
    ...row(line - 1),
    ...row(line),
    caret,
    ...row(line + 1),
  ].join("\n");
}
