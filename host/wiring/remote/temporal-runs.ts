// The runs on one Temporal server, as one journal and one approver see them.
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { errorCode, errorMessage, FabricError } from "../../../guest-types/errors.js";
import { POLL_MS } from "../../../platform/async.js";
import { LOG_START, LogWriter } from "../../../platform/temporal/log.js";
import type { RunWorkflows } from "../../../platform/temporal/workflows.js";
import type { History } from "../../journal/history.js";
import type { StoredStart } from "../../journal/records.js";
import { CopiedRun } from "../../journal/remote/copied-run.js";
import { REMOTE_OWNER, type StoredQuestion } from "../../journal/remote/records.js";
import { startRows } from "../../journal/remote/rows.js";
import type { ApprovalAnswer } from "../../model/approval.js";
import { answerTo, sendAnswer } from "./answers.js";
import { RunCopier } from "./copy.js";
import { type FollowedRuns, Follower } from "./follower.js";
import { appendAll, type Checkpoint, type LogRecord, type Submission } from "./records.js";

const REQUESTS_AT_ONCE = 8;
const RUN_ID = /^[a-z0-9]{10,20}$/;

export interface TemporalRunsOptions extends Omit<FollowedRuns, "look"> {
  /** See `RunCopier`. */
  origin: string;
  /** Called after each copy that finds a run ended, before its caller goes on. */
  onEnded?(id: string): Promise<void>;
}

export class TemporalRuns {
  readonly follower: Follower;
  readonly #copier: RunCopier;
  readonly #inTurn = pLimit(REQUESTS_AT_ONCE);
  #workerCheck: Promise<void> | undefined;

  constructor(
    private readonly history: History,
    readonly workflows: RunWorkflows<Checkpoint>,
    private readonly options: TemporalRunsOptions,
  ) {
    this.#copier = new RunCopier(history, workflows, options.origin);
    this.follower = new Follower(workflows, { ...options, look: (id) => this.look(id) });
  }

  async submit(id: string, submission: Submission, start: StoredStart): Promise<void> {
    const { workflows } = this;
    const records: LogRecord[] = [["submission", submission], ...startRows(start)];
    await this.history.journal.ready();
    await this.#inTurn(async () => {
      const log = new LogWriter<LogRecord>(workflows.connection, id);
      await appendAll(log, records);
      await workflows.start(id, { log: log.state }).catch(async (error) => {
        // The request may have arrived all the same, and the caller will be told that nothing ran.
        await workflows.end(id, "terminate").catch(() => {});
        throw error;
      });
    });
    await this.#copier.add(id, records, LOG_START, { length: records.length, signals: 0, skip: records.length });
    this.#workerCheck ??= this.#warnIfNoWorker().catch(() => {});
    await this.#workerCheck;
  }

  /** Brings the journal's copy of a run up to date. It does nothing for a run of this machine, or one that has ended. */
  async look(id: string): Promise<{ isRunning: boolean; isHeld?: boolean; question?: StoredQuestion; root: string }> {
    const { history } = this;
    await history.journal.ready();
    const known = history.find(id);
    const copy = new CopiedRun(history.journal, id);
    const isDue = known ? known.owner === REMOTE_OWNER && known.status === "running" : !history.isPruned(id);
    const state = isDue && RUN_ID.test(id) ? await this.#inTurn(() => this.#copier.copy(id)) : undefined;
    const isRunning = history.find(id)?.status === "running";
    if (!isRunning) await this.options.onEnded?.(id);
    const asked = state?.checkpoint.question && isRunning ? copy.last("question") : undefined;
    // The checkpoint names a question until a worker has read the answer.
    const question = asked && !(await this.#inTurn(() => answerTo(this.workflows, id, asked.id))) ? asked : undefined;
    return { isRunning, isHeld: state?.isHeld, question, root: copy.last("remote")?.root ?? id };
  }

  /** Copies the task queue's latest runs, and gives their ids. One with another key is left out. */
  async copyLatest(limit: number, options?: { onlyRunning: boolean }): Promise<string[]> {
    const ids = await this.workflows.list(limit, options);
    const skipIfUnreadable = (error: unknown): void => {
      if (errorCode(error) !== "unreadable_run") throw error;
      this.options.onNotice(errorMessage(error));
    };
    await Promise.all(ids.map((id) => this.look(id).catch(skipIfUnreadable)));
    return ids.filter((id) => this.history.find(id));
  }

  /** A worker that has the run ends it in order. Without one, the run is ended from here. */
  async stop(id: string, signal: AbortSignal): Promise<void> {
    let isCancelled = false;
    for (let now = await this.look(id); now.isRunning && !signal.aborted; now = await this.look(id)) {
      if (!now.isHeld) await this.workflows.end(id, "terminate");
      else if (isCancelled) await sleep(4 * POLL_MS);
      else await this.workflows.end(id, "cancel");
      isCancelled = true;
    }
  }

  /** The answer names its question, since someone else may have answered the one that the user saw. */
  async answer(id: string, questionId: string, answer: ApprovalAnswer): Promise<StoredQuestion> {
    const { question } = await this.look(id);
    this.history.require(id);
    if (!question) throw new FabricError("unknown_question", `Run ${id} is not waiting for an answer from Temporal.`);
    if (question.id !== questionId)
      throw new FabricError(
        "unknown_question",
        `Run ${id} waits with another question, so nothing was answered. \`fabric-exec runs show ${id}\` shows it.`,
      );
    await sendAnswer(this.workflows, id, { question: question.id, answer });
    return question;
  }

  async #warnIfNoWorker(): Promise<void> {
    const { address, taskQueue } = this.workflows.connection.settings;
    if ((await this.workflows.workers()).length === 0)
      this.options.onNotice(
        `No worker serves "${taskQueue}" at ${address}. Runs wait until \`fabric-exec worker\` does.`,
      );
  }
}
