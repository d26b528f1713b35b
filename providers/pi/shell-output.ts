import { isUtf8 } from "node:buffer";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { formatBytes, MiB } from "../../guest-types/limits.js";

export const MAX_OUTPUT_BYTES = MiB;
const MAX_SAVED_BYTES = 256 * MiB;
const END_BYTES = MAX_OUTPUT_BYTES / 2;

export interface CollectedOutput {
  text: string;
  /** Bytes that are not UTF-8 were replaced. */
  isLossy: boolean;
  /** Present if the text was cut. */
  cut?: { notice: string; fullOutputPath: string | undefined };
}

/** Collects a command's output. Past the limit it keeps both ends in memory and the whole in a file. */
export class ShellOutput {
  #chunks: Buffer[] = [];
  #heldBytes = 0;
  #totalBytes = 0;
  #head: Buffer | undefined;
  #file: { path: string; fd: number } | undefined;

  constructor(private readonly outputPath: () => string) {}

  add(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#heldBytes += chunk.length;
    this.#totalBytes += chunk.length;
    if (this.#totalBytes <= MAX_OUTPUT_BYTES) return;
    const unsaved = this.#head ? chunk : Buffer.concat(this.#chunks);
    this.#save(unsaved);
    this.#head ??= unsaved.subarray(0, END_BYTES);
    while (this.#heldBytes - (this.#chunks[0] as Buffer).length >= END_BYTES)
      this.#heldBytes -= (this.#chunks.shift() as Buffer).length;
  }

  finish(): CollectedOutput {
    const held = Buffer.concat(this.#chunks);
    if (!this.#head) return { text: held.toString(), isLossy: !isUtf8(held) };
    if (this.#file) closeSync(this.#file.fd);
    const whole =
      this.#totalBytes > MAX_SAVED_BYTES ? `First ${formatBytes(MAX_SAVED_BYTES)} of output` : "Full output";
    const saved = this.#file ? `${whole}: ${this.#file.path}` : "The full output could not be saved";
    const notice = `[${formatBytes(this.#totalBytes - MAX_OUTPUT_BYTES)} of output omitted. ${saved}]`;
    const [head, tail] = [
      this.#head.toString().replace(/\ufffd$/, ""),
      held
        .subarray(-END_BYTES)
        .toString()
        .replace(/^\ufffd+/, ""),
    ];
    const text = `${head}\n\n${notice}\n\n${tail}`;
    return { text, isLossy: text.includes("\ufffd"), cut: { notice, fullOutputPath: this.#file?.path } };
  }

  #save(bytes: Buffer): void {
    try {
      if (!this.#head) {
        const path = this.outputPath();
        this.#file = { path, fd: openSync(path, "wx", 0o600) };
      }
      if (this.#file && this.#totalBytes - bytes.length < MAX_SAVED_BYTES) writeFileSync(this.#file.fd, bytes);
    } catch {
      // The notice says so. A full disk is no reason to lose the ends as well.
      if (this.#file) closeSync(this.#file.fd);
      this.#file = undefined;
    }
  }
}
