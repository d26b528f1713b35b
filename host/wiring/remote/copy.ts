// Brings this journal's copy of a run on Temporal up to date, so that all that reads the journal works for it too.
import { writeFileSync } from "node:fs";
import type { ErrorData } from "../../../guest-types/errors.js";
import { closeLog, LOG_START, type LogCursor, readLog } from "../../../platform/temporal/log.js";
import type { RunWorkflows, WorkflowState } from "../../../platform/temporal/workflows.js";
import { tryOr } from "../../../platform/try-or.js";
import { saveLiveOutput } from "../../gate/live-output.js";
import type { History } from "../../journal/history.js";
import { CopiedRun, runIsElsewhere } from "../../journal/remote/copied-run.js";
import type { StoredRemote } from "../../journal/remote/records.js";
import { type Checkpoint, isRow, type LogRecord, type RunEnd, type Submission } from "./records.js";

/** A checkout is gone when its run ends, so there is nothing to undo. Its patch is kept instead. */
function isForUndo([table, kind]: LogRecord): boolean {
  return table === "contents" || (table === "entries" && (kind === "change" || kind === "snapshot"));
}

export class RunCopier {
  /** `origin` is the submitter's workspace, which this journal knows as its own. They differ on a worker with a checkout. */
  constructor(
    private readonly history: History,
    private readonly workflows: RunWorkflows<Checkpoint>,
    private readonly origin: string,
  ) {}

  /** Gives the workflow's state, or undefined if the server has no such run. */
  async copy(id: string): Promise<WorkflowState<Checkpoint> | undefined> {
    const { history, workflows } = this;
    const state = await workflows.read(id);
    await history.journal.ready();
    if (!state) return void (await this.#closeIfLost(id));
    const { checkpoint, closed } = state;
    // Another process may be copying the same run into this journal.
    while (!(await this.#copyLog(id, checkpoint)));
    const run = history.require(id);
    if (run.status !== "running") return state;
    const place = { path: history.journal.home.path, workspace: run.workspace };
    for (const [index, output] of Object.entries(checkpoint.liveOutput ?? {}))
      tryOr(() => saveLiveOutput(place, id, Number(index), output), undefined);
    if (!closed && !checkpoint.error) return state;
    const failure = closed?.failure === undefined ? undefined : { code: "unreadable_run", message: closed.failure };
    await this.#closeWithoutEnd(id, closed?.at ?? Date.now(), checkpoint.error ?? failure);
    await closeLog(workflows.connection, id, checkpoint.log);
    return state;
  }

  /** Adds the records that follow `from`. It gives false, and adds nothing, if the copy is no longer there. */
  async add(id: string, records: LogRecord[], from: LogCursor, to: LogCursor): Promise<boolean> {
    const { journal } = this.history;
    const copy = new CopiedRun(journal, id);
    let isNext = false;
    await journal.write(() => {
      let state = copy.last("remote") as StoredRemote;
      isNext = (state?.cursor.length ?? 0) === from.length;
      if (!isNext) return undefined;
      for (const record of records) {
        if (record[0] === "submission") state = this.#open(copy, record[1]);
        else if (record[0] === "end") state = { ...state, ...this.#close(copy, record[1]) };
        else if (isRow(record) && !(state.checkout && isForUndo(record))) copy.add(record);
      }
      copy.setState({ ...state, cursor: to });
      return undefined;
    });
    return isNext;
  }

  async #copyLog(id: string, { log }: Checkpoint): Promise<boolean> {
    let from = new CopiedRun(this.history.journal, id).last("remote")?.cursor ?? LOG_START;
    for await (const [records, to] of readLog(this.workflows.connection, id, log, from)) {
      if (!(await this.add(id, records, from, to))) return false;
      from = to;
    }
    return true;
  }

  #open(copy: CopiedRun, { workspace, origin, startedAt, brief, ancestors, parent }: Submission): StoredRemote {
    const own = origin === this.origin ? this.history.journal.home.workspace : origin;
    copy.open(typeof workspace === "string" ? workspace : own, startedAt, brief);
    const { address, namespace } = this.workflows.connection.settings;
    const checkout = typeof workspace === "string" ? undefined : workspace;
    return { address, namespace, checkout, root: ancestors[0] ?? parent?.id ?? copy.id, cursor: LOG_START };
  }

  #close(copy: CopiedRun, { status, at, outputs, patch, ...rest }: RunEnd): Partial<StoredRemote> {
    const { home } = this.history.journal;
    const isOwn = this.history.require(copy.id).workspace === home.workspace;
    let { notes } = rest;
    for (const { path, text, isForeign } of outputs) {
      const saved = home.outputPath(copy.id, isForeign || !isOwn);
      writeFileSync(saved, text, { mode: 0o600 });
      copy.replacePath(path, saved);
      notes = notes.map((note) => note.replaceAll(path, () => saved));
    }
    if (patch) copy.addPatch(patch.patch, patch.files);
    copy.close(status, at);
    return { end: { ...rest, notes } };
  }

  async #closeIfLost(id: string): Promise<void> {
    const known = new CopiedRun(this.history.journal, id).last("remote");
    const { address, namespace } = this.workflows.connection.settings;
    if (!known) return;
    if (known.address !== address || known.namespace !== namespace) throw runIsElsewhere(id, known);
    const message = "Temporal no longer keeps it, so its end is not known.";
    await this.#closeWithoutEnd(id, Date.now(), { code: "unknown_run", message });
  }

  /** Without an error, the run was stopped while no worker had it. */
  async #closeWithoutEnd(id: string, at: number, cause: ErrorData | undefined): Promise<void> {
    const { history } = this;
    const { code, message } = cause ?? { code: "cancelled", message: "It was stopped." };
    const status = cause ? "failed" : "cancelled";
    const text = `Run ${id} ${cause ? "failed" : "was cancelled"}. ${message}`;
    await history.journal.write(() => {
      const entry = { text, error: { code, message }, logs: [], conflicts: [] };
      if (history.require(id).status === "running") new CopiedRun(history.journal, id).close(status, at, entry);
      return undefined;
    });
  }
}
