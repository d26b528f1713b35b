// One attempt at a run: a Fabric with a journal of its own is given the run's rows so far, and takes the run over.
import { readFileSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import { onAbort, unlessAborted } from "../../../platform/async.js";
import { yieldIfBusy } from "../../../platform/scheduler/time-slices.js";
import { QUESTION_SIGNAL, type Wait } from "../../../platform/temporal/contract.js";
import type { Lease } from "../../../platform/temporal/lease.js";
import type { RunWorkflows } from "../../../platform/temporal/workflows.js";
import { counted } from "../../../platform/values/nearest-name.js";
import { FOREIGN_OUTPUTS, type Home } from "../../config/home.js";
import type { History } from "../../journal/history.js";
import { CopiedRun } from "../../journal/remote/copied-run.js";
import type { StoredQuestion } from "../../journal/remote/records.js";
import { NewRows } from "../../journal/remote/rows.js";
import { RunRows } from "../../journal/run-rows.js";
import type { Outcome, RunEvent } from "../../model/outcome.js";
import type { TakeoverControl } from "../../model/takeover.js";
import { createFabric } from "../fabric.js";
import type { AttemptParts, Fabric, FabricOptions } from "../fabric-types.js";
import { WorkerQuestions } from "./answers.js";
import type { Checkpoints } from "./checkpoints.js";
import { type Checkpoint, isRow, type LogRecord, type RunEnd, type Submission } from "./records.js";
import { RunCheckout } from "./run-checkout.js";
import { Suspension } from "./suspension.js";

export interface AttemptContext {
  id: string;
  submission: Submission;
  /** As the last attempt left it. */
  checkpoint: Checkpoint;
  checkpoints: Checkpoints;
  lease: Lease;
  workflows: RunWorkflows<Checkpoint>;
  /** The worker's own settings. */
  options: FabricOptions;
  parts: Pick<AttemptParts, "recordsFolder" | "sharedLanguages">;
  draining: AbortSignal;
}

const CHECK_MS = 100;
/** The delay before an effect's end is saved. The recorder writes that end after a millisecond, or with the next start. */
const END_SAVE_MS = 3;
const ROWS_PER_TRANSACTION = 200;

function takeOutputs({ ownOutputs }: Home): RunEnd["outputs"] {
  return [...ownOutputs].map((path) => {
    const text = readFileSync(path, "utf8");
    rmSync(path);
    return { path, text, isForeign: dirname(path).endsWith(FOREIGN_OUTPUTS) };
  });
}

export class RunAttempt {
  readonly #startedAt = Date.now();
  readonly #questions: WorkerQuestions;
  readonly #liveOutput: Record<number, string> = {};
  #history!: History;
  #checkout: RunCheckout | undefined;
  #control: TakeoverControl | undefined;
  #endTimer: NodeJS.Timeout | undefined;
  #hasMadeEffect = false;
  /** Why the attempt was abandoned, if it was. */
  #abandonment: { wait?: Wait } | { error: unknown } | undefined;

  constructor(private readonly context: AttemptContext) {
    const { workflows, id, checkpoint } = context;
    this.#questions = new WorkerQuestions(workflows, id, checkpoint, (question) => this.#post(question));
  }

  /** Gives the run's status afterwards. If it rejects, the lease is neither completed nor failed. */
  async run(records: LogRecord[]): Promise<Outcome["status"]> {
    const { id, submission, lease, workflows, options, parts } = this.context;
    const { workspace, authority } = submission;
    let fabric: Fabric | undefined;
    try {
      if (typeof workspace !== "string") this.#checkout = await RunCheckout.open(workspace, id, records, lease.over);
      const checkout = this.#checkout;
      fabric = await createFabric({
        ...options,
        cwd: checkout?.tree.path ?? (workspace as string),
        submitter: authority,
        approve: (request, { signal }) => this.#questions.ask(request, signal),
        attempt: {
          ...{ ...parts, id, submission, workflows },
          snapshots: checkout && ((run) => checkout.snapshotsFor(run)),
          attach: (history) => {
            this.#history = history;
          },
        },
      });
      await this.#restore(records.splice(0));
      return await this.#conclude(fabric, await this.#execute(fabric));
    } finally {
      clearTimeout(this.#endTimer);
      await fabric?.close();
      await Promise.all([this.#checkout?.tree.remove(), rm(parts.recordsFolder, { recursive: true, force: true })]);
    }
  }

  async #restore(records: LogRecord[]): Promise<void> {
    const { id, submission, checkpoint, checkpoints } = this.context;
    const { journal } = this.#history;
    const { workspace, locks } = journal.home;
    const copy = new CopiedRun(journal, id);
    await journal.write(() => void copy.open(workspace, submission.startedAt, submission.brief));
    const rows = records.filter(isRow);
    for (let at = 0; at < rows.length; at += ROWS_PER_TRANSACTION) {
      await journal.write(() => {
        for (const row of rows.slice(at, at + ROWS_PER_TRANSACTION)) copy.add(row);
        return undefined;
      });
      await yieldIfBusy();
    }
    locks.evict(checkpoint.lockOwners ?? []);
    const lockOwners = locks.owners();
    checkpoints.sources = { rows: new NewRows(journal, id), checkout: this.#checkout };
    checkpoints.describe = () => ({
      ...this.#questions.state,
      lockOwners,
      spentMs: this.#control?.spentMs ?? checkpoint.spentMs,
      stalls: this.#hasMadeEffect ? 0 : checkpoint.stalls,
      liveOutput: { ...this.#liveOutput },
    });
    journal.isWatched = () => true;
    journal.confirm = async () => {
      this.#hasMadeEffect = true;
      this.#questions.forgetInherited();
      await checkpoints.save();
      // A child's program adds no row to this run, so saving may have sent nothing.
      this.context.lease.requireHeld();
    };
  }

  async #execute(fabric: Fabric): Promise<Outcome> {
    const { id, submission, checkpoint, lease, draining } = this.context;
    const stop = new AbortController();
    let suspension: Suspension | undefined;
    const onLaunch = (control: TakeoverControl): void => {
      this.#control = control;
      const status = {
        draining,
        hasProcesses: () => fabric.children.active + fabric.runningTasks > 0,
        isUnanswered: () => this.#questions.isUnanswered,
        isRunningElsewhere: (other: string) => this.#history.find(other)?.status === "running",
      };
      suspension = new Suspension(control, status, Date.now() - this.#startedAt);
      // A run that is cancelled before its launch would get no end in the journal.
      onAbort(lease.over, () => stop.abort());
      control.onEnd((notes) => {
        const tasks = counted(fabric.runningTasks, "background task");
        if (fabric.runningTasks > 0) notes.add(`Stopping ${tasks}: on a worker, none outlives its run.`);
      });
    };
    const timer = setInterval(() => {
      const step = suspension?.check();
      if (step) this.#abandon(step);
      else this.#save();
    }, CHECK_MS);
    const stopListening = onAbort(lease.lost, () => this.#abandon({ error: lease.lost.reason }));
    const takeover = { runId: id, spentMs: checkpoint.spentMs ?? 0, requireHeld: () => lease.requireHeld(), onLaunch };
    const { signal } = stop;
    const onEvent = (event: RunEvent): void => this.#onEvent(event);
    return fabric.exec(submission.limits, { takeover, parent: submission.parent, signal, onEvent }).finally(() => {
      clearInterval(timer);
      stopListening();
    });
  }

  async #conclude(fabric: Fabric, { status, error, notes, images, usage }: Outcome): Promise<Outcome["status"]> {
    const { checkpoints, lease } = this.context;
    const abandonment = this.#abandonment;
    lease.requireHeld();
    if (abandonment && "error" in abandonment) throw abandonment.error;
    if (abandonment) {
      await checkpoints.finish(abandonment);
      return "running";
    }
    // Children that the program has left at work would end with this Fabric.
    await unlessAborted(fabric.children.settled(), lease.over).catch(() => {});
    await this.#history.refresh();
    if (!checkpoints.sources?.rows.hasRunEnded)
      throw new FabricError(error?.code ?? "journal_unavailable", error?.message ?? "Its end could not be recorded.");
    const outputs = takeOutputs(this.#history.journal.home);
    const patch = await this.#checkout?.finalPatch();
    const end: RunEnd = { status, at: Date.now(), notes, images, usage, outputs, patch };
    checkpoints.describe = () => ({});
    await checkpoints.finish({ isLast: true }, [["end", end]]);
    return status;
  }

  #abandon(why: { wait?: Wait } | { error: unknown }): void {
    if (this.#abandonment) return;
    this.#abandonment = why;
    // Ending the program withdraws its question, which the next attempt is to inherit.
    const description = this.context.checkpoints.describe();
    this.context.checkpoints.describe = () => description;
    void this.#control?.abandon();
  }

  #save(): void {
    if (!this.#abandonment) this.context.checkpoints.save().catch((error) => this.#abandon({ error }));
  }

  #onEvent(event: RunEvent): void {
    if (event.type === "call_progress" && event.output) this.#liveOutput[event.call.index] = event.output;
    if (event.type !== "call_ended" || event.call.replayed) return;
    delete this.#liveOutput[event.call.index];
    if (event.call.risk === "read") return;
    clearTimeout(this.#endTimer);
    this.#endTimer = setTimeout(() => this.#save(), END_SAVE_MS);
  }

  async #post(question: StoredQuestion): Promise<void> {
    const { id, submission, checkpoints, workflows } = this.context;
    const rows = RunRows.of(this.#history.journal, id);
    await rows.write(() => rows.append("question", question));
    await checkpoints.save();
    await Promise.all([...submission.ancestors, id].map((one) => workflows.signal(one, QUESTION_SIGNAL, id)));
  }
}
