import type { FileVersion } from "../../../platform/fs/file-version.js";

const MAX_FILES = 100_000;
/** Dropping many at once keeps the cost for each constant. */
const DROPPED_AT_ONCE = 10_000;
/** How many of the latest files every command is checked against. */
const RECENT_FILES = 500;

/** The version of each file that a run, or a conversation, last saw. */
export class VersionTable {
  /** When the table was created, if it has had to drop files since. Any file that changed later may be one of those. */
  incompleteSince: number | undefined;
  readonly #createdAt = Date.now();
  /** Both collections are in the order in which the files were last seen. */
  readonly #versions = new Map<string, FileVersion>();
  readonly #recent = new Set<string>();

  get(path: string): FileVersion | undefined {
    return this.#versions.get(path);
  }

  all(): Iterable<FileVersion> {
    return this.#versions.values();
  }

  set(version: FileVersion): void {
    const { path } = version;
    if (this.#versions.delete(path)) this.#recent.delete(path);
    this.#versions.set(path, version);
    this.#recent.add(path);
    if (this.#versions.size <= MAX_FILES + DROPPED_AT_ONCE) return;
    this.incompleteSince = this.#createdAt;
    for (const oldest of this.#versions.keys()) {
      if (this.#versions.size <= MAX_FILES) break;
      this.#versions.delete(oldest);
      this.#recent.delete(oldest);
    }
  }

  /** Does nothing if the file has been seen again since `earlier`. */
  replace(earlier: FileVersion, later: FileVersion): void {
    if (this.get(earlier.path) === earlier) this.set(later);
  }

  /** The latest files, and all that were seen since the last call. So the cost of a command does not grow with the table. */
  takeRecent(): FileVersion[] {
    const versions = Array.from(this.#recent, (path) => this.get(path) as FileVersion);
    for (const { path } of versions.slice(0, -RECENT_FILES)) this.#recent.delete(path);
    return versions;
  }
}

const conversations = new WeakMap<object, VersionTable>();

/** The table lives as long as the object that stands for the conversation. */
export function tableOf(conversation: object): VersionTable {
  if (!conversations.has(conversation)) conversations.set(conversation, new VersionTable());
  return conversations.get(conversation) as VersionTable;
}
