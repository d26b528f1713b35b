// How a file action tells the host what it reads and changes, so that no write replaces a change that its caller has not seen.
import type { TreeChange } from "./tree-change.js";

/** What a read gave of its file. */
export interface FileRead {
  /** The bytes as they are on the disk. If they are the whole file, it need not be read again to hash it. */
  bytes?: Uint8Array;
  /** The lines that were read, if only a range was. `last` is infinite if the range reaches the end of the file. */
  lines?: { first: number; last: number };
}

export interface ContentChange {
  path: string;
  before: Uint8Array | undefined;
  after: Uint8Array;
  /** `after` was worked out from `before`, so it keeps what others have changed and is never refused. */
  isEdit?: boolean;
}

/** Paths are real. A rejection has the code `stale_read`. */
export interface SeenFiles {
  /** The caller learns that nothing is at this path. */
  noteAbsent(path: string): void;
  /** Call it before reading a file, and what it returns once the read has succeeded. */
  beginRead(path: string): (read: FileRead) => Promise<void> | void;
  /** Rejects if someone else has changed the file since the caller read it. */
  requireFresh(path: string): Promise<void>;
  /** Rejects if the change would replace someone else's. Call what it gives as soon as the change is made. */
  beginWrite(change: ContentChange): Promise<() => void>;
  /** Does what `beginWrite` does, for a move, copy or removal. */
  beginTreeChange(change: TreeChange): Promise<() => Promise<void>>;
}
