// A Fabric's `BackgroundRunner`. Nothing of Temporal is loaded until a server is named and needed.

import { resolve } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import type { WorkspaceSource } from "../../../platform/checkout/source.js";
import { lenientLocation } from "../../../platform/fs/paths.js";
import type { TemporalSettings } from "../../../platform/temporal/connection.js";
import type { RunWorkflows } from "../../../platform/temporal/workflows.js";
import { oneLine } from "../../../platform/values/clip.js";
import type { Config } from "../../config/schema.js";
import type { History } from "../../journal/history.js";
import { CopiedRun, runIsElsewhere } from "../../journal/remote/copied-run.js";
import { REMOTE_OWNER } from "../../journal/remote/records.js";
import { BRIEF_CHARS } from "../../journal/run-rows.js";
import type { ApprovalAnswer, ApprovalRequest, Approve } from "../../model/approval.js";
import type { Run } from "../../model/run.js";
import type { BackgroundRunner, OpenQuestion } from "../../runs/background-runner.js";
import type { FollowedRuns } from "./follower.js";
import type { Checkpoint, Submission } from "./records.js";
import type { Authority } from "./submitter.js";
import type { TemporalRuns } from "./temporal-runs.js";

export interface RunnerOptions extends Pick<FollowedRuns, "inTurn"> {
  history: History;
  config: Config;
  authority(): Promise<Authority | { reason: string }>;
  approve: Approve;
  /** Reports that a run has gone to the server, or that its result has come back. */
  setWorking(run: Run, isWorking: boolean): void;
  onNotice(message: string): void;
  /** Set for the Fabric of an attempt, which uses its worker's connection, asks nobody and has no conversation. */
  attempt?: { id: string; submission: Submission; workflows: RunWorkflows<Checkpoint> };
}

export async function openWorkflows(settings: TemporalSettings): Promise<RunWorkflows<Checkpoint>> {
  const { TemporalConnection } = await import("../../../platform/temporal/connection.js");
  const { RunWorkflows } = await import("../../../platform/temporal/workflows.js");
  return new RunWorkflows(await TemporalConnection.open(settings));
}

export class TemporalRunner implements BackgroundRunner {
  /** By their settings, since those follow the config file, and runs on an earlier server are still followed. */
  readonly #servers = new Map<string, Promise<TemporalRuns>>();
  readonly #deliveries = new Map<string, { deliver(): Promise<void>; delivered?: Promise<void> }>();
  readonly #submissions = new Set<Promise<void>>();

  constructor(private readonly options: RunnerOptions) {}

  get isSet(): boolean {
    return this.options.attempt !== undefined || this.options.config.temporal.address !== undefined;
  }

  get pending(): string[] {
    return [...this.#deliveries].flatMap(([id, { delivered }]) => (delivered ? [] : id));
  }

  async submit(run: Run, timeoutMs: number, named: WorkspaceSource | undefined, deliver: () => Promise<void>) {
    const { history, attempt, onNotice, setWorking } = this.options;
    const authority = await this.#authorityFor(run);
    if ("reason" in authority) {
      const message = `The run cannot go to a worker: ${authority.reason}.`;
      if (named) throw new FabricError("unsupported", `${message} Only a worker can give it another workspace.`);
      if (!run.principal && !run.replay) onNotice(`${message} It runs on this machine.`);
      return false;
    }
    const { workspace } = history.journal.home;
    const { code = "", payloads, agentBudget, tokenBudget } = run.input;
    const submission: Submission = {
      startedAt: run.startedAt,
      brief: oneLine(code, BRIEF_CHARS),
      workspace:
        typeof named === "string"
          ? lenientLocation(resolve(workspace, named))
          : (named ?? attempt?.submission.workspace ?? workspace),
      origin: attempt?.submission.origin ?? workspace,
      ancestors: attempt ? [...attempt.submission.ancestors, attempt.id] : [],
      parent: run.parent,
      limits: { timeoutMs, agentBudget, tokenBudget },
      authority,
    };
    const kernel = run.kernel === "typescript" ? undefined : run.kernel;
    const server = await this.server();
    const start = { code, kernel, payloads, background: true, seed: run.seed, scope: authority.scope };
    if (run.ending) return true;
    const sending = server
      .submit(run.id, submission, start)
      .then(() => run.ending && server.workflows.end(run.id, "terminate"));
    this.#submissions.add(sending);
    await sending.finally(() => this.#submissions.delete(sending));
    if (!run.ending && !attempt) {
      setWorking(run, true);
      this.#deliveries.set(run.id, { deliver: () => deliver().finally(() => setWorking(run, false)) });
      server.follower.follow(run.id).catch(() => {});
    }
    return true;
  }

  has(id: string): boolean {
    return this.options.history.find(id)?.owner === REMOTE_OWNER;
  }

  async copy(id: string): Promise<void> {
    const { history } = this.options;
    const known = history.find(id);
    if (known && (known.owner !== REMOTE_OWNER || known.status !== "running"))
      return this.#deliveries.get(id)?.delivered;
    const state = known && new CopiedRun(history.journal, id).last("remote");
    if (this.isSet) await (await this.server()).look(id);
    else if (state) throw runIsElsewhere(id, state);
  }

  async copyLatest(limit: number): Promise<string[]> {
    return (await this.server()).copyLatest(limit);
  }

  async follow(id: string, signal: AbortSignal): Promise<void> {
    await (await this.server()).follower.follow(id, signal);
  }

  async stop(id: string, signal: AbortSignal): Promise<void> {
    await (await this.server()).stop(id, signal);
  }

  async question(id: string): Promise<OpenQuestion | undefined> {
    if (!this.isSet || !this.has(id)) return undefined;
    const { question } = await (await this.server()).look(id);
    return question && { id: question.id, ...question.request };
  }

  async answer(id: string, questionId: string, answer: ApprovalAnswer): Promise<ApprovalRequest> {
    await this.copy(id);
    if (!this.isSet) throw new FabricError("usage", "Only a run on Temporal waits like that. Pass --temporal ADDRESS.");
    return (await (await this.server()).answer(id, questionId, answer)).request;
  }

  /** Runs on Temporal go on, except one that was cancelled on its way there. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#submissions);
    for (const opened of await Promise.allSettled(this.#servers.values())) {
      if (opened.status === "rejected") continue;
      opened.value.follower.close();
      if (!this.options.attempt) await opened.value.workflows.connection.close();
    }
  }

  server(): Promise<TemporalRuns> {
    const settings = { ...this.options.config.temporal } as TemporalSettings;
    const key = JSON.stringify(settings);
    const opening = this.#servers.get(key) ?? this.#open(settings);
    this.#servers.set(key, opening);
    opening.catch(() => this.#servers.delete(key));
    return opening;
  }

  async #open(settings: TemporalSettings): Promise<TemporalRuns> {
    const { history, attempt, approve, inTurn, onNotice } = this.options;
    const { TemporalRuns } = await import("./temporal-runs.js");
    return new TemporalRuns(history, attempt?.workflows ?? (await openWorkflows(settings)), {
      origin: attempt?.submission.origin ?? history.journal.home.workspace,
      approve: attempt ? undefined : approve,
      inTurn,
      onNotice: attempt ? () => {} : onNotice,
      onEnded: async (id) => {
        const delivery = this.#deliveries.get(id);
        if (!delivery) return;
        delivery.delivered ??= delivery.deliver().finally(() => this.#deliveries.delete(id));
        await delivery.delivered;
      },
    });
  }

  async #authorityFor({ principal, input, nativeRefusal }: Run): Promise<Authority | { reason: string }> {
    if (!this.isSet) return { reason: "no server is named, by --temporal or temporal.address" };
    if (principal || nativeRefusal) return { reason: "it is a child agent's, whose limits hold only here" };
    if (input.resume !== undefined) return { reason: "it resumes another run" };
    return this.options.authority();
  }
}
