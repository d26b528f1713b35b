import { relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { FabricError } from "../../guest-types/errors.js";
import { inSlices, ownTurn, paced } from "../../guest-types/pace.js";
import { fileResource, outsideGivenBy } from "../../guest-types/resources.js";
import { each, type Steps } from "../../guest-types/steps.js";
import type { Reader, RunControl, RunReport, RunSummary, UndoReport } from "../../providers/runs/index.js";
import { writerOf } from "../journal/backlog.js";
import type { History } from "../journal/history.js";
import type { StoredCall, StoredChange, StoredRun } from "../journal/records.js";
import type { CallRecord, Conflict } from "../outcome.js";
import { storedContent } from "./file-state.js";
import type { Inbox } from "./inbox.js";
import type { Run } from "./run.js";
import { lastChanger, undo, undoneWith } from "./undo.js";

const POLL_MS = 50;
const STOP_PATIENCE_MS = 10_000;

export interface RunDetails extends RunReport {
  code?: string;
  calls: (CallRecord & { args?: string })[];
  conflicts: Conflict[];
  /** Of all the files that it changed. */
  diff: string;
}

function summaryOf({ id, status, started, ended, brief, resumes, undone }: StoredRun): RunSummary {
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

function recordOf({
  digest,
  footprint,
  started,
  undoable,
  result,
  facts,
  images,
  stamp,
  apart,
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
  ) {}

  async list(limit = 20): Promise<RunSummary[]> {
    await this.history.refresh();
    await ownTurn();
    const summaries: RunSummary[] = [];
    await paced(each(await paced(this.history.latest(limit)), (run) => summaries.push(summaryOf(run))));
    return summaries;
  }

  /** Whoever gets a result this way does not get it again as an event. */
  get(id: string, reader?: Reader): Promise<RunReport> {
    return this.wait(id, { ...reader, timeoutMs: 0 });
  }

  /** For a person, so it leaves a background result to its reader. */
  async show(id: string): Promise<RunDetails> {
    const { history } = this;
    const [{ diffInSteps, unifiedDiff, TOO_LARGE }] = await Promise.all([
      import("../../guest-types/text-diff.js"),
      history.refresh(),
    ]);
    const [report, stored, changes] = await paced(this.#report(id));
    const files = new Map<string, [first: StoredChange, last: StoredChange]>();
    for (const change of changes) files.set(change.path, [files.get(change.path)?.[0] ?? change, change]);
    let diff = "";
    for (const [path, [first, last]] of files) {
      const name = relative(history.journal.home.workspace, path);
      const before = await inSlices(storedContent(history, { ...first, run: id }, "before"));
      const after = await inSlices(storedContent(history, { ...last, run: id }, "after"));
      diff += (await inSlices(diffInSteps(name, before, after as Buffer))) ?? `${unifiedDiff(name, [])}${TOO_LARGE}\n`;
    }
    const calls: RunDetails["calls"] = [];
    await paced(each(stored, (call) => calls.push(recordOf(call))));
    const conflicts = history.entry(id, "end")?.conflicts ?? [];
    return { ...report, code: history.entry(id, "start")?.code, calls, conflicts, diff };
  }

  async wait(
    id: string,
    { signal, agent, attach, amend, widen, timeoutMs = Number.POSITIVE_INFINITY }: Reader & { timeoutMs?: number } = {},
  ): Promise<RunReport> {
    return this.inbox.whileAwaited(id, async () => {
      const until = Date.now() + timeoutMs;
      let wake = (): void => {};
      void this.active.get(id)?.finished.then(() => wake());
      await this.history.refresh();
      while (this.history.require(id).status === "running" && Date.now() < until) {
        const unwritten = writerOf(id)?.failure;
        if (unwritten) throw unwritten;
        const pause = sleep(Math.min(POLL_MS, until - Date.now()), undefined, { signal });
        await Promise.race([pause, new Promise<void>((resolve) => (wake = resolve))]);
        if (!this.active.has(id)) await this.history.refresh();
      }
      const [report, calls] = await paced(this.#report(id));
      if (report.status === "running") return report;
      // The journal has the end a moment before the inbox has the result.
      await this.active.get(id)?.finished;
      const outside = outsideGivenBy(calls);
      if (outside.length > 0) {
        widen?.(outside);
        // A late result that its reader has yet to get was approved when it was made.
        if (agent || !this.inbox.has(id)) await amend?.({ id });
      }
      if (agent) return report;
      signal?.throwIfAborted();
      for (const image of this.inbox.withdraw(id)?.images ?? []) attach?.(image);
      return report;
    });
  }

  async stop(id: string, reader?: Reader): Promise<RunReport> {
    const { journal } = this.history;
    const stopped = this.wait(id, { ...reader, timeoutMs: STOP_PATIENCE_MS });
    stopped.catch(() => {});
    const own = this.active.get(id);
    if (own) own.run.cancel("It was stopped.");
    else
      await journal.write(
        () => void journal.run("UPDATE runs SET stopping = 1 WHERE id = ? AND status = 'running'", id),
      );
    const report = await stopped;
    if (report.status === "running")
      throw new FabricError("stop_failed", `Run ${id} was told to stop, and its process has not answered yet.`);
    return report;
  }

  async undo(id?: string): Promise<UndoReport> {
    await this.history.refresh();
    return undo(this.history, id ?? (await paced(lastChanger(this.history))));
  }

  reach(id: string): ReturnType<RunControl["reach"]> {
    const { history } = this;
    const run = history.find(id);
    const workspace = run?.workspace ?? writerOf(id)?.journal.home.workspace;
    return {
      outside: workspace === undefined || workspace === history.journal.home.workspace ? [] : [`runs:${workspace}`],
      files: () =>
        run ? [...new Set(undoneWith(history, id).flatMap((link) => history.paths(link.id)))].map(fileResource) : [],
    };
  }

  *#report(id: string): Steps<[RunReport, StoredCall[], StoredChange[]]> {
    const { history } = this;
    const summary = summaryOf(history.require(id));
    const end = summary.status === "running" ? undefined : history.entry(id, "end");
    const { text, value, error, logs = [] } = end ? yield* history.whole(id, end) : {};
    const stored = yield* history.readCalls(id);
    const calls: RunReport["calls"] = [];
    yield* each(stored, ({ ref, outcome, summary }) => calls.push({ ref, outcome, summary }));
    const changes = yield* history.readChanges(id, stored);
    const changedFiles = [...new Set(changes.map(({ path }) => path))];
    return [{ ...summary, text, value, error, logs, calls, changedFiles }, stored, changes];
  }
}
