// Compares the workspace with a snapshot, and writes to the journal each difference that the journal does not explain.
import { basename, dirname, join, relative, sep } from "node:path";
import { LIMITS } from "../../../guest-types/limits.js";
import { readAttributes } from "../../../platform/fs/file-attributes.js";
import { isAtOrBelow } from "../../../platform/fs/paths.js";
import { tryLstat } from "../../../platform/fs/stats.js";
import { each, type Steps, sorted } from "../../../platform/scheduler/steps.js";
import { blobIdOf, contentOf } from "../../../platform/snapshot/content.js";
import type { SnapshotStore, TreeSnapshot } from "../../../platform/snapshot/store.js";
import { type Entry, hasStamp, Walk } from "../../../platform/snapshot/walk.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import type { History } from "../../journal/history.js";
import { batchesOf, writeObservation } from "../../journal/observations.js";
import type { ObservedPath, ObservedState, Uncovered } from "../../journal/records.js";
import { RunRows } from "../../journal/run-rows.js";
import { createdFolders, type PathChange, pathChangesOf, type Snapshot } from "../path-changes.js";

const MAX_NAMED_PATHS = 100;

/** The time from a snapshot to its comparison. */
export interface Interval {
  run: string;
  /** The command that began it, and the journal's position at that moment. */
  call: number;
  position: number;
  /** For a killed run, the time after which a change cannot be its own. */
  endedAt?: number;
}

interface Difference {
  name: string;
  before: Entry | undefined;
  after: Entry | undefined;
}

function* isAs(snapshot: Snapshot | undefined, state: ObservedState | undefined): Steps<boolean> {
  if (snapshot?.type !== state?.type || snapshot?.state?.target !== state?.target) return false;
  return !snapshot?.content || (yield* blobIdOf(yield* snapshot.content())) === state?.hash;
}

/** Whether these changes lead from what a path was to what it is. */
function* explain(changes: readonly PathChange[], { before, after }: ObservedPath): Steps<boolean> {
  const [first, last] = [changes[0], changes.at(-1)];
  if (!first || !last) return isSameState(before, after);
  // A write records no mode, and changes none.
  const firstMode = changes.find((change) => change.before?.state)?.before?.state?.mode ?? before?.mode;
  const lastMode = last.after?.state?.mode ?? before?.mode ?? after?.mode;
  if ((before && before.mode !== firstMode) || (after && after.mode !== lastMode)) return false;
  return (yield* isAs(first.before, before)) && (yield* isAs(last.after, after));
}

function isSameState(a: ObservedState | undefined, b: ObservedState | undefined): boolean {
  return a?.type === b?.type && a?.hash === b?.hash && a?.mode === b?.mode && a?.target === b?.target;
}

const bytesOf = ({ before, after }: Difference): number =>
  (before?.hash ? (before.state?.size ?? 0) : 0) + (after?.state?.size ?? 0);

export class Comparison {
  /** The changes that any run has put in the journal during the interval, by path. */
  readonly #known = new Map<string, PathChange[]>();
  readonly #uncovered: Uncovered[] = [];
  #room = 2 * LIMITS.treeBytes;

  constructor(
    private readonly history: History,
    private readonly store: SnapshotStore,
    private readonly snapshot: TreeSnapshot,
    private readonly interval: Interval,
  ) {}

  *record(): Steps {
    const { run, call, position } = this.interval;
    const rows = RunRows.of(this.history.journal, run);
    const walk = yield* new Walk(this.store.places, this.snapshot.tree, true).run();
    const changers = this.history.changersAfter(position);
    for (const { id, earlier } of changers) yield* this.#readKnown(id, earlier);
    const supersedes = changers.find(({ id }) => id === run)?.earlier;
    const differences = yield* this.#differences(walk);
    const parents = new Set(differences.map(({ name }) => dirname(name)));
    for (const batch of batchesOf(differences, bytesOf)) {
      const contents = new Map<string, Buffer>();
      const found = new Map<ObservedPath, Difference>();
      for (const difference of batch) {
        const change = yield* this.#changeOf(difference, contents);
        if (change) found.set(change, difference);
        // A new folder may come to hold what is not the run's, so an undo removes it only if it is left empty.
        if (change && !change.before && parents.has(difference.name)) change.isImplicit = true;
        yield;
      }
      const wanted = [...found.values()].flatMap(({ before }) => before ?? []);
      for (const [hash, bytes] of yield* this.store.contents(this.snapshot, wanted)) contents.set(hash, bytes);
      const paths = [...found.keys()].filter(
        ({ path, before }) => !before?.hash || contents.has(before.hash) || this.#name(path, "its content is gone"),
      );
      yield* writeObservation(rows, { call, supersedes }, paths, contents);
    }
    const uncovered = this.#uncovered.slice(0, MAX_NAMED_PATHS);
    const more = this.#uncovered.length - uncovered.length;
    if (more > 0) uncovered.push({ why: `${more} more paths` });
    if (walk.sampled.length > 0) uncovered.push({ why: `changes, if any, in the ignored ${listNames(walk.sampled)}` });
    yield rows.write(() => rows.append("snapshot", { uncovered }));
  }

  #name(path: string, why: string): undefined {
    this.#uncovered.push({ path, why });
  }

  *#readKnown(id: string, skipped: number): Steps {
    const unmade = this.history.unmade(id);
    for (const stored of (yield* this.history.announced(id)).slice(skipped)) {
      const made = unmade.has(stored.call) ? [] : pathChangesOf(this.history, id, stored);
      for (const changes of [createdFolders(id, stored), made])
        yield* each(changes, (change) =>
          this.#known.set(change.path, [...(this.#known.get(change.path) ?? []), change]),
        );
    }
  }

  /** Gives each folder before its contents, and nothing from below a path that is left out on either side. */
  *#differences({ tree: now, changed }: Walk): Steps<Difference[]> {
    const [{ tree }, { workspace }] = [this.snapshot, this.store.places];
    const names = new Set(changed);
    // A command may have made a file that a later call removed.
    yield* each(this.#known.keys(), (path) => isAtOrBelow(path, workspace) && names.add(relative(workspace, path)));
    const isLeftOut = (name: string): boolean =>
      name !== "." &&
      ([tree, now].some((side) => side.has(name) && !side.get(name)?.state) || isLeftOut(dirname(name)));
    const differences: Difference[] = [];
    yield* each(yield* sorted([...names], (a, b) => (a < b ? -1 : 1)), (name) => {
      if (name && !isLeftOut(dirname(name))) differences.push({ name, before: tree.get(name), after: now.get(name) });
    });
    return differences;
  }

  /** Gives the change to record, if any, and adds its new content to `contents`. */
  *#changeOf(difference: Difference, contents: Map<string, Buffer>): Steps<ObservedPath | undefined> {
    const { name, before, after } = difference;
    const { run, endedAt } = this.interval;
    const path = join(this.store.places.workspace, name);
    const known = this.#known.get(path) ?? [];
    const isKept = (entry: Entry | undefined): boolean => entry?.state?.type !== "file" || !!entry.hash;
    const bytes = after && isKept(before) ? yield* contentOf(path, after) : undefined;
    const hash = bytes && (yield* blobIdOf(bytes));
    const isSpecial = [before, after].some((entry) => entry && !entry.state);
    if (isSpecial || !isKept(before) || (after?.state?.type === "file" && !bytes)) {
      if (hasStamp(before, after?.stamp) || known.length > 0) return undefined;
      if (before?.folderId || after?.folderId) return this.#name(path + sep, "an ignored or unreadable folder");
      if (basename(name) === ".git") return this.#name(path, "commits, branches and Git's settings");
      return this.#name(path, isSpecial ? "a special file, or an unreadable name" : "a large or unreadable file");
    }
    const change: ObservedPath = {
      path,
      before: before?.state && { ...before.state, hash: before.hash },
      after: after?.state && { ...after.state, hash },
    };
    const others = known.filter((one) => one.run !== run);
    if (others.some(({ isByCommand }) => isByCommand)) return this.#name(path, "recorded for another run's command");
    if (yield* explain(known, change)) return undefined;
    if (others.length > 0) return this.#name(path, "another run changed it too");
    if (endedAt !== undefined && (tryLstat(path)?.ctimeMs ?? 0) > endedAt && after?.state?.type !== "directory")
      return this.#name(path, "changed after the run was killed");
    this.#room -= bytesOf(difference);
    if (this.#room < 0) return this.#name(path, "past the limit on what is kept");
    // A snapshot has no extended attributes, so a restored file keeps those that it has.
    if (change.before && after) change.before.attributes = readAttributes(path);
    if (hash && bytes) contents.set(hash, bytes);
    return change;
  }
}
