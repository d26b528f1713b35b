// What a client can do with the workflows of runs. Reading one needs no worker.
import pLimit from "p-limit";
import { FabricError } from "../../guest-types/errors.js";
import { eventsOf, type HistoryEvent, type TemporalConnection } from "./connection.js";
import { QUESTION_SIGNAL, RUN_WORKFLOW, type Step, WORKFLOW_PREFIX } from "./contract.js";

export interface WorkflowState<Checkpoint> {
  checkpoint: Checkpoint;
  /** A worker has the run, or had it until its lease ran out. */
  isHeld: boolean;
  /** Set once the workflow has ended. `failure` is the reason if a worker could not read the run. */
  closed?: { at: number; failure?: string };
}

// Values of the enums of Temporal's API.
const STATUS_RUNNING = 1;
const ACTIVITY_SCHEDULED = 1;
const ALL_EVENTS = 1;
const ONLY_LAST_EVENT = 2;

const PAGE_EVENTS = 20;
/** The server limits the long polls of a namespace. One ends after 20 s, so each watcher gets its turn. */
const MAX_LONG_POLLS = 400;
/** A workflow task may go to a frozen worker, which then delays the run by this much. */
const WORKFLOW_TASK_TIMEOUT_MS = 3000;

function isLastEvent(event: HistoryEvent): boolean {
  return Boolean(
    event.workflowExecutionCompletedEventAttributes ??
      event.workflowExecutionFailedEventAttributes ??
      event.workflowExecutionCanceledEventAttributes ??
      event.workflowExecutionTerminatedEventAttributes ??
      event.workflowExecutionTimedOutEventAttributes,
  );
}

export class RunWorkflows<Checkpoint> {
  readonly #longPolls = pLimit(MAX_LONG_POLLS);

  constructor(readonly connection: TemporalConnection) {}

  async seal(id: string, value: unknown): Promise<string> {
    return (await this.connection.sealer.seal(id, value)).toString("base64");
  }

  open<Value = Checkpoint>(id: string, sealed: string): Promise<Value> {
    return this.connection.sealer.open(id, Buffer.from(sealed, "base64"));
  }

  async start(id: string, checkpoint: Checkpoint): Promise<void> {
    const { taskQueue } = this.connection.settings;
    const options = { workflowId: WORKFLOW_PREFIX + id, taskQueue, workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS };
    const args: [Step] = [{ checkpoint: await this.seal(id, checkpoint), isFirst: true }];
    await this.connection.request(({ workflow }) => workflow.start(RUN_WORKFLOW, { ...options, args }));
  }

  /** Gives undefined if there is no such run. */
  async read(id: string): Promise<WorkflowState<Checkpoint> | undefined> {
    const described = await this.#describe(id);
    if (!described) return undefined;
    const { info, attempt, beat } = described;
    const { status, closeTime } = info ?? {};
    const { step, failure } = beat ? { step: beat, failure: undefined } : await this.#lastStep(id);
    const at = Number(closeTime?.seconds) * 1000 + Math.round((closeTime?.nanos ?? 0) / 1e6);
    const closed = status === STATUS_RUNNING ? undefined : { at, failure };
    const isHeld = !closed && attempt !== undefined && attempt.state !== ACTIVITY_SCHEDULED;
    return { checkpoint: await this.open(id, step.checkpoint), isHeld, closed };
  }

  /** What the attempt in progress has last stored. */
  async storedStep(id: string): Promise<Step | undefined> {
    return (await this.#describe(id))?.beat;
  }

  /** The ids of the task queue's runs, the newest first. */
  async list(limit: number, { onlyRunning = false } = {}): Promise<string[]> {
    const status = onlyRunning ? "= 'Running'" : "!= 'ContinuedAsNew'";
    const taskQueue = JSON.stringify(this.connection.settings.taskQueue);
    const query = `WorkflowType = '${RUN_WORKFLOW}' AND TaskQueue = ${taskQueue} AND ExecutionStatus ${status}`;
    return this.connection.request(async ({ workflow }) => {
      const ids: string[] = [];
      for await (const { workflowId } of workflow.list({ query, pageSize: Math.min(limit, 1000) }))
        if (ids.push(workflowId.slice(WORKFLOW_PREFIX.length)) >= limit) break;
      return ids;
    });
  }

  /** The values of the signals of one name that the run's current history has. */
  async signals(id: string, name: string): Promise<string[]> {
    const events = eventsOf((nextPageToken) =>
      this.connection.request(({ workflowService }) =>
        workflowService.getWorkflowExecutionHistory({ ...this.#target(id), nextPageToken }),
      ),
    );
    const values: string[] = [];
    for await (const event of events) values.push(...this.#signalsIn(event, name));
    return values;
  }

  /** Resolves once the run has ended, or if there is none. `listener` gets each signal of one name, past ones too. */
  async untilClosed(
    id: string,
    signal: AbortSignal,
    listener?: [name: string, (value: string) => void],
  ): Promise<void> {
    const historyEventFilterType = listener ? ALL_EVENTS : ONLY_LAST_EVENT;
    // After a workflow has continued as new, its last page has no token, so the next request starts on the new history.
    for (let nextPageToken: Uint8Array | undefined; ; ) {
      const request = { ...this.#target(id), waitNewEvent: true, historyEventFilterType, nextPageToken };
      const page = await this.#longPolls(() =>
        this.connection.poll(({ workflowService }) => workflowService.getWorkflowExecutionHistory(request), signal),
      );
      const events = page?.history?.events ?? [];
      if (!page || events.some(isLastEvent)) return;
      if (listener) for (const value of events.flatMap((one) => this.#signalsIn(one, listener[0]))) listener[1](value);
      nextPageToken = page.nextPageToken;
    }
  }

  /** It does nothing for a run that has ended. */
  async signal(id: string, name: string, value: string): Promise<void> {
    await this.connection.requestIfFound(({ workflow }) =>
      workflow.getHandle(WORKFLOW_PREFIX + id).signal(name, value),
    );
  }

  /** `cancel` asks the run's worker to stop it. `terminate` needs no worker. */
  async end(id: string, how: "cancel" | "terminate"): Promise<void> {
    await this.connection.requestIfFound<unknown>(({ workflow }) => workflow.getHandle(WORKFLOW_PREFIX + id)[how]());
  }

  /** The identities of the workers that have polled the task queue lately. */
  async workers(): Promise<string[]> {
    const { namespace, taskQueue: name } = this.connection.settings;
    const { pollers } = await this.connection.request(({ workflowService }) =>
      workflowService.describeTaskQueue({ namespace, taskQueue: { name } }),
    );
    const since = Date.now() / 1000 - 90;
    return pollers.flatMap(
      ({ identity, lastAccessTime }) => (Number(lastAccessTime?.seconds) > since && identity) || [],
    );
  }

  #target(id: string): { namespace: string; execution: { workflowId: string } } {
    return { namespace: this.connection.settings.namespace, execution: { workflowId: WORKFLOW_PREFIX + id } };
  }

  async #describe(id: string) {
    const described = await this.connection.requestIfFound(({ workflowService }) =>
      workflowService.describeWorkflowExecution(this.#target(id)),
    );
    const attempt = described?.pendingActivities.find(({ activityType }) => activityType?.name === "attempt");
    const beat = this.connection.firstOf<Step>(attempt?.heartbeatDetails);
    return described && { info: described.workflowExecutionInfo, attempt, beat };
  }

  #signalsIn(event: HistoryEvent, name: string): string[] {
    const { workflowExecutionSignaledEventAttributes: sent, workflowExecutionStartedEventAttributes: start } = event;
    if (start && name === QUESTION_SIGNAL) return this.connection.firstOf<Step>(start.input)?.askers ?? [];
    return sent?.signalName === name ? [this.connection.firstOf<string>(sent.input) ?? []].flat() : [];
  }

  /** The result of `saveStep` counts only if the attempt then ended with no step of its own. */
  async #lastStep(id: string): Promise<{ step: Step; failure?: string }> {
    const { connection } = this;
    const request = { ...this.#target(id), maximumPageSize: PAGE_EVENTS };
    const events = eventsOf((nextPageToken) =>
      connection.request(({ workflowService }) =>
        workflowService.getWorkflowExecutionHistoryReverse({ ...request, nextPageToken }),
      ),
    );
    let failure: string | undefined;
    let isStepLost = false;
    for await (const event of events) {
      const failed = event.activityTaskFailedEventAttributes?.failure;
      if (failed?.applicationFailureInfo?.nonRetryable) failure ??= failed.message ?? undefined;
      isStepLost ||= Boolean(failed ?? event.activityTaskCanceledEventAttributes);
      const found = connection.firstOf<(Partial<Step> & { saved?: Step }) | undefined>(
        event.activityTaskCompletedEventAttributes?.result ??
          event.activityTaskTimedOutEventAttributes?.failure?.timeoutFailureInfo?.lastHeartbeatDetails ??
          event.workflowExecutionStartedEventAttributes?.input,
      );
      const step = (isStepLost && found?.saved) || found;
      if (step?.checkpoint) return { step: step as Step, failure };
    }
    throw new FabricError("unreadable_run", `The workflow of run ${id} was not started by fabric-exec.`);
  }
}
