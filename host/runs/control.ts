import { relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { FabricError } from "../../guest-types/errors.js";
import { fileResource } from "../../guest-types/resources.js";
import type { Reader, RunControl, RunReport, RunSummary, UndoReport } from "../../providers/runs/index.js";
import { workspaceOfUnwritten } from "../journal/backlog.js";
import type { History } from "../journal/history.js";
import type { StoredCall, StoredRun } from "../journal/records.js";
import type { CallRecord, Conflict } from "../outcome.js";
import type { Inbox } from "./inbox.js";
import type { Run } from "./run.js";
import { changesByFile, lastChanger, undo, undoneWith } from "./undo.js";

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

  /** Whoever gets a result this way does not get it again as an event. */
  get(id: string, reader?: Reader): Promise<RunReport> {
    return this.wait(id, { ...reader, timeoutMs: 0 });
  }

  /** For a person, so it leaves a background result to its reader. */
  async show(id: string): Promise<RunDetails> {
    const { history } = this;
    const [{ diffBytes }] = await Promise.all([import("../../guest-types/text-diff.js"), history.refresh()]);
    const report = this.#report(id);
    const diffs = [...changesByFile(history, [{ id }])].map(([path, changes]) =>
      diffBytes(
        relative(history.journal.home.workspace, path),
        history.content(id, changes[0], "before"),
        history.content(id, changes.at(-1) ?? changes[0], "after") as Buffer,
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
    { signal, agent, attach, timeoutMs = Number.POSITIVE_INFINITY }: Reader & { timeoutMs?: number } = {},
  ): Promise<RunReport> {
    return this.inbox.whileAwaited(id, async () => {
      const until = Date.now() + timeoutMs;
      let wake = (): void => {};
      void this.active.get(id)?.finished.then(() => wake());
      await this.history.refresh();
      while (this.history.require(id).status === "running" && Date.now() < until) {
        const pause = sleep(Math.min(POLL_MS, until - Date.now()), undefined, { signal });
        await Promise.race([pause, new Promise<void>((resolve) => (wake = resolve))]);
        if (!this.active.has(id)) await this.history.refresh();
      }
      const report = this.#report(id);
      if (report.status === "running" || agent) return report;
      // The journal has the end a moment before the inbox has the result.
      await this.active.get(id)?.finished;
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
    return undo(this.history, id ?? lastChanger(this.history));
  }

  reach(id: string): ReturnType<RunControl["reach"]> {
    const { history } = this;
    const run = history.find(id);
    const workspace = run?.workspace ?? workspaceOfUnwritten(id);
    return {
      foreign: workspace === history.journal.home.workspace ? undefined : workspace,
      files: () => (run ? [...changesByFile(history, undoneWith(history, id)).keys()].map(fileResource) : []),
    };
  }

  #report(id: string): RunReport {
    const { history } = this;
    const summary = summaryOf(history.require(id));
    const { text, value, error, logs = [] } = history.entries(id, "end")[0] ?? {};
    const calls = history.calls(id);
    return {
      ...summary,
      text,
      value,
      error,
      logs,
      calls: calls.map(({ ref, outcome, summary }) => ({ ref, outcome, summary })),
      changedFiles: [...new Set(history.changes(id, calls).map(({ path }) => path))],
    };
  }
}
