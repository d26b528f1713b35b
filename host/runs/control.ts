import { setTimeout as sleep } from "node:timers/promises";
import { FabricError } from "../../guest-types/errors.js";
import { fileResource } from "../../guest-types/resources.js";
import type { RunControl, RunReport, RunSummary, UndoReport } from "../../providers/runs/index.js";
import type { History } from "../journal/history.js";
import type { StoredCall, StoredChange, StoredRun } from "../journal/records.js";
import type { CallRecord, Conflict } from "../outcome.js";
import type { Inbox } from "./inbox.js";
import type { Run } from "./run.js";
import { byFile, lastChanger, undo } from "./undo.js";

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
    return this.history.latest(limit).map(summaryOf);
  }

  async get(id: string): Promise<RunReport> {
    await this.history.refresh();
    const run = this.history.require(id);
    if (run.status !== "running") this.inbox.withdraw(id);
    const { text, value, error, logs = [] } = this.history.entries(id, "end")[0] ?? {};
    const calls = this.history.calls(id);
    const changedFiles = [...byFile(this.history.changes(id, calls)).keys()];
    return {
      ...summaryOf(run),
      text,
      value,
      error,
      logs,
      calls: calls.map(({ ref, outcome, summary }) => ({ ref, outcome, summary })),
      changedFiles,
    };
  }

  async show(id: string): Promise<RunDetails> {
    const [report, { diffBytes }] = await Promise.all([this.get(id), import("../../guest-types/text-diff.js")]);
    const { history } = this;
    const diffs = [...byFile(history.changes(id))].map(([path, changes]) =>
      diffBytes(
        path,
        history.content(id, changes[0] as StoredChange, "before"),
        history.content(id, changes.at(-1) as StoredChange, "after") as Buffer,
      ),
    );
    const { code } = history.entries(id, "start")[0] ?? {};
    return {
      ...report,
      code,
      calls: history.calls(id).map(recordOf),
      conflicts: history.entries(id, "end")[0]?.conflicts ?? [],
      diff: diffs.join(""),
    };
  }

  async wait(
    id: string,
    { signal, timeoutMs = Number.POSITIVE_INFINITY }: { signal?: AbortSignal; timeoutMs?: number } = {},
  ): Promise<RunReport> {
    return this.inbox.whileAwaited(id, async () => {
      await this.history.refresh();
      for (
        const until = Date.now() + timeoutMs;
        this.history.require(id).status === "running" && Date.now() < until;
      ) {
        const pause = sleep(Math.min(POLL_MS, until - Date.now()), undefined, { signal });
        await Promise.race([pause, this.active.get(id)?.finished.then(() => this.history.refresh()) ?? pause]);
      }
      return this.get(id);
    });
  }

  async stop(id: string): Promise<RunReport> {
    const { journal } = this.history;
    const stopped = this.wait(id, { timeoutMs: STOP_PATIENCE_MS });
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
    return undo(this.history, id ?? lastChanger(this.history));
  }

  reach(id: string): ReturnType<RunControl["reach"]> {
    const run = this.history.find(id);
    const foreign = run?.workspace === this.history.journal.home.workspace ? undefined : run?.workspace;
    return { foreign, files: () => (run ? [...byFile(this.history.changes(id)).keys()].map(fileResource) : []) };
  }
}
