// Turns what a command prints for a terminal into the text that a terminal would be left showing.
import { stripVTControlCharacters } from "node:util";

/** The fact that a call remembers if its result has such text. The run's text for the model is then made plain. */
export const TERMINAL_TEXT = "terminal-text";

const ESCAPE = "\x1b";
const TO_FIRST_COLUMN = new RegExp(`${ESCAPE}\\[[01]?G`, "g");

/** CRLF line endings do not count. */
export function hasTerminalControls(text: string): boolean {
  return text.includes(ESCAPE) || text.includes("\b") || (text.includes("\r") && /\r[^\r\n]/.test(text));
}

function lastFrame(line: string): string {
  const frame = line.split("\r").findLast(Boolean) ?? "";
  const kept: string[] = [];
  const pieces = frame.split("\b");
  // Backspaces at the end only move the cursor.
  while (pieces.at(-1) === "") pieces.pop();
  if (pieces.length > 1)
    for (const piece of pieces) {
      kept.pop();
      for (const character of piece) kept.push(character);
    }
  return (pieces.length > 1 ? kept : pieces).join("") + (line.endsWith("\r") ? "\r" : "");
}

/** Drops colour codes, and all but the last frame of a line that was redrawn. */
export function plainText(text: string): string {
  if (!hasTerminalControls(text)) return text;
  return stripVTControlCharacters(text.replace(TO_FIRST_COLUMN, "\r")).split("\n").map(lastFrame).join("\n");
}
