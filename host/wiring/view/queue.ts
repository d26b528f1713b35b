// Keeps the journal's copies of a task queue's runs up to date for a live view, and posts their questions to it.
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, errorMessage } from "../../../guest-types/errors.js";
import { within } from "../../../platform/async.js";
import type { TemporalSettings } from "../../../platform/temporal/connection.js";
import { QuestionFolder } from "../../gate/approval/live-view/question-folder.js";
import { SharedApprover } from "../../gate/approval/live-view/shared-approver.js";
import type { History } from "../../journal/history.js";
import { REMOTE_OWNER } from "../../journal/remote/records.js";
import type { Approve } from "../../model/approval.js";
import { LOOK_GAP_MS } from "../remote/follower.js";
import { openWorkflows } from "../remote/runner.js";
import { TemporalRuns } from "../remote/temporal-runs.js";

const LISTED_RUNS = 1000;
/** A long history is copied bit by bit, so that it does not hold up the runs that are going. */
const NEW_RUNS_PER_SWEEP = 100;
const SWEEP_PAUSE_MS = 1000;
const WATCHED_RUNS = 4;
const WATCH_MS = 300;
/** A page asks for what is going on many times a second, so after this long none is open. */
const PAGE_GONE_MS = 5000;
const FIRST_COPY_WAIT_MS = 2000;

export class QueueRuns {
  /** The queue's runs that have been seen. It only grows. */
  readonly ids = new Set<string>();
  #problem: string | undefined;
  readonly #ended = new Set<string>();
  #watched: string[] = [];
  #readAt = 0;
  #opened: TemporalRuns | undefined;
  #opening: Promise<TemporalRuns> | undefined;
  readonly #closing = new AbortController();

  constructor(
    private readonly history: History,
    private readonly settings: TemporalSettings,
    private readonly onNotice: (message: string) => void,
  ) {
    void this.#repeat(SWEEP_PAUSE_MS, () => this.#sweep());
    void this.#repeat(WATCH_MS, async () => {
      if (Date.now() - this.#readAt < PAGE_GONE_MS) await Promise.allSettled(this.#watched.map((id) => this.#look(id)));
    });
  }

  /** Why the server cannot be used, if it cannot. A call also counts as a sign of an open page. */
  problems(): string[] {
    this.#readAt = Date.now();
    return this.#problem ? [this.#problem] : [];
  }

  /** The runs that were shown last are copied often. One that the view does not have yet is copied first. */
  async watch(id: string): Promise<void> {
    this.#readAt = Date.now();
    this.#watched = [...new Set([id, ...this.#watched])].slice(0, WATCHED_RUNS);
    const known = this.history.find(id);
    if (this.#problem || (known && (known.owner !== REMOTE_OWNER || this.ids.has(id)))) return;
    await within(Promise.allSettled([this.#look(id)]), FIRST_COPY_WAIT_MS);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#opened?.follower.close();
    await this.#opened?.workflows.connection.close();
  }

  #server(): Promise<TemporalRuns> {
    this.#opening ??= this.#open().catch((error) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening;
  }

  async #open(): Promise<TemporalRuns> {
    const { history, onNotice } = this;
    const { home } = history.journal;
    const views = new SharedApprover(new QuestionFolder(home), undefined, () => {});
    const workflows = await openWorkflows(this.settings);
    if (this.#closing.signal.aborted) await workflows.connection.close();
    const approve: Approve = (request, { signal }) => views.ask(request, signal);
    this.#opened = new TemporalRuns(history, workflows, { origin: home.workspace, approve, onNotice });
    return this.#opened;
  }

  async #repeat(pauseMs: number, work: () => Promise<void>): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      await work().catch((error) => {
        this.#problem = errorMessage(error);
      });
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }

  async #sweep(): Promise<void> {
    const listed = await (await this.#server()).workflows.list(LISTED_RUNS);
    this.#problem = undefined;
    const isDue = (id: string): boolean => !this.#ended.has(id);
    const unseen = listed.filter((id) => isDue(id) && !this.ids.has(id)).slice(0, NEW_RUNS_PER_SWEEP);
    for (const id of [...unseen, ...[...this.ids].filter(isDue)]) {
      const needsRequest = !this.history.find(id)?.ended;
      await this.#look(id);
      if (needsRequest) await sleep(LOOK_GAP_MS, undefined, { signal: this.#closing.signal });
    }
  }

  async #look(id: string): Promise<void> {
    if (this.#ended.has(id)) return;
    const server = await this.#server();
    const now = await server.look(id).catch((error) => {
      if (errorCode(error) !== "unreadable_run") throw error;
      this.onNotice(errorMessage(error));
    });
    if (this.history.find(id)?.owner === REMOTE_OWNER) this.ids.add(id);
    if (!now?.isRunning) this.#ended.add(id);
    if (now?.question) void server.follower.offer(id, undefined, now);
  }
}
