// Takes a snapshot before a run's commands, and compares it afterwards: in the same process, or in another after a kill.
import { mkdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { errorMessage } from "../../../guest-types/errors.js";
import { pendingUnder } from "../../../platform/fs/file-queue.js";
import { repositoryOf } from "../../../platform/fs/git-folders.js";
import { isAtOrBelow } from "../../../platform/fs/paths.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import { inSlices } from "../../../platform/scheduler/time-slices.js";
import { type SnapshotId, SnapshotStore, type TreeSnapshot } from "../../../platform/snapshot/store.js";
import { tryOr } from "../../../platform/try-or.js";
import type { History } from "../../journal/history.js";
import { RunRows } from "../../journal/run-rows.js";
import { markerPath, markers, snapshotFolder } from "../../journal/snapshot-files.js";
import type { Call } from "../../model/call.js";
import { Comparison, type Interval } from "./compare.js";

/** How often a marker is touched. Its time then tells when a run was killed. */
const TOUCH_MS = 1000;
const LOCK_TIMEOUT_MS = 10_000;

type Marker = Interval & SnapshotId;

const stores = new WeakMap<History, SnapshotStore>();

function storeOf(history: History): SnapshotStore {
  const { home } = history.journal;
  const places = { workspace: home.workspace, home: home.path };
  const store = stores.get(history) ?? new SnapshotStore(snapshotFolder(home), places);
  stores.set(history, store);
  return store;
}

function whileLocked<Result>({ journal: { home } }: History, work: () => Promise<Result>): Promise<Result> {
  mkdirSync(snapshotFolder(home), { recursive: true, mode: 0o700 });
  return home.locks.whileLocked([snapshotFolder(home)], AbortSignal.timeout(LOCK_TIMEOUT_MS), work);
}

function readMarker(file: string): Marker | undefined {
  return tryOr(() => JSON.parse(readFileSync(file, "utf8")), undefined);
}

/** A snapshot that fails never fails a command. The run's record says that its commands are not covered. */
async function recordFailure({ journal }: History, run: string, error: unknown): Promise<undefined> {
  const rows = RunRows.of(journal, run);
  const uncovered = [{ why: `what commands changed: ${errorMessage(error)}` }];
  try {
    await rows.write(() => rows.append("snapshot", { uncovered, hasFailed: true }));
  } catch (trouble) {
    journal.onTrouble(trouble);
  }
}

function* takeMarked(history: History, call: Call): Steps<[TreeSnapshot, Interval]> {
  const { home } = history.journal;
  const store = storeOf(history);
  const interval = { run: call.run.id, call: call.index, position: history.position() };
  const snapshot = yield* store.take();
  const marker: Marker = { ...interval, generation: snapshot.generation, length: snapshot.length };
  writeFileSync(markerPath(home, call.run.id), JSON.stringify(marker), { mode: 0o600 });
  store.removeUnused(markers(home, "all").flatMap((file) => readMarker(file)?.generation ?? []));
  return [snapshot, interval];
}

/** Takes a snapshot before this command, and gives the function that compares it. Neither rejects. */
export async function takeSnapshot(history: History, call: Call): Promise<(() => Promise<void>) | undefined> {
  const { home } = history.journal;
  const { id, workspace } = call.run;
  try {
    if (!repositoryOf(home.workspace)) throw new Error("the workspace is not in a Git repository");
    const isInHome = isAtOrBelow(workspace.cwd, home.path) && !isAtOrBelow(home.workspace, home.path);
    if (isInHome || !isAtOrBelow(workspace.cwd, home.workspace)) throw new Error("they ran outside the workspace");
    await pendingUnder(home.workspace);
    const [snapshot, interval] = await whileLocked(history, () => inSlices(takeMarked(history, call), call.signal));
    const marker = markerPath(home, id);
    const touch = (): void => tryOr(() => utimesSync(marker, new Date(), new Date()), undefined);
    const timer = setInterval(touch, TOUCH_MS).unref();
    return async () => {
      try {
        await pendingUnder(home.workspace);
        await inSlices(new Comparison(history, storeOf(history), snapshot, interval).record());
      } catch (error) {
        await recordFailure(history, id, error);
      }
      clearInterval(timer);
      tryOr(() => rmSync(marker), undefined);
    };
  } catch (error) {
    return call.aborted ? undefined : recordFailure(history, id, error);
  }
}

/** Records what the commands of this workspace's killed runs changed. */
export function compareKilled(history: History): Promise<void> {
  const store = storeOf(history);
  return whileLocked(history, async () => {
    for (const file of markers(history.journal.home, "killed")) {
      const marker = readMarker(file);
      try {
        if (marker && history.find(marker.run)) {
          const interval = { ...marker, endedAt: statSync(file).mtimeMs + 2 * TOUCH_MS };
          await inSlices(new Comparison(history, store, await inSlices(store.load(marker)), interval).record());
        }
      } catch (error) {
        await recordFailure(history, (marker as Marker).run, error);
      }
      rmSync(file);
    }
  });
}
