import { setTimeout as sleep } from "node:timers/promises";
import { FabricError } from "../../guest-types/errors.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import { outsideGivenBy } from "../../guest-types/resources.js";
import {
  LISTED_FILES,
  type Reader,
  type RunControl,
  type RunReport,
  type RunSummary,
  type UndoReport,
} from "../../guest-types/run-control.js";
import { POLL_MS, within } from "../../platform/async.js";
import type { Inbox } from "../../platform/inbox.js";
import type { OutputFilter } from "../../platform/process/shell.js";
import { each } from "../../platform/scheduler/steps.js";
import { inSlices, startInSlices, yieldIfBusy, yieldInOrder } from "../../platform/scheduler/time-slices.js";
import { liveOutputOf } from "../gate/live-output.js";
import { writerOf } from "../journal/backlog.js";
import type { History } from "../journal/history.js";
import type { StoredCall } from "../journal/records.js";
import { REMOTE_OWNER } from "../journal/remote/records.js";
import { recordOf } from "../journal/stored-call.js";
import { prunedText } from "../journal/tombstones.js";
import type { CallRecord, Conflict } from "../model/outcome.js";
import type { Run } from "../model/run.js";
import { type BeyondUndo, beyondUndo, uncoveredSince } from "../recovery/beyond-undo.js";
import { recoverSnapshots } from "../recovery/commands/snapshots.js";
import type { BackgroundRunner, OpenQuestion } from "./background-runner.js";
import type { Disclosures } from "./disclosures.js";
import { displayPath, readReport, summaryOf } from "./report.js";

const STOP_TIMEOUT_MS = 10_000;

export interface RunDetails extends RunReport, BeyondUndo {
  code?: string;
  /** The language of `code`. */
  kernel?: Kernel;
  calls: (CallRecord & { args?: string; output?: string })[];
  conflicts: Conflict[];
  /** The diff of all the files that the run changed. */
  diff: string;
  /** What a run on Temporal waits to have approved. */
  question?: OpenQuestion;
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
    private readonly remote: BackgroundRunner,
  ) {}

  /** The calling run is left out of the list. A person also gets the runs of other workspaces on their Temporal queue. */
  async list(limit = 20, { runId, cwd }: Reader = {}): Promise<RunSummary[]> {
    const { history } = this;
    const copied = this.remote.isSet ? await this.remote.copyLatest(limit + 1) : [];
    await this.#refresh();
    await yieldInOrder();
    const own = await startInSlices(history.latest(runId === undefined ? limit : limit + 1));
    const others = runId
      ? []
      : copied.map((id) => history.require(id)).filter((run) => run.workspace !== history.journal.home.workspace);
    const runs = others.length > 0 ? [...own, ...others].sort((a, b) => b.started - a.started) : own;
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
    const [{ runDiff }] = await Promise.all([import("../recovery/run-diff.js"), this.#refresh(id)]);
    const [report, stored, changes] = await startInSlices(readReport(this.history, id));
    const diff = report.patch ?? (await inSlices(runDiff(history, id, changes)));
    const calls: RunDetails["calls"] = [];
    await startInSlices(each(stored, (call) => calls.push(recordOf(call))));
    if (report.status === "running") await this.#addLiveOutput(id, stored, calls);
    const conflicts = history.entry(id, "end")?.conflicts ?? [];
    const beyond = await inSlices(beyondUndo(history, [history.require(id)]));
    const { code, kernel = code === undefined ? undefined : "typescript" } = history.entry(id, "start") ?? {};
    return { ...report, ...beyond, code, kernel, calls, conflicts, diff, question: await this.remote.question(id) };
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
      if (!own) await this.#awaitRemote(id, until, options);
      while (this.history.require(id).status === "running" && Date.now() < until) {
        const unwritten = writerOf(id)?.failure;
        if (unwritten) throw unwritten;
        const pause = sleep(Math.min(POLL_MS, until - Date.now()), undefined, { signal });
        await Promise.race([pause, new Promise<void>((resolve) => (wake = resolve))]);
        if (!this.active.has(id)) await this.#refresh();
      }
      const [report, calls] = await startInSlices(readReport(this.history, id, cwd));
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
    const isRemote = !own && (await this.#isRunningRemotely(id, reader));
    if (isRemote) await this.remote.stop(id, AbortSignal.timeout(STOP_TIMEOUT_MS));
    const stopped = this.wait(id, { ...reader, timeoutMs: isRemote ? 0 : STOP_TIMEOUT_MS });
    stopped.catch(() => {});
    if (!own) await journal.requestStop(id);
    // The run is stopped before the runs that it has started, so that it cannot start more.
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
    if (this.remote.isSet) await Promise.all(ids.map((one) => this.remote.copy(one)));
    return ids.filter((one) => history.find(one));
  }

  async stopStartedBy(id: string, { agent }: Reader = {}): Promise<void> {
    await Promise.all((await this.startedBy(id)).map((started) => this.stop(started, { agent })));
  }

  /** Without an id, it takes the last run that changed a file. */
  async undo(id?: string, { runId, cwd, signal, reauthorize }: Reader = {}): Promise<UndoReport> {
    const [{ undo }] = await Promise.all([import("../recovery/undo.js"), this.#refresh(id)]);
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

  /** With an id, that run is also copied if it is on Temporal. */
  async #refresh(id?: string): Promise<void> {
    await this.history.refresh();
    await recoverSnapshots(this.history);
    if (id !== undefined) await this.remote.copy(id);
  }

  async #isRunningRemotely(id: string, { reauthorize }: Reader = {}): Promise<boolean> {
    await this.history.journal.ready();
    const isKnown = this.history.find(id) !== undefined;
    await this.remote.copy(id);
    const run = this.history.find(id);
    // Only the copy tells whose workspace the run has.
    if (run && !isKnown) await reauthorize?.();
    return run?.owner === REMOTE_OWNER && run.status === "running";
  }

  async #awaitRemote(id: string, until: number, reader: Reader): Promise<void> {
    if (!(await this.#isRunningRemotely(id, reader)) || Date.now() >= until) return;
    const done = new AbortController();
    const following = this.remote.follow(id, AbortSignal.any([done.signal, reader.signal ?? done.signal]));
    await within(following, until - Date.now() < MAX_TIMER_MS ? until - Date.now() : undefined).finally(() =>
      done.abort(),
    );
    await this.remote.copy(id);
  }

  /** `shown` has an item for each of `stored`. */
  async #addLiveOutput(id: string, stored: StoredCall[], shown: { output?: string }[], { runId, signal }: Reader = {}) {
    const place = { path: this.history.journal.home.path, workspace: this.history.require(id).workspace };
    for (const [at, { outcome, index, summary }] of stored.entries()) {
      let output = outcome === "running" ? liveOutputOf(place, id, index) : undefined;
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
}
