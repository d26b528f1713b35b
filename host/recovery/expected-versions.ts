import { type FileVersion, versionOfBytes } from "../../platform/fs/file-version.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import type { StoredCall } from "../journal/records.js";
import { fileReadBy } from "../journal/stored-call.js";
import type { PathChange, Snapshot } from "./path-changes.js";

/** The version that a file should have after a replayed read: the one read, plus the later changes of the chain. */
export interface ExpectedVersion {
  version: FileVersion;
}

function* versionOf(path: string, snapshot: Snapshot | undefined): Steps<FileVersion> {
  if (snapshot && !snapshot.content) return { path };
  return yield* versionOfBytes(path, snapshot?.content && (yield* snapshot.content()));
}

/** Follows the files that a chain of runs has read through its later calls. */
export class ExpectedVersions {
  readonly #latest = new Map<string, ExpectedVersion>();

  /** Call this for each call in order, with its changes. For a read, it returns a record that later calls update. */
  *add(call: StoredCall, changes: readonly PathChange[]): Steps<ExpectedVersion | undefined> {
    for (const version of call.versions?.changed ?? []) this.#update(version);
    for (const { path, before, after } of changes) {
      const expected = this.#latest.get(path)?.version;
      // An edit of a file that someone else had changed does not make that change the chain's own.
      if (expected && (expected.hash === undefined || expected.hash === (yield* versionOf(path, before)).hash))
        this.#update(yield* versionOf(path, after));
    }
    const path = fileReadBy(call.footprint);
    const read = call.versions?.read?.at(-1) ?? (path && call.stamp ? { path, stamp: call.stamp } : undefined);
    if (!read) return undefined;
    const latest = this.#latest.get(read.path);
    if (read.hash === undefined || latest?.version.hash !== read.hash) this.#latest.set(read.path, { version: read });
    return this.#latest.get(read.path);
  }

  #update(version: FileVersion): void {
    const expected = this.#latest.get(version.path);
    if (expected) expected.version = version;
  }
}
