import { relative, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { FabricError } from "../../guest-types/errors.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { outsideGivenBy } from "../../guest-types/resources.js";
import {
  LISTED_FILES,
  type Reader,
  type RunControl,
  type RunReport,
  type RunSummary,
  type UndoReport,
} from "../../guest-types/run-control.js";
import { POLL_MS } from "../../platform/async.js";
import { isAtOrBelow } from "../../platform/fs/paths.js";
import type { Inbox } from "../../platform/inbox.js";
import type { OutputFilter } from "../../platform/process/shell.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import { inSlices, startInSlices, yieldIfBusy, yieldInOrder } from "../../platform/scheduler/time-slices.js";
import { liveOutputOf } from "../gate/live-output.js";
import { writerOf } from "../journal/backlog.js";
import type { History } from "../journal/history.js";
import { changedPaths, type StoredCall, type StoredChange, type StoredRun } from "../journal/records.js";
import { prunedText } from "../journal/tombstones.js";
import type { CallRecord, Conflict } from "../model/outcome.js";
import type { Run } from "../model/run.js";
import { type BeyondUndo, beyondUndo, uncoveredSince } from "../recovery/beyond-undo.js";
import { recoverSnapshots } from "../recovery/commands/snapshots.js";
import type { Disclosures } from "./disclosures.js";

const STOP_TIMEOUT_MS = 10_000;

export interface RunDetails extends RunReport, BeyondUndo {
  code?: string;
  /** The language of `code`. */
  kernel?: Kernel;
  calls: (CallRecord & { args?: string; output?: string })[];
  conflicts: Conflict[];
  /** The diff of all the files that the run changed. */
  diff: string;
}

/** A program gets paths from its own folder, where they are inside it. The library gets absolute ones. */
export function displayPath(cwd: string | undefined, path: string): string {
  if (cwd === undefined || !isAtOrBelow(path, cwd)) return path;
  // A leading ~ would name the home folder.
  return relative(cwd, path).replace(/^(?=~)/, `.${sep}`) || ".";
}

export function summaryOf(run: StoredRun): Omit<RunSummary, "changedFiles"> {
  const { id, status, started, ended, brief, resumes, undone } = run;
  const optional = { ...(ended !== null && { durationMs: ended - started }), ...(resumes !== null && { resumes }) };
  return {
    id,
    status,
    startedAt: new Date(started).toISOString(),
    brief: JSON.parse(brief),
    undone: undone > 0,
    ...optional,
  };
}

/** Drops the fields that only the journal needs. */
export function recordOf({
  digest,
  footprint,
  started,
  undoable,
  result,
  facts,
  images,
  stamp,
  versions,
  partial,
  unmade,
  apart,
  discloses,
  isBackground,
  ...record
}: StoredCall): RunDetails["calls"][number] {
  return record;
}

/** The runs in the journal, whichever process they belong to. */
export class Runs implements RunControl {
  /** `active` holds this Fabric's runs, each with the promise that it has ended and is written. */
  constructor(
    private readonly history: History,
    private readonly active: Map<string, { run: Run; finished: Promise<unknown> }>,
    private readonly inbox: Inbox,
    private readonly disclosures: Disclosures,
    private readonly filterOutput: OutputFilter,
  ) {}

  /** The calling run is left out of the list. */
  async list(limit = 20, { runId, cwd }: Reader = {}): Promise<RunSummary[]> {
    const { history } = this;
    await this.#refresh();
    await yieldInOrder();
    const runs = await startInSlices(history.latest(runId === undefined ? limit : limit + 1));
    const summaries: RunSummary[] = [];
    for (const run of runs.filter(({ id }) => id !== runId).slice(0, limit)) {
      const files = history.firstChangedFiles(run.id, LISTED_FILES + 1);
      const changedFiles = files.slice(0, LISTED_FILES).map((path) => displayPath(cwd, path));
      summaries.push({ ...summaryOf(run), changedFiles, ...(files.length > LISTED_FILES && { changedMore: true }) });
      const pause = yieldIfBusy();
      if (pause) await pause;
    }
    return summaries;
  }

  /** A result that is read this way is not delivered again as an event. */
  get(id: string, reader?: Reader): Promise<RunReport> {
    return this.wait(id, { ...reader, timeoutMs: 0 });
  }

  /** Gives the details for a person. It does not consume a pending background result. */
  async show(id: string): Promise<RunDetails> {
    const { history } = this;
    const [{ runDiff }] = await Promise.all([import("../recovery/run-diff.js"), this.#refresh()]);
    const [report, stored, changes] = await startInSlices(this.#report(id));
    const diff = await inSlices(runDiff(history, id, changes));
    const calls: RunDetails["calls"] = [];
    await startInSlices(each(stored, (call) => calls.push(recordOf(call))));
    if (report.status === "running") await this.#addLiveOutput(id, stored, calls);
    const conflicts = history.entry(id, "end")?.conflicts ?? [];
    const beyond = await inSlices(beyondUndo(history, [history.require(id)]));
    const { code, kernel = code === undefined ? undefined : "typescript" } = history.entry(id, "start") ?? {};
    return { ...report, ...beyond, code, kernel, calls, conflicts, diff };
  }

  async wait(id: string, options: Reader & { timeoutMs?: number } = {}): Promise<RunReport> {
    const { cwd, signal, agent, attach, amend, widen, disclose, mayDisclose } = options;
    const { timeoutMs = Number.POSITIVE_INFINITY } = options;
    return this.inbox.whileAwaited(id, async () => {
      const until = Date.now() + timeoutMs;
      let wake = (): void => {};
      const own = this.active.get(id);
      void own?.finished.then(() => wake());
      // A refresh visits every run of this process, which is too slow for each of a thousand waits.
      await this.history.journal.ready();
      const endsHere = own?.run.parent && (own.run.ending || timeoutMs === Number.POSITIVE_INFINITY);
      if (!endsHere && !this.history.find(id)?.ended) await this.#refresh();
      while (this.history.require(id).status === "running" && Date.now() < until) {
        const unwritten = writerOf(id)?.failure;
        if (unwritten) throw unwritten;
        const pause = sleep(Math.min(POLL_MS, until - Date.now()), undefined, { signal });
        await Promise.race([pause, new Promise<void>((resolve) => (wake = resolve))]);
        if (!this.active.has(id)) await this.#refresh();
      }
      const [report, calls] = await startInSlices(this.#report(id, cwd));
      const content = disclose ? await startInSlices(this.disclosures.ofCalls(this.history.require(id), calls)) : [];
      if (report.status === "running") {
        // A call's summary may quote an earlier result. Looking at a run's progress is not worth a question.
        const isOpen = content.every((one) => mayDisclose?.(one));
        await disclose?.(isOpen ? content : []);
        if (isOpen && outsideGivenBy(calls).length === 0) await this.#addLiveOutput(id, calls, report.calls, options);
        return isOpen ? report : { ...report, calls: report.calls.map((call) => ({ ...call, summary: "" })) };
      }
      // The journal has the end a moment before the inbox has the result.
      await this.active.get(id)?.finished;
      const outside = outsideGivenBy(calls);
      // A late result that its reader has yet to get was approved when it was made.
      const isApproved = !agent && this.inbox.has(id);
      if (outside.length > 0) {
        widen?.(outside);
        if (!isApproved) await amend?.({ id });
      }
      await disclose?.(content, { isApproved });
      if (agent) return report;
      signal?.throwIfAborted();
      for (const image of this.inbox.withdraw(id)?.images ?? []) attach?.(image);
      return report;
    });
  }

  async stop(id: string, reader?: Reader): Promise<RunReport> {
    const { journal } = this.history;
    const own = this.active.get(id);
    own?.run.cancel("It was stopped.");
    const stopped = this.wait(id, { ...reader, timeoutMs: STOP_TIMEOUT_MS });
    stopped.catch(() => {});
    if (!own) await journal.requestStop(id);
    // It comes first, so that it starts no more.
    const report = await stopped.finally(() => this.stopStartedBy(id, reader));
    if (report.status === "running")
      throw new FabricError("stop_failed", `Run ${id} was told to stop, and its process has not answered yet.`);
    return report;
  }

  /** The kept runs that a run has started. A resumed run also owns those of the runs that it resumes. */
  async startedBy(id: string): Promise<string[]> {
    const { history } = this;
    const ids: string[] = [];
    for (const run of history.find(id) ? history.lineage(id) : [])
      for (const started of await startInSlices(history.entries(run.id, "started"))) ids.push(started.id);
    return ids.filter((one) => history.find(one));
  }

  async stopStartedBy(id: string, { agent }: Reader = {}): Promise<void> {
    await Promise.all((await this.startedBy(id)).map((started) => this.stop(started, { agent })));
  }

  /** Without an id, it takes the last run that changed a file. */
  async undo(id?: string, { runId, cwd, signal, reauthorize }: Reader = {}): Promise<UndoReport> {
    const [{ undo }] = await Promise.all([import("../recovery/undo.js"), this.#refresh()]);
    const chosen = id ?? this.lastChanger(runId);
    // Which run is the last may have changed since the call was approved.
    await reauthorize?.();
    if (id === undefined) this.#refuseToSkipPruned(chosen);
    if (chosen === undefined)
      throw new FabricError("undo_failed", `No ${runId ? "other " : ""}run in this workspace has a change to undo.`);
    if (id === undefined && chosen !== this.lastChanger(runId))
      return this.undo(id, { runId, cwd, signal, reauthorize });
    const report = await undo(this.history, chosen, runId, signal);
    if (id === undefined) report.uncovered.push(...uncoveredSince(this.history, this.history.lastChange(chosen) ?? 0));
    const display = (path: string): string => displayPath(cwd, path);
    return { ...report, restored: report.restored.map(display), removed: report.removed.map(display) };
  }

  lastChanger(caller: string | undefined): string | undefined {
    const isKept = caller !== undefined && this.history.find(caller);
    return this.history.lastChanger(isKept ? this.history.lineage(caller).map(({ id }) => id) : []);
  }

  resourcesOf(id: string): ReturnType<RunControl["resourcesOf"]> {
    const { history } = this;
    const run = history.find(id);
    const workspace = run?.workspace ?? writerOf(id)?.journal.home.workspace;
    return {
      outside: workspace === undefined || workspace === history.journal.home.workspace ? [] : [`runs:${workspace}`],
      files: () =>
        run ? [...new Set(history.notUndone(id).flatMap((member) => history.writtenResources(member.id)))] : [],
    };
  }

  async #refresh(): Promise<void> {
    await this.history.refresh();
    await recoverSnapshots(this.history);
  }

  /** `shown` has an item for each of `stored`. */
  async #addLiveOutput(id: string, stored: StoredCall[], shown: { output?: string }[], { runId, signal }: Reader = {}) {
    for (const [at, { outcome, index, summary }] of stored.entries()) {
      let output = outcome === "running" ? liveOutputOf(this.history.journal.home, id, index) : undefined;
      if (output && runId && signal)
        output = await this.filterOutput(output, { command: summary, runId, signal }).catch(() => undefined);
      if (output) Object.assign(shown[at] as object, { output });
    }
  }

  #refuseToSkipPruned(lastKept: string | undefined): void {
    const pruned = this.history.prunedChangerAfter(lastKept);
    if (!pruned) return;
    const message = `Nothing was undone: run ${pruned.run}, the last that changed a file, ${prunedText(pruned)}.`;
    throw new FabricError("undo_failed", message, {
      hint: lastKept && `The earlier run ${lastKept} is kept. To undo that one, give its id.`,
    });
  }

  *#report(id: string, cwd?: string): Steps<[RunReport, StoredCall[], StoredChange[]]> {
    const { history } = this;
    const summary = summaryOf(history.require(id));
    const end = summary.status === "running" ? undefined : history.entry(id, "end");
    const { text, value, error, logs = [] } = end ? yield* history.whole(id, end) : {};
    const stored = yield* history.readCalls(id);
    const calls: RunReport["calls"] = [];
    yield* each(stored, ({ ref, outcome, summary }) => calls.push({ ref, outcome, summary }));
    const changes = yield* history.readChanges(id);
    const files = new Set<string>();
    for (const change of changes) yield* each(changedPaths(change), (path) => files.add(displayPath(cwd, path)));
    return [{ ...summary, text, value, error, logs, calls, changedFiles: [...files] }, stored, changes];
  }
}
