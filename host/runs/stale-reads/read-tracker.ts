// Keeps what a run and its conversation have seen of each file, and refuses a write that would replace anything else.

import type { Stats } from "node:fs";
import { join } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import type { ContentChange, FileRead, SeenFiles } from "../../../guest-types/files/seen-files.js";
import type { TreeChange } from "../../../guest-types/files/tree-change.js";
import {
  ABSENT,
  type FileVersion,
  isCurrent,
  isSameContent,
  reliableStamp,
  versionOfBytes,
  versionOnDisk,
} from "../../../platform/fs/file-version.js";
import { tryLstat } from "../../../platform/fs/stats.js";
import { destroyedFiles, filesOf } from "../../../platform/fs/tree/destroyed-files.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import { inSlices, startInSlices } from "../../../platform/scheduler/time-slices.js";
import type { History } from "../../journal/history.js";
import type { Call } from "../../model/call.js";
import type { ReadLog } from "../../model/ports.js";
import type { Run } from "../../model/run.js";
import { OwnEffects } from "./own-effects.js";
import { VersionTable } from "./version-table.js";

/** For a stale version: the content that is being read again in ranges, and the last line up to which it has been. */
const rereads = new WeakMap<FileVersion, { version: FileVersion; last: number }>();
/** The versions that a resumed run got from the journal. */
const replayed = new WeakSet<FileVersion>();
/** The versions of files that a conversation has written and never read. */
const unread = new WeakSet<FileVersion>();

function staleRead(path: string, since: string, hint = "Read all of it again with pi.read, then retry."): FabricError {
  const message = `Someone else changed ${path} since ${since}, and this call would lose that change. Nothing was changed.`;
  return new FabricError("stale_read", message, { hint });
}

function staleVersion(version: FileVersion): FabricError {
  const { path, hash } = version;
  if (!replayed.has(version)) {
    if (hash === ABSENT) return staleRead(path, "it was found missing");
    return staleRead(path, unread.has(version) ? "it was written" : "it was read");
  }
  const hint = "To read it again, add a second read before this call, which will run live, and resume again.";
  return staleRead(path, "the read of it that was replayed", hint);
}

/** To write a file again that was only ever written, and has been deleted, loses nothing. */
function isIntact(version: FileVersion, now: FileVersion): boolean {
  return isSameContent(version, now) || (unread.has(version) && now.hash === ABSENT);
}

export class ReadTracker implements ReadLog {
  readonly effects: OwnEffects;
  readonly #own = new VersionTable();
  /** What approvers were shown, with the run's own changes since. It holds only for calls that were asked about. */
  #shown: Map<string, FileVersion> | undefined;

  constructor(
    private readonly run: Run,
    history: History,
    /** The table that the runs of a conversation share. A run's own table comes first, since runs may overlap. */
    private readonly conversation: VersionTable | undefined,
  ) {
    this.effects = new OwnEffects(history, () => this.#updatedTables);
  }

  seenBy(call: Call): SeenFiles {
    return {
      noteAbsent: (path) => this.#noteRead({ path, hash: ABSENT }, call),
      beginRead: (path) => {
        const stats = tryLstat(path);
        const stamp = stats && reliableStamp(stats);
        if (!stats) this.#noteRead({ path, hash: ABSENT }, call);
        return (read) => stats && startInSlices(this.#endRead(path, stats, stamp, read, call));
      },
      requireFresh: (path) => inSlices(this.#requireFresh(path, call)),
      beginWrite: async (change) => startInSlices(this.#beginWrite(change, call)),
      beginTreeChange: (change) => inSlices(this.#beginTreeChange(change, call)),
    };
  }

  /** The conversation may have read the file again since, and then keeps that. */
  replay(recorded: FileVersion): void {
    const version = { ...recorded };
    replayed.add(version);
    this.#own.set(version);
    for (const table of this.#updatedTables) if (!table.get(version.path)) table.set({ ...recorded });
  }

  noteShown(paths: readonly string[]): Promise<void> {
    return inSlices(this.#noteShown(paths));
  }

  /** The tables that the run's reads and commands count for. The model sees neither while the run is in the background. */
  get #updatedTables(): VersionTable[] {
    return this.run.input.background ? [this.#own] : this.#tables;
  }

  get #tables(): VersionTable[] {
    return this.conversation ? [this.#own, this.conversation] : [this.#own];
  }

  #lastSeen(path: string): FileVersion | undefined {
    return this.#own.get(path) ?? this.conversation?.get(path);
  }

  #noteRead(version: FileVersion, call: Call): void {
    for (const table of this.#updatedTables) table.set(version);
    call.noteVersion(version, "read");
  }

  *#noteShown(paths: readonly string[]): Steps {
    this.#shown ??= new Map();
    for (const path of paths) yield this.#shown.set(path, yield* versionOnDisk(path));
  }

  *#endRead(path: string, stats: Stats, stamp: string | undefined, { bytes, lines }: FileRead, call: Call): Steps {
    const isRange = lines !== undefined && (lines.first > 1 || Number.isFinite(lines.last));
    if (isRange) yield* this.effects.adopt(this.#lastSeen(path), call);
    const earlier = this.#lastSeen(path);
    const known = [earlier, earlier && rereads.get(earlier)?.version].find((one) => stamp && one?.stamp === stamp);
    const version =
      bytes?.length === stats.size
        ? yield* versionOfBytes(path, bytes, stamp)
        : ((known && { ...known }) ?? (yield* versionOnDisk(path, stats)));
    if (!isRange || !earlier || isSameContent(earlier, version)) return this.#noteRead(version, call);
    // Someone else's change may lie outside the range. So ranges count only once they cover the file from start to end.
    const reread = rereads.get(earlier);
    const covered = reread && isSameContent(reread.version, version) ? reread.last : 0;
    const last = lines.first <= covered + 1 ? Math.max(covered, lines.last) : covered;
    rereads.set(earlier, { version, last });
    if (Number.isFinite(last)) call.noteVersion(earlier, "read");
    else this.#noteRead(version, call);
  }

  /** `now` is the file's present version, if its content is at hand. */
  *#requireFresh(path: string, call: Call, now?: FileVersion): Steps {
    const holds = function* (version: FileVersion): Steps<boolean> {
      return now ? isIntact(version, now) : (yield* isCurrent(version)) || (unread.has(version) && !tryLstat(path));
    };
    yield* this.effects.adopt(this.#lastSeen(path), call);
    const seen = this.#lastSeen(path);
    if (seen && !(yield* holds(seen))) throw staleVersion(seen);
    const since = seen ? undefined : (this.conversation?.incompleteSince ?? this.#own.incompleteSince);
    if (since !== undefined && (tryLstat(path)?.ctimeMs ?? 0) >= since)
      throw staleRead(path, "it may have been read (too many files were read to remember all)");
    if (!call.approval || !call.action?.definition.preview || !this.#shown) return;
    if (!(yield* holds(this.#shown.get(path) ?? { path, hash: ABSENT })))
      throw staleRead(path, "the diff was shown for approval");
  }

  *#beginWrite({ path, before, after, isEdit }: ContentChange, call: Call): Steps<() => void> {
    const isTracked = this.conversation || this.#shown || this.#own.get(path) || this.#own.incompleteSince;
    if (!isTracked) return () => {};
    const old = yield* versionOfBytes(path, before);
    const next = yield* versionOfBytes(path, after);
    const confirmsContent = !isEdit && old.hash === next.hash;
    if (isEdit || confirmsContent) yield* this.effects.adopt(this.#lastSeen(path), call);
    else yield* this.#requireFresh(path, call, old);
    // A version that an edit finds stale stays, so that a later write is still refused.
    const updated = this.#tables.filter((table) => {
      const seen = table.get(path);
      return seen ? confirmsContent || isIntact(seen, old) : table === this.conversation && !isEdit;
    });
    const seen = this.#lastSeen(path);
    if (!seen || unread.has(seen)) unread.add(next);
    return () => this.#noteWritten(next, updated);
  }

  #noteWritten(version: FileVersion, tables: readonly VersionTable[]): void {
    for (const table of tables) table.set(version);
    this.#shown?.set(version.path, version);
    this.effects.noteWritten(version);
  }

  *#beginTreeChange(change: TreeChange, call: Call): Steps<() => Promise<void>> {
    const { kind, path, source } = change;
    for (const lost of destroyedFiles(change)) {
      yield* this.#requireFresh(lost, call);
      yield;
    }
    // A move loses nothing. What was seen of a file goes with it, stale or not.
    const stale = new Set<FileVersion>();
    for (const moved of kind === "move" ? filesOf(path, source) : []) {
      yield* this.effects.adopt(this.#lastSeen(moved), call);
      yield;
      for (const seen of this.#tables.flatMap((table) => table.get(moved) ?? []))
        if (!(yield* isCurrent(seen))) stale.add(seen);
    }
    return () => inSlices(this.#endTreeChange(change, stale));
  }

  *#endTreeChange({ kind, path, to, source }: TreeChange, stale: ReadonlySet<FileVersion>): Steps {
    for (const { name } of source) {
      const from = join(path, name);
      if (to !== undefined) yield* this.#noteReplaced(join(to, name), kind === "move" ? from : undefined, stale);
      if (kind !== "copy") yield* this.#noteReplaced(from, undefined, stale);
      yield;
    }
  }

  /** Notes what the run has just put at `path`, or that it has left nothing there. */
  *#noteReplaced(path: string, movedFrom: string | undefined, stale: ReadonlySet<FileVersion>): Steps {
    const fresh: VersionTable[] = [];
    for (const table of this.#tables) {
      const moved = movedFrom === undefined ? undefined : table.get(movedFrom);
      if (moved && stale.has(moved)) table.set({ ...moved, path });
      else if (moved || table.get(path)) fresh.push(table);
    }
    if (fresh.length > 0 || this.#shown) this.#noteWritten(yield* versionOnDisk(path), fresh);
  }
}
