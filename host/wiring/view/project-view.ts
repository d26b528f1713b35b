import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import type { UndoReport } from "../../../guest-types/run-control.js";
import { inSlices } from "../../../platform/scheduler/time-slices.js";
import type { TemporalSettings } from "../../../platform/temporal/connection.js";
import { Home } from "../../config/home.js";
import { projectOf } from "../../config/saved-rules.js";
import { History } from "../../journal/history.js";
import { Journal } from "../../journal/journal.js";
import { createFabric } from "../fabric.js";
import type { Fabric, FabricOptions } from "../fabric-types.js";
import { stopText, stopWithChildren } from "../stop-run.js";
import { ProjectAgents } from "./agents.js";
import { runFileDiffs, undoPreview } from "./diffs.js";
import { OpenQuestions } from "./questions.js";
import type { QueueRuns } from "./queue.js";
import { ProjectRuns } from "./runs.js";
import { ProjectTasks } from "./tasks.js";
import type { FileDiff, Now, RunPage, RunQuery, RunView, UndoPreview } from "./types.js";

export type ViewOptions = Pick<FabricOptions, "cwd" | "home" | "config" | "onNotice">;

/** The user makes these calls by a click in the view, so they need no approval. */
const OWN_CALLS = ["agents.steer", "agents.followUp"];

/** All the work in one project, whichever process does it. While this is open, runs can put their questions to it. */
export class ProjectView {
  readonly project: string;
  readonly questions: OpenQuestions;
  readonly agents: ProjectAgents;
  readonly tasks: ProjectTasks;
  readonly #home: Home;
  readonly #history: History;
  readonly #runs: ProjectRuns;
  readonly #queue: QueueRuns | undefined;

  static async open(options: ViewOptions): Promise<ProjectView> {
    const fabric = await createFabric({ ...options, mcpServers: false, allow: OWN_CALLS });
    try {
      const remote = fabric.config.temporal.address === undefined ? undefined : await import("./queue.js");
      return new ProjectView(fabric, options, remote?.QueueRuns);
    } catch (error) {
      await fabric.close();
      throw error;
    }
  }

  private constructor(
    private readonly fabric: Fabric,
    private readonly options: ViewOptions,
    Queue: typeof QueueRuns | undefined,
  ) {
    this.#home = new Home(options);
    this.project = projectOf(this.#home);
    this.#history = new History(new Journal(this.#home, (error) => options.onNotice?.(errorMessage(error))));
    this.questions = new OpenQuestions(this.#home);
    const settings = { ...fabric.config.temporal } as TemporalSettings;
    this.#queue = Queue && new Queue(this.#history, settings, (message) => options.onNotice?.(message));
    this.#runs = new ProjectRuns(this.#history, this.project, this.#queue?.ids);
    const workspaces = (): string[] => this.#runs.workspaces;
    this.agents = new ProjectAgents(fabric, this.#home, workspaces);
    this.tasks = new ProjectTasks(this.#home, workspaces);
  }

  /** A part that cannot be read is left empty, and the cause is given in `problems`. */
  async now(): Promise<Now> {
    const problems = new Set(this.#queue?.problems());
    const part = async <Item>(read: () => Item[] | Promise<Item[]>): Promise<Item[]> => {
      try {
        return await read();
      } catch (error) {
        problems.add(errorMessage(error));
        return [];
      }
    };
    const running = await part(async () => (await this.#currentRuns()).running());
    const participants = await part(() => this.agents.participants());
    const tasks = await part(() => this.tasks.list());
    const questions = await part(() => this.questions.list());
    return { project: this.project, participants, running, tasks, questions, problems: [...problems] };
  }

  /** Each value differs from the one before if its part has changed, as of the last `now`. */
  async versions(): Promise<{ runs: number; agents: string }> {
    return { runs: this.#runs.version, agents: await this.agents.stamp().catch(errorMessage) };
  }

  async listRuns(query: RunQuery, signal?: AbortSignal): Promise<RunPage> {
    return (await this.#currentRuns()).list(query, signal);
  }

  async run(id: string, after?: number): Promise<RunView> {
    await this.#runs.refresh();
    await this.#queue?.watch(id);
    const run = await (await this.#currentRuns()).show(id, after);
    return { ...run, children: await this.agents.childrenOf(id, run.startedAt) };
  }

  async diff(id: string): Promise<FileDiff[]> {
    await this.workspaceOf(id);
    return inSlices(runFileDiffs(this.#history, id));
  }

  async undoPreview(id: string): Promise<UndoPreview> {
    await this.workspaceOf(id);
    return undoPreview(this.#history, id);
  }

  async undo(id: string, digest?: string): Promise<UndoReport> {
    if (digest !== undefined && digest !== (await this.undoPreview(id)).digest)
      throw new FabricError(
        "undo_failed",
        "Nothing was undone: the plan has changed since it was shown. Check it again.",
      );
    return this.#inWorkspaceOf(id, (fabric) => fabric.undo(id));
  }

  stop(id: string): Promise<string> {
    const stop = async (fabric: Fabric): Promise<string> => stopText(await stopWithChildren(fabric, id));
    // The workspace of a run on Temporal need not be on this machine.
    return this.#queue?.ids.has(id) ? stop(this.fabric) : this.#inWorkspaceOf(id, stop);
  }

  /** Throws for a run that is not the project's. */
  async workspaceOf(id: string): Promise<string> {
    return (await this.#currentRuns()).require(id).workspace;
  }

  async close(): Promise<void> {
    await this.#queue?.close();
    this.questions.close();
    await Promise.all([this.agents.close(), this.fabric.close(), this.#history.journal.close()]).finally(() =>
      this.#home.close(),
    );
  }

  async #currentRuns(): Promise<ProjectRuns> {
    await this.#runs.refresh();
    return this.#runs;
  }

  /** A run's children, and the record of its undo, belong to its own workspace. */
  async #inWorkspaceOf<Result>(id: string, work: (fabric: Fabric) => Promise<Result>): Promise<Result> {
    const cwd = await this.workspaceOf(id);
    if (cwd === this.fabric.cwd) return work(this.fabric);
    const fabric = await createFabric({ ...this.options, cwd, mcpServers: false });
    return work(fabric).finally(() => fabric.close());
  }
}
