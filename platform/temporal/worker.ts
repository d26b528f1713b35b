// Temporal's SDK runs the workflow. Activities are polled here, since each needs a `Lease`, and so that a frozen worker has
// only one poll open: the server would hand it a run for each, and wait out the lease every time.
import { createHash } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type * as Sdk from "@temporalio/worker";
import { POLL_MS, within } from "../async.js";
import { connectionOptions, loadSdk } from "./connection.js";
import { type Step, WORKFLOW_PREFIX, waitQueueOf } from "./contract.js";
import { Lease } from "./lease.js";
import type { RunWorkflows } from "./workflows.js";

export interface WorkerOptions {
  identity: string;
  slots: number;
  workflowFile: string;
  cacheFolder: string;
  /** Makes the worker take no more work. It then ends with its last attempt. */
  draining: AbortSignal;
  /** It must complete or fail the lease, and never rejects. */
  attempt(id: string, step: Step, lease: Lease): Promise<void>;
  onReady(): void;
  onTrouble(error: unknown): void;
}

const RETRY_MS = 1000;
const GATHER_MS_PER_RUN = 20;
const MAX_GATHER_MS = 5000;

/** A bundle must come from the installed version of the SDK, and takes seconds to make, so it is kept. */
async function workflowBundle(sdk: typeof Sdk, { workflowFile, cacheFolder }: WorkerOptions): Promise<string> {
  const require = createRequire(workflowFile);
  const { version } = await loadSdk(async () => require("@temporalio/workflow/package.json"));
  const digest = createHash("sha256").update(readFileSync(workflowFile)).digest("hex").slice(0, 16);
  const codePath = join(cacheFolder, `workflow-${version}-${digest}.js`);
  if (existsSync(codePath)) return codePath;
  const { code } = await sdk.bundleWorkflowCode({ workflowsPath: workflowFile, logger: sdk.Runtime.instance().logger });
  writeFileSync(`${codePath}.${process.pid}`, code);
  renameSync(`${codePath}.${process.pid}`, codePath);
  return codePath;
}

type Work = (id: string, input: unknown, lease: Lease, activity: string) => Promise<void>;

async function serveQueue(
  { connection }: RunWorkflows<unknown>,
  { identity, slots, draining, onTrouble }: WorkerOptions,
  name: string,
  work: Work,
): Promise<void> {
  const request = { namespace: connection.settings.namespace, taskQueue: { name }, identity };
  const active = new Set<Promise<unknown>>();
  while (!draining.aborted) {
    try {
      const task = await connection.poll(
        ({ workflowService }) => workflowService.pollActivityTaskQueue(request),
        draining,
      );
      if (!task?.taskToken.length) continue;
      const id = `${task.workflowExecution?.workflowId}`.slice(WORKFLOW_PREFIX.length);
      const input = connection.firstOf(task.heartbeatDetails) ?? connection.firstOf(task.input);
      const lease = new Lease(connection, task.taskToken, input);
      const done = work(id, input, lease, `${task.activityType?.name}`).finally(() => active.delete(done));
      if (active.add(done).size >= slots) await Promise.race(active);
    } catch (error) {
      if (draining.aborted) break;
      onTrouble(error);
      await sleep(RETRY_MS);
    }
  }
  await Promise.all(active);
}

async function awaitAny(
  workflows: RunWorkflows<unknown>,
  ids: string[],
  lease: Lease,
  draining: AbortSignal,
): Promise<void> {
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, lease.over, draining]);
  try {
    const ends = ids.map((id) => workflows.untilClosed(id, signal));
    await Promise.race(ends);
    // Each wake replays the waiting program, so the ends of a large fan-out are gathered.
    await within(Promise.allSettled(ends), Math.min(GATHER_MS_PER_RUN * ids.length, MAX_GATHER_MS));
    await lease.complete(null);
  } catch {
    await lease.fail("The wait was interrupted.");
  }
  done.abort();
}

function saveStep(workflows: RunWorkflows<unknown>, id: string, lease: Lease): Promise<void> {
  return workflows.storedStep(id).then(
    (saved) => lease.complete({ saved }),
    () => lease.fail("The run could not be read."),
  );
}

/** Submitters and other workers learn of a worker from the server's list of pollers. */
async function untilListed(workflows: RunWorkflows<unknown>, { identity, draining }: WorkerOptions): Promise<void> {
  const isListed = async (): Promise<boolean> => (await workflows.workers()).includes(identity);
  while (!draining.aborted && !(await isListed().catch(() => false))) await sleep(POLL_MS);
}

export async function runWorker(workflows: RunWorkflows<unknown>, options: WorkerOptions): Promise<void> {
  const { settings } = workflows.connection;
  const { namespace, taskQueue } = settings;
  const { identity, draining, onTrouble } = options;
  // This fails at once for a wrong namespace or API key.
  await workflows.workers();
  const sdk = await loadSdk(() => import("@temporalio/worker"));
  const logger = new sdk.DefaultLogger("ERROR", ({ message }) => onTrouble(new Error(`Temporal's SDK: ${message}`)));
  const logging = { filter: sdk.makeTelemetryFilterString({ core: "ERROR", other: "ERROR" }), forward: {} };
  sdk.Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging } });
  const codePath = await workflowBundle(sdk, options);
  const connection = await sdk.NativeConnection.connect(connectionOptions(settings));
  const worker = await sdk.Worker.create({
    ...{ connection, namespace, taskQueue, identity, workflowBundle: { codePath } },
    // A workflow task first waits for the worker that has the workflow cached, which may be dead.
    stickyQueueScheduleToStartTimeout: 1000,
    maxConcurrentWorkflowTaskPolls: 2,
    maxCachedWorkflows: 200,
  });
  const attempts: Work = (id, step, lease) => options.attempt(id, step as Step, lease);
  const waits: Work = (id, ids, lease, activity) =>
    activity === "saveStep" ? saveStep(workflows, id, lease) : awaitAny(workflows, ids as string[], lease, draining);
  await worker
    .runUntil(
      Promise.all([
        untilListed(workflows, options).then(options.onReady),
        serveQueue(workflows, options, taskQueue, attempts),
        serveQueue(workflows, { ...options, slots: Number.POSITIVE_INFINITY }, waitQueueOf(taskQueue), waits),
      ]),
    )
    .finally(() => connection.close());
}
