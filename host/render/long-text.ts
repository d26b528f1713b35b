import { appendFileSync, rmSync } from "node:fs";
import { errorMessage } from "../../guest-types/errors.js";
import { outsideGivenBy } from "../../guest-types/resources.js";
import { LIGHT_WEIGHT } from "../../platform/scheduler/large-value.js";
import { clip } from "../../platform/values/clip.js";
import type { Run } from "../model/run.js";

const HEAD_SHARE = 0.6;
const BROKEN_END = /(?<=[^\n])\n[^\n]{0,200}$|[\ud800-\udbff]$/;
const BROKEN_START = /^[^\n]{0,200}\n(?=[^\n])|^[\udc00-\udfff]/;

/** Appends to a run's saved output, or to a new file if there is no `path`. Returns the path. */
export function saveOutput({ home, id, calls }: Run, text: string, path?: string): string {
  const file = path ?? home.outputPath(id, outsideGivenBy(calls).length > 0);
  try {
    appendFileSync(file, text, { flag: path ? "a" : "ax", mode: 0o600 });
    return file;
  } catch (error) {
    try {
      // A partial file is of no use, and may be what fills the disk.
      rmSync(file);
    } catch {}
    throw error;
  }
}

/** A text that may be too long to show. Its ends are kept, and the whole goes to a file as it comes. */
export class LongText {
  length = 0;
  #head = "";
  #tail = "";
  #unsaved = "";
  #path: string | undefined;
  #failure: string | undefined;

  constructor(
    private readonly run: Run,
    private readonly maxChars: number,
  ) {}

  add(text: string): void {
    this.length += text.length;
    if (this.#head.length < this.maxChars) this.#head += text;
    this.#unsaved += text;
    if (this.length > this.maxChars && this.#unsaved.length > LIGHT_WEIGHT) this.#save();
  }

  /** The whole text, or else the part that is sure to be shown. */
  get shown(): string {
    if (this.length <= this.maxChars) return this.#head;
    return this.#ends(this.maxChars / 2).join("\n");
  }

  /** Saves the text with `ending`, and gives both ends around a notice, in at most `room` characters. */
  withoutMiddle(room: number, ending: string): string {
    this.#save(ending);
    const where = this.#failure ? `The whole could not be saved: ${this.#failure}` : `The whole is in ${this.#path}`;
    const notice = (omitted: number): string => `\n[${omitted} characters omitted. ${where} ]\n`;
    const length = this.length + ending.length;
    const kept = room - notice(length).length;
    if (kept <= 0) return clip(notice(length).trim(), Math.max(1, room));
    const [head, tail] = this.#ends(kept, ending);
    return head + notice(length - head.length - tail.length) + tail;
  }

  /** Gives the start and the end, cut at a nearby line break and never inside a surrogate pair. */
  #ends(chars: number, ending = ""): [string, string] {
    const headChars = Math.ceil(chars * HEAD_SHARE);
    const last = this.#tail + this.#unsaved + ending;
    return [
      (this.#head + ending).slice(0, headChars).replace(BROKEN_END, ""),
      last.slice(last.length - Math.floor(chars - headChars)).replace(BROKEN_START, ""),
    ];
  }

  #save(ending = ""): void {
    const { home } = this.run;
    const text = this.#unsaved;
    this.#tail = (text.length < this.maxChars ? this.#tail + text : text).slice(-this.maxChars);
    this.#unsaved = "";
    if (this.#failure) return;
    try {
      this.#path = saveOutput(this.run, text + ending, this.#path);
    } catch (error) {
      const fault = home.fault(error);
      this.#failure = fault ? `${home.path} cannot be written, as ${fault.reason}` : errorMessage(error);
    }
  }
}
