// A command does not say which files it changes. So the files that its run has seen are compared before and after it:
// one that was fresh before, and differs after, is taken to be the command's work.

import { covers, fileResource, pathOfResource } from "../../../guest-types/resources.js";
import { isQueued } from "../../../platform/fs/file-queue.js";
import { type FileVersion, isCurrent, versionOnDisk } from "../../../platform/fs/file-version.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import { StepQueue } from "../../../platform/scheduler/time-slices.js";
import type { History } from "../../journal/history.js";
import type { Call } from "../../model/call.js";
import type { VersionTable } from "./version-table.js";

/** An undoable action reports its change itself. */
function mayChangeFilesUnreported({ isEffect, action, footprint }: Call): boolean {
  if (!isEffect || action?.definition.undoable) return false;
  return footprint.unknown === true || (footprint.writes ?? []).some((resource) => pathOfResource(resource));
}

function writtenBy({ footprint }: Call, table: VersionTable): FileVersion[] {
  const named = (footprint.writes ?? []).flatMap((resource) => {
    if (resource.endsWith("*")) return [...table.all()].filter(({ path }) => covers(resource, fileResource(path)));
    return table.get(pathOfResource(resource) ?? "") ?? [];
  });
  return footprint.unknown ? [...named, ...table.takeRecent()] : named;
}

/** Follows one run's calls that may change files without reporting it. Calls that overlap share their comparisons. */
export class OwnEffects {
  readonly #running = new Set<Call>();
  /** The versions that were current when one of those calls began. */
  readonly #watched = new Set<FileVersion>();
  readonly #queue = new StepQueue();
  #journalPosition = 0;
  /** The programs of a child agent are runs of their own, yet their changes are the work of this run's call. */
  #hasChild = false;

  constructor(
    private readonly history: History,
    private readonly tables: () => VersionTable[],
  ) {}

  /** Every call passes here just before its handler. Calls behind one that must wait also wait, to keep their order. */
  starting(call: Call): Promise<void> | void {
    if (mayChangeFilesUnreported(call)) return this.#queue.add(this.#watch(call));
    return this.#queue.isEmpty ? undefined : this.#queue.add(nothing());
  }

  /** Called when a handler has waited without acting, as for a hook's dialog. Changes made meanwhile are not its own. */
  restarting(call: Call): Promise<void> | void {
    if (this.#running.size === 1 && this.#running.has(call)) return this.#queue.add(this.#dropChanged());
  }

  ended(call: Call): Promise<void> | void {
    if (this.#running.has(call)) return this.#queue.add(this.#finish(call));
  }

  /** A command that is in flight may yet change a file that the run has just written. */
  noteWritten(version: FileVersion): void {
    if (this.#running.size > 0) this.#watched.add(version);
  }

  /** If a call in flight has changed the file, the tables get its new version. `call` records that for a resume. */
  *adopt(version: FileVersion | undefined, call: Call, writtenByOthers = this.#writesOfOtherRuns()): Steps {
    if (!version || !this.#watched.has(version) || (yield* isCurrent(version))) return;
    const now = yield* versionOnDisk(version.path);
    if (writtenByOthers(version.path) || !this.#watched.delete(version)) return;
    for (const table of this.tables()) table.replace(version, now);
    this.#watched.add(now);
    call.noteVersion(now, "changed");
  }

  *#watch(call: Call): Steps {
    if (this.#running.size === 0) {
      this.#hasChild = false;
      this.#journalPosition = this.history.position();
    }
    this.#hasChild ||= call.risk === "agent";
    this.#running.add(call);
    for (const version of this.tables().flatMap((table) => writtenBy(call, table))) {
      // A queued write may be another run's. If it is this run's, `noteWritten` follows.
      if (this.#watched.has(version) || isQueued(version.path)) continue;
      if (yield* isCurrent(version)) this.#watched.add(version);
      yield;
    }
  }

  *#dropChanged(): Steps {
    for (const version of this.#watched) {
      if (!(yield* isCurrent(version))) this.#watched.delete(version);
      yield;
    }
  }

  *#finish(call: Call): Steps {
    if (this.#running.size > 1) return void this.#running.delete(call);
    const writtenByOthers = this.#writesOfOtherRuns();
    // A handler that has outlived its run may end at any time, and too much may have happened until then.
    for (const version of call.outcome === "running" ? [...this.#watched] : []) {
      yield* this.adopt(version, call, writtenByOthers);
      yield;
    }
    this.#running.clear();
    this.#watched.clear();
  }

  /** The journal knows what other runs, in any process, have written meanwhile. It is asked only if a file has changed. */
  #writesOfOtherRuns(): (path: string) => boolean {
    let written: { files: Set<string>; trees: string[] } | undefined;
    return (path) => {
      const [call] = this.#running;
      if (!call) return true;
      if (this.#hasChild) return false;
      if (!written) {
        const resources = this.history.writtenByOthers(call.run.id, this.#journalPosition);
        written = { files: new Set(resources), trees: resources.filter((resource) => resource.endsWith("*")) };
      }
      return written.files.has(fileResource(path)) || written.trees.some((tree) => covers(tree, fileResource(path)));
    };
  }
}

function* nothing(): Steps {}
