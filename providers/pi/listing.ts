import { Type } from "@sinclair/typebox";
import type { CallContext } from "../../guest-types/action.js";
import { LIMITS } from "../../guest-types/limits.js";
import { valueTooLarge } from "../../guest-types/plain-value.js";
import { STEP_ITEMS } from "../../guest-types/steps.js";
import { BYTE_LIMIT_NAME, MAX_BYTES, remember } from "./caps.js";

export const Lines = Type.String({ "x-lines": true });

/** A line feed in a name would make two lines of it, and the second could name another file. */
export function onOneLine(path: string): string {
  return path.includes("\n") ? path.replaceAll("\n", "\\n") : path;
}

/** The lines of a search's result. Unless `full`, it keeps only those that can fit under the byte cap. */
export class Listing {
  #text = "";
  #lines: string[] = [];
  #chars = -1;

  constructor(private readonly full: boolean | undefined) {}

  add(line: string): void {
    if (!this.full && this.#chars > MAX_BYTES) return;
    this.#chars += line.length + 1;
    if (this.#chars > LIMITS.valueBytes) throw valueTooLarge();
    // A few long strings are far less work for the collector than a million short ones.
    if (this.#lines.length === STEP_ITEMS) this.#text += `${this.#lines.splice(0).join("\n")}\n`;
    this.#lines.push(line);
  }

  /** `subject` names the call, as in `pi.grep for "TODO"`. One notice gives all the ways in which the result was cut. */
  finish(subject: string, cuts: { byLimit: string | false; inLines?: string | false }, context: CallContext): string {
    const text = this.#text + this.#lines.join("\n");
    const bytes = Buffer.from(this.full ? "" : text.slice(0, MAX_BYTES + 1));
    const fits = bytes.length <= MAX_BYTES;
    const reasons = [cuts.byLimit, !fits && `${BYTE_LIMIT_NAME} reached`, cuts.inLines].filter(Boolean);
    if (this.full || reasons.length === 0) return text;
    const notice = `[${reasons.join(". ")}]`;
    remember(context, {
      notice,
      warning: `${subject} was cut short and ended in a notice. Pass \`full: true\` to get it all.`,
    });
    return `${fits ? text : bytes.toString("utf8", 0, Math.max(0, bytes.lastIndexOf("\n", MAX_BYTES)))}\n\n${notice}`;
  }
}
