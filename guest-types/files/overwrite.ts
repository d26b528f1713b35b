/** A write in place, with all that is needed to recognize a half-written file and to roll it back. */
export interface Overwrite {
  path: string;
  ino: number;
  before: Uint8Array;
  after: Uint8Array;
}

export interface Backup {
  /** The file is wholly old or wholly new. */
  discard(): void;
  /** The file is neither, and a later run must repair it. */
  abandon(): void;
}

/** Resolves once the backup is on the disk. */
export type BackUp = (overwrite: Overwrite) => Promise<Backup>;
