// `fabric-exec worker`: takes runs from Temporal, and makes one attempt at each.
import { rmSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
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
const RETRY_MS = 500;
/** Temporal's limit. */
const MAX_IDENTITY_CHARS = 1000;
/** These pass, or another worker may not have them. */
const TRANSIENT_ERRORS = ["temporal_unavailable", "journal_unavailable", "cancelled"];

/** The identity lists the workspaces, so that other workers can tell whether to leave a run to this one. */
function identityOf(workspaces: string[]): string {
  const name = `${process.pid}@${hostname()}`;
  const identity = `${name} ${JSON.stringify(workspaces.map(withoutCredentials))}`;
  return Buffer.byteLength(identity) <= MAX_IDENTITY_CHARS ? identity : name;
}

function mayServe(identity: string, workspace: WorkspaceSource): boolean {
  return tryOr(() => servesWorkspace(JSON.parse(identity.slice(identity.indexOf(" "))), workspace), true);
}

class Worker {
  readonly identity: string;
  #attempts = 0;

  constructor(
    private readonly settings: WorkerSettings,
    private readonly home: Home,
    private readonly workflows: RunWorkflows<Checkpoint>,
    private readonly sharedLanguages: AttemptContext["parts"]["sharedLanguages"],
  ) {
    this.identity = identityOf(settings.workspaces);
  }

  async take(id: string, step: Step, lease: Lease): Promise<void> {
    const { report } = this.settings;
    let checkpoint: Checkpoint | undefined;
    try {
      checkpoint = await this.workflows.open<Checkpoint>(id, step.checkpoint);
      const status = await this.#attempt(id, checkpoint, lease);
      if (status) report(`Run ${id}: ${status === "running" ? "suspended" : status}.`);
    } catch (error) {
      report(`Run ${id}: ${errorMessage(error)}`);
      if (!checkpoint) return lease.fail(errorMessage(error), { isFinal: true });
      await sleep(RETRY_MS);
      await lease.fail("The attempt failed. The worker's log has the cause.");
    }
  }

  /** Gives undefined if the run is left to another worker. */
  async #attempt(id: string, stored: Checkpoint, lease: Lease): Promise<string | undefined> {
    const { workflows, sharedLanguages } = this;
    const { options, workspaces, draining } = this.settings;
    const records: LogRecord[] = [];
    for await (const [items] of readLog(workflows.connection, id, stored.log))
      for (const item of items) records.push(item);
    const submission = records[0]?.[1] as Submission;
    const isServed = servesWorkspace(workspaces, submission.workspace);
    if (!isServed && (await this.#isServedElsewhere(submission.workspace))) {
      await sleep(RETRY_MS);
      return void (await lease.fail("This worker does not serve the run's workspace."));
    }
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
      // A checkout that has worked before may work again.
      const isTransient =
        TRANSIENT_ERRORS.includes(errorCode(error)) ||
        (errorCode(error) === "worktree_failed" && stored.spentMs !== undefined);
      await checkpoints.giveUp(isTransient ? undefined : toErrorData(error, "internal_error"));
      if (isTransient) throw error;
      return `failed. ${errorMessage(error).replace(/\.$/, "")}`;
    }
  }

  async #isServedElsewhere(workspace: WorkspaceSource): Promise<boolean> {
    return (await this.workflows.workers()).some((other) => other !== this.identity && mayServe(other, workspace));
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
