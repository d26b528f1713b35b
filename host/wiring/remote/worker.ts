// `fabric-exec worker`: takes runs from Temporal, and makes one attempt at each.
import { rmSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { errorCode, errorMessage, FabricError, toErrorData } from "../../../guest-types/errors.js";
import type { WorkspaceSource } from "../../../platform/checkout/source.js";
import { servesWorkspace, withoutCredentials } from "../../../platform/checkout/source.js";
import { namesOrEmpty } from "../../../platform/fs/folder-entries.js";
import type { TemporalSettings } from "../../../platform/temporal/connection.js";
import { type Step, WORKFLOW_FILE } from "../../../platform/temporal/contract.js";
import type { Lease } from "../../../platform/temporal/lease.js";
import { readLog } from "../../../platform/temporal/log.js";
import { runWorker } from "../../../platform/temporal/worker.js";
import type { RunWorkflows } from "../../../platform/temporal/workflows.js";
import { tryOr } from "../../../platform/try-or.js";
import { Home } from "../../config/home.js";
import { loadConfig } from "../../config/load.js";
import { ASSETS } from "../fabric.js";
import type { FabricOptions } from "../fabric-types.js";
import { createLanguages } from "../languages.js";
import { type AttemptContext, RunAttempt } from "./attempt.js";
import { Checkpoints } from "./checkpoints.js";
import type { Checkpoint, LogRecord, Submission } from "./records.js";
import { openWorkflows } from "./runner.js";

export interface WorkerSettings {
  /** For the Fabric of each attempt. */
  options: FabricOptions;
  /** The folders and Git URLs that it may work in. */
  workspaces: string[];
  slots: number;
  draining: AbortSignal;
  report(line: string): void;
}

/** A run that ends this many workers in a row, or cannot be set up this often, is given up. */
const MAX_STALLS = 10;
const MAX_REPORTED = 10_000;
/** Temporal's limit. */
const MAX_IDENTITY_CHARS = 1000;
/** These errors are temporary or local to this worker, so another attempt may succeed. */
const TRANSIENT_ERRORS = ["temporal_unavailable", "journal_unavailable", "cancelled"];

/** Other workers read a worker's key and workspaces from its identity, to tell whether to leave a run to it. */
interface Served {
  key?: string;
  workspaces?: string[];
}

function identityOf(key: string, workspaces: string[]): string {
  const identity = (served: Served): string => `${process.pid}@${hostname()} ${JSON.stringify(served)}`;
  const whole = identity({ key, workspaces: workspaces.map(withoutCredentials) });
  return Buffer.byteLength(whole) <= MAX_IDENTITY_CHARS ? whole : identity({ key });
}

function servedBy(identity: string): Served {
  return tryOr(() => JSON.parse(identity.slice(identity.indexOf(" "))), {});
}

class Worker {
  readonly identity: string;
  #attempts = 0;
  /** The runs that it has reported as left to another worker. */
  readonly #left = new Set<string>();

  constructor(
    private readonly settings: WorkerSettings,
    private readonly home: Home,
    private readonly workflows: RunWorkflows<Checkpoint>,
    private readonly sharedLanguages: AttemptContext["parts"]["sharedLanguages"],
  ) {
    this.identity = identityOf(workflows.connection.sealer.keyId, settings.workspaces);
  }

  async take(id: string, step: Step, lease: Lease): Promise<void> {
    const { report } = this.settings;
    try {
      const status = await this.#attempt(id, step, lease);
      if (status) report(`Run ${id}: ${status === "running" ? "suspended" : status}.`);
    } catch (error) {
      const isUnreadable = errorCode(error) === "unreadable_run";
      const hasOtherKey = ({ key }: Served): boolean => key !== this.workflows.connection.sealer.keyId;
      if (isUnreadable && (await this.#leave(id, step, lease, error, hasOtherKey))) return;
      report(`Run ${id}: ${errorMessage(error)}`);
      if (isUnreadable) await lease.fail(errorMessage(error), { isFinal: true });
      else await lease.fail("The attempt failed. The worker's log has the cause.");
    }
  }

  /** Gives undefined if the run is left to another worker. */
  async #attempt(id: string, step: Step, lease: Lease): Promise<string | undefined> {
    const { workflows, sharedLanguages } = this;
    const { options, workspaces, draining } = this.settings;
    const stored = await workflows.open<Checkpoint>(id, step.checkpoint);
    const records: LogRecord[] = [];
    const submissionOf = (): Submission => records[0]?.[1] as Submission;
    for await (const [items] of readLog(workflows.connection, id, stored.log)) {
      for (const item of items) records.push(item);
      if (!servesWorkspace(workspaces, submissionOf().workspace)) break;
    }
    const submission = submissionOf();
    const isServed = servesWorkspace(workspaces, submission.workspace);
    const mayServe = ({ key, workspaces: theirs }: Served): boolean =>
      key === workflows.connection.sealer.keyId && (!theirs || servesWorkspace(theirs, submission.workspace));
    if (!isServed && (await this.#leave(id, step, lease, notServed(submission.workspace), mayServe))) return undefined;
    const checkpoint = { ...stored, stalls: (stored.stalls ?? 0) + 1 };
    const checkpoints = new Checkpoints(workflows, id, lease, checkpoint);
    try {
      if (!isServed) throw notServed(submission.workspace);
      if (checkpoint.stalls > MAX_STALLS)
        throw new FabricError("runtime_crashed", `${MAX_STALLS} attempts in a row ended before it got any further.`);
      const recordsFolder = this.home.folder("attempts", `${this.home.owners.self()}.${this.#attempts++}`);
      const parts = { recordsFolder, sharedLanguages };
      const context = { id, submission, checkpoint, checkpoints, lease, workflows, options, parts, draining };
      return await new RunAttempt(context).run(records);
    } catch (error) {
      // A checkout that has worked before may work again. A cancelled run ends as such, since Temporal will not retry it.
      const isTransient =
        lease.cancelled.aborted ||
        TRANSIENT_ERRORS.includes(errorCode(error)) ||
        (errorCode(error) === "worktree_failed" && stored.spentMs !== undefined);
      await checkpoints.giveUp(isTransient ? undefined : toErrorData(error, "internal_error"));
      if (isTransient) throw error;
      return `failed. ${errorMessage(error).replace(/\.$/, "")}`;
    }
  }

  /** Gives false, and keeps the lease, for a run that has not begun and that no other worker may take. */
  async #leave(id: string, step: Step, lease: Lease, why: unknown, mayTake: (other: Served) => boolean) {
    const isTakenBy = (workers: string[]): boolean =>
      workers.some((one) => one !== this.identity && mayTake(servedBy(one)));
    if (step.isFirst && !(await this.workflows.workers().then(isTakenBy, () => true))) return false;
    const reason = errorCode(why) === "denied" ? "This one does not serve its workspace." : errorMessage(why);
    if (!this.#left.has(id)) this.settings.report(`Run ${id}: left to another worker. ${reason}`);
    if (this.#left.add(id).size > MAX_REPORTED) this.#left.clear();
    await lease.fail("The run was left to another worker.");
    return true;
  }
}

function notServed(workspace: WorkspaceSource): FabricError {
  const name = typeof workspace === "string" ? workspace : withoutCredentials(workspace.git);
  return new FabricError("denied", `No worker serves ${name}.`, {
    hint: `Start one with \`fabric-exec worker --workspace ${name}\`.`,
  });
}

/** A killed worker leaves the journals of its attempts. */
function removeDeadAttempts(home: Home): void {
  const folder = join(home.path, "attempts");
  for (const name of namesOrEmpty(folder))
    if (!home.owners.isAlive(name.split(".")[0] as string))
      rmSync(join(folder, name), { recursive: true, force: true });
}

/** Resolves once it has drained. */
export async function serveRuns(settings: WorkerSettings): Promise<void> {
  const { options, workspaces, slots, draining, report } = settings;
  const home = new Home(options);
  const { config } = loadConfig(home, options);
  const { address, taskQueue } = config.temporal;
  if (address === undefined)
    throw new FabricError("usage", "A worker needs a server. Pass --temporal ADDRESS, or set temporal.address.");
  const workflows = await openWorkflows(config.temporal as TemporalSettings);
  // Starting a compiler and an engine for each attempt would cost more than most attempts do.
  const kernels = createLanguages(ASSETS, home, config);
  const { runtime, memoryLimitBytes } = config.executor;
  const worker = new Worker(settings, home, workflows, (wanted) =>
    runtime === "quickjs" && wanted.runtime === runtime && wanted.memoryLimitBytes === memoryLimitBytes
      ? kernels.languages
      : undefined,
  );
  let lastTrouble = "";
  try {
    removeDeadAttempts(home);
    kernels.languages.lease(config.executor.kernel).warm();
    await runWorker(workflows, {
      ...{ identity: worker.identity, slots, draining },
      workflowFile: join(ASSETS, WORKFLOW_FILE),
      cacheFolder: home.folder("cache"),
      attempt: (id, step, lease) => worker.take(id, step, lease),
      onReady: () =>
        report(
          `Ready: ${slots} slots on "${taskQueue}" at ${address}, for ${workspaces.map(withoutCredentials).join(", ")}.`,
        ),
      onTrouble(error) {
        if (errorMessage(error) !== lastTrouble) report(errorMessage(error));
        lastTrouble = errorMessage(error);
      },
    });
  } finally {
    await Promise.all([kernels.close(), workflows.connection.close()]).finally(() => home.close());
  }
}
