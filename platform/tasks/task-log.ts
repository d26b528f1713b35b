import { closeSync, openSync, readSync, writeFileSync } from "node:fs";
import { KiB, MiB } from "../../guest-types/limits.js";
import { lastText } from "../process/utf8-edges.js";
import { tryOr } from "../try-or.js";

const FILE_BYTES = 8 * MiB;
const KEPT_WHILE_RUNNING_BYTES = MiB;
const KEPT_AFTERWARDS_BYTES = 32 * KiB;

/** A task's output: its start in a file, and its end in memory. */
export class TaskLog {
  #buffer = Buffer.alloc(0);
  #bufferedBytes = 0;
  #descriptor: number | undefined;

  /** With `totalBytes`, it is the log of an ended task, of which only the file is left. */
  constructor(
    readonly path: string,
    public totalBytes = 0,
  ) {}

  /** Whether the task is running, and its file has all of its output. */
  get isFileWhole(): boolean {
    return this.#descriptor !== undefined && this.totalBytes <= FILE_BYTES;
  }

  open(): void {
    this.#descriptor = openSync(this.path, "wx", 0o600);
  }

  add(chunk: Buffer): void {
    if (this.#bufferedBytes + chunk.length > this.#buffer.length) this.#keep(KEPT_WHILE_RUNNING_BYTES, chunk.length);
    this.#bufferedBytes += chunk.copy(this.#buffer, this.#bufferedBytes);
    const room = FILE_BYTES - this.totalBytes;
    this.totalBytes += chunk.length;
    try {
      if (this.#descriptor !== undefined && room > 0) writeFileSync(this.#descriptor, chunk.subarray(0, room));
    } catch {
      // The task goes on when the disk is full, and `read` reports what is missing.
      this.#closeFile();
    }
  }

  close(): void {
    this.#closeFile();
    this.#keep(KEPT_AFTERWARDS_BYTES, 0);
  }

  /** At most `max` bytes, from `offset` or else from the first byte after it that is still kept. */
  read(offset: number, max: number): { start: number; bytes: Buffer } {
    const firstBuffered = this.totalBytes - this.#bufferedBytes;
    const saved = offset < firstBuffered ? tryOr(() => this.#readFile(offset, max), undefined) : undefined;
    if (saved?.length) return { start: offset, bytes: saved };
    const start = Math.min(Math.max(offset, firstBuffered), this.totalBytes);
    const from = start - firstBuffered;
    return { start, bytes: this.#buffer.subarray(from, Math.min(from + max, this.#bufferedBytes)) };
  }

  tail(count: number): string {
    const kept = this.#bufferedBytes > 0 ? Math.min(count, this.#bufferedBytes) : count;
    return lastText(this.read(Math.max(0, this.totalBytes - kept), kept).bytes, kept);
  }

  /** Moves the last bytes to a new buffer. If more are coming it has room to spare, so that copies are rare. */
  #keep(bytes: number, coming: number): void {
    const kept = this.#buffer.subarray(Math.max(0, this.#bufferedBytes - bytes), this.#bufferedBytes);
    this.#buffer = Buffer.allocUnsafeSlow(coming > 0 ? 2 * kept.length + coming : kept.length);
    this.#bufferedBytes = kept.copy(this.#buffer);
  }

  #readFile(offset: number, max: number): Buffer {
    const descriptor = openSync(this.path, "r");
    try {
      const bytes = Buffer.allocUnsafe(max);
      return bytes.subarray(0, readSync(descriptor, bytes, 0, max, offset));
    } finally {
      closeSync(descriptor);
    }
  }

  #closeFile(): void {
    const descriptor = this.#descriptor;
    this.#descriptor = undefined;
    if (descriptor !== undefined) tryOr(() => closeSync(descriptor), undefined);
  }
}
