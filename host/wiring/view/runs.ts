// The runs of all of a project's workspaces, and those of its task queue on Temporal.
import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import { LISTED_FILES } from "../../../guest-types/run-control.js";
import { isAtOrBelow } from "../../../platform/fs/paths.js";
import { inSlices } from "../../../platform/scheduler/time-slices.js";
import { projectOf } from "../../config/saved-rules.js";
import { liveOutputOf } from "../../gate/live-output.js";
import { JournalBrowser } from "../../journal/browser.js";
import type { History } from "../../journal/history.js";
import { type StoredCall, type StoredRun, UNDONE } from "../../journal/records.js";
import { CopiedRun } from "../../journal/remote/copied-run.js";
import { recordOf } from "../../journal/stored-call.js";
import { beyondUndo } from "../../recovery/beyond-undo.js";
import { recoverSnapshots } from "../../recovery/commands/snapshots.js";
import { displayPath, summaryOf } from "../../runs/report.js";
import type { RunningRow, RunPage, RunQuery, RunRow, RunView, ViewCall } from "./types.js";

const PAGE_RUNS = 50;
const ACTIVE_CALLS_SHOWN = 5;

/** A run that is going, with the calls that were in flight at `position`. */
interface Followed {
  run: StoredRun;
  position: number;
  callCount: number;
  inFlight: Map<number, ViewCall>;
}

export class ProjectRuns {
  readonly #browser: JournalBrowser;
  readonly #isInProject = new Map<string, boolean>();
  readonly #followed = new Map<string, Followed>();
  #position: number | undefined;
  #queuedCount = 0;
  /** It grows whenever a run has been added or changed. */
  version = 0;

  constructor(
    private readonly history: History,
    private readonly project: string,
    private readonly queued: ReadonlySet<string> = new Set(),
  ) {
    this.#browser = new JournalBrowser(history);
    this.#isInProject.set(history.journal.home.workspace, true);
  }

  /** The view's own workspace is always among them. */
  get workspaces(): string[] {
    return [...this.#isInProject].flatMap(([path, isIn]) => (isIn ? path : []));
  }

  /** Takes in what the journal has gained. The other methods rely on it. */
  async refresh(): Promise<void> {
    const { history } = this;
    await history.refresh();
    const [before, position] = [this.#position, history.position()];
    const isNew = before === undefined || position < before;
    if (isNew) {
      this.#followed.clear();
      for (const workspace of this.#browser.workspaces()) this.#includes(workspace);
    }
    const changed = isNew ? this.#browser.unfinished() : position > before ? this.#browser.changedSince(before) : [];
    const orphaned = [...this.#followed.values()].filter(({ run }) => !history.isOwned(run));
    for (const { run } of orphaned) this.#followed.delete(run.id);
    const added = this.queued.size > this.#queuedCount ? [...this.queued].slice(this.#queuedCount) : [];
    this.#queuedCount = this.queued.size;
    const own = [...changed.filter((run) => this.#has(run)), ...added.flatMap((id) => history.find(id) ?? [])];
    for (const run of own) {
      if (run.status !== "running") this.#followed.delete(run.id);
      else if (!this.#followed.has(run.id))
        this.#followed.set(run.id, { run, position: 0, callCount: 0, inFlight: new Map() });
    }
    this.#position = position;
    if (isNew || own.length + orphaned.length > 0) this.version++;
  }

  async running(): Promise<RunningRow[]> {
    const running: RunningRow[] = [];
    for (const followed of [...this.#followed.values()]) {
      const { run, inFlight } = followed;
      const position = this.#position ?? 0;
      const { calls } = await this.#since(run.id, followed.position, position);
      followed.position = position;
      for (const call of calls) {
        followed.callCount = Math.max(followed.callCount, call.index + 1);
        if (call.outcome === "running") inFlight.set(call.index, call);
        else inFlight.delete(call.index);
      }
      const activeCalls = [...inFlight.values()].slice(0, ACTIVE_CALLS_SHOWN).map((call) => {
        const { index, ref, summary, output } = this.#withOutput(run, call);
        return { index, ref, summary, output };
      });
      running.push({ ...this.#rowOf(run), callCount: followed.callCount, activeCalls, activeCount: inFlight.size });
    }
    return running.sort((a, b) => a.startedAt - b.startedAt);
  }

  async list({ search = "", cursor, limit = PAGE_RUNS, ...filter }: RunQuery, signal?: AbortSignal): Promise<RunPage> {
    const words = search.split(/[\s\0]+/).filter(Boolean);
    const { workspaces } = this;
    const found = await inSlices(
      this.#browser.search({ ...filter, workspaces, ids: [...this.queued], words }, limit + 1, cursor),
      signal,
    );
    const runs = found.slice(0, limit).map((run) => this.#rowOf(run));
    return { runs, next: found.length > limit ? runs.at(-1)?.id : undefined };
  }

  /** Throws for a run that is not the project's. */
  require(id: string): StoredRun {
    const run = this.history.require(id);
    if (this.#has(run)) return run;
    throw new FabricError("unknown_run", `Run ${id} belongs to another project.`, {
      hint: `To see it, run \`fabric-exec ui\` in ${run.workspace}.`,
    });
  }

  async show(id: string, after?: number): Promise<Omit<RunView, "children">> {
    const { history } = this;
    if (this.require(id).status === "interrupted") await recoverSnapshots(history);
    // The row is read first, so that the entries of a run that reads as ended are all there.
    const run = this.require(id);
    const position = history.position();
    const isRunning = run.status === "running";
    const live = await this.#since(id, after ?? 0, position);
    const stored = isRunning ? undefined : history.entry(id, "end");
    const end = stored && (await inSlices(history.whole(id, stored)));
    const { code, agent, kernel = "typescript" } = history.entry(id, "start") ?? {};
    const chain = history.chain(id);
    const { checkout } = new CopiedRun(history.journal, id).last("remote") ?? {};
    const isHere = !this.queued.has(id) || existsSync(run.workspace);
    const isIdle = isHere && !checkout && !chain.some(({ status }) => status === "running");
    const hasChanges = chain.some((one) => one.undone !== UNDONE && history.firstChangedFiles(one.id, 1).length > 0);
    // A command's output changes with no new entry, so the calls in flight are always sent.
    const sent = new Set(live.calls.map(({ index }) => index));
    const inFlight = [...(this.#followed.get(id)?.inFlight.values() ?? [])].filter(({ index }) => !sent.has(index));
    const isCurrent = (this.#followed.get(id)?.position ?? 0) >= (after ?? 0);
    return {
      ...this.#rowOf(run),
      ...(isRunning ? { irreversible: [], uncovered: [] } : await inSlices(beyondUndo(history, [run]))),
      position,
      code: after === undefined ? code : undefined,
      kernel,
      error: end?.error,
      text: end?.text,
      calls: [...(isRunning && isCurrent ? inFlight : []), ...live.calls].map((call) => this.#withOutput(run, call)),
      ...(end ? { logs: end.logs, logsFrom: 0 } : { logs: live.logs, logsFrom: live.logsFrom }),
      conflicts: end?.conflicts ?? [],
      changeCount: this.#browser.changeCount(id),
      resumedBy: chain.find(({ resumes }) => resumes === id)?.id,
      started: (await inSlices(history.entries(id, "started"))).map((started) => started.id),
      can: {
        stop: isRunning,
        undo: isIdle && hasChanges,
        resume: isIdle && code !== undefined && !agent && !run.undone && !/^(?:completed|rejected)$/.test(run.status),
      },
    };
  }

  #has({ id, workspace }: StoredRun): boolean {
    return this.queued.has(id) || this.#includes(workspace);
  }

  /** A folder that is gone, such as a removed worktree, counts if it lay within the project. */
  #includes(workspace: string): boolean {
    const isIn =
      this.#isInProject.get(workspace) ??
      (existsSync(workspace) ? projectOf({ workspace }) === this.project : isAtOrBelow(workspace, this.project));
    this.#isInProject.set(workspace, isIn);
    return isIn;
  }

  async #since(id: string, after: number, last: number): Promise<Pick<RunView, "calls" | "logs" | "logsFrom">> {
    const calls = new Map<number, ViewCall>();
    const logs: string[] = [];
    let logsFrom: number | undefined;
    for (const { kind, body } of after < last ? await inSlices(this.#browser.liveEntries(id, after, last)) : []) {
      for (const call of kind === "calls" ? body : body.calls) calls.set(call.index, recordOf(call as StoredCall));
      if (kind !== "progress") continue;
      logsFrom ??= body.logsFrom;
      logs.push(...body.logs);
    }
    return { calls: [...calls.values()], logs, logsFrom: logsFrom ?? Number.MAX_SAFE_INTEGER };
  }

  #withOutput({ id, workspace, status }: StoredRun, call: ViewCall): ViewCall {
    if (status !== "running" || call.outcome !== "running" || call.risk === "read") return call;
    return { ...call, output: liveOutputOf({ path: this.history.journal.home.path, workspace }, id, call.index) };
  }

  #rowOf(run: StoredRun): RunRow {
    const copy = new CopiedRun(this.history.journal, run.id);
    const checkout = copy.last("remote")?.checkout;
    const patched = checkout && copy.last("patch")?.files.map((path) => join(run.workspace, path));
    const files = patched ?? this.history.firstChangedFiles(run.id, LISTED_FILES + 1);
    return {
      ...summaryOf(run),
      startedAt: run.started,
      workspace:
        checkout?.git ?? (this.#includes(run.workspace) ? relative(this.project, run.workspace) : run.workspace),
      agent: this.#browser.agentOf(run.id),
      changedFiles: files.slice(0, LISTED_FILES).map((path) => displayPath(run.workspace, path)),
      changedMore: files.length > LISTED_FILES,
    };
  }
}
