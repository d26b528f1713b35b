// One Fabric's background commands. The provider `pi` starts them, and the provider `tasks` follows them.
import { randomBytes } from "node:crypto";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { cancellation, errorMessage, FabricError } from "../../guest-types/errors.js";
import type { Disclosure } from "../../guest-types/files/disclosure.js";
import type { HomePaths } from "../../guest-types/host-services.js";
import { DAY_MS, KiB } from "../../guest-types/limits.js";
import { onAbort } from "../async.js";
import type { OutputFilter } from "../process/shell.js";
import { plainText } from "../terminal-text.js";
import { oneLine } from "../values/clip.js";
import { loadEnded, removeFiles, saveEnd } from "./end-record.js";
import { publishTask } from "./published.js";
import { Task, type TaskEnding, type TaskInfo, type TaskOrigin } from "./task.js";
import { TaskLog } from "./task-log.js";

const MAX_RUNNING = 64;
const MAX_ENDED = 256;
const [REPORTED_BYTES, REPORTED_LINES] = [4 * KiB, 40];

export interface TaskHost {
  owners: HomePaths["owners"];
  workspace: string;
  /** Undefined once the run has ended. */
  originOf(runId: string): TaskOrigin | undefined;
  /** What the results of a run disclose. */
  disclosuresOf(runId: string): Promise<Disclosure[]>;
  filterOutput: OutputFilter;
}

/** What the call that started a task remembers, so that a resumed run can tell what became of it. */
export interface TaskReceipt {
  id: string;
  logPath: string;
  owner: string;
}

export class Tasks {
  readonly #tasks = new Map<string, Task>();
  readonly #closing = new AbortController();

  constructor(readonly host: TaskHost) {}

  /** `run` runs the command to its end. This resolves once it has called `onStart`. */
  async start(
    request: Pick<TaskInfo, "tool" | "command" | "cwd" | "description">,
    context: BuiltInContext,
    run: (task: Task, onStart: (pid: number) => void) => Promise<TaskEnding>,
  ): Promise<{ info: TaskInfo; receipt: TaskReceipt }> {
    const { runId, signal } = context;
    const origin = this.host.originOf(runId);
    if (!origin || signal.aborted || origin.child?.signal?.aborted) throw cancellation();
    this.#makeRoom();
    const [id, logPath, owner] = [`t${randomBytes(4).toString("hex")}`, context.outputPath(), this.host.owners.self()];
    const info: TaskInfo = { id, ...request, logPath, status: "running", startedAt: Date.now(), unread: false };
    const task = new Task(info, new TaskLog(logPath), runId, { inbox: origin.inbox, childId: origin.child?.id });
    task.log.open();
    this.#tasks.set(id, task);
    void task.ended.then(onAbort(origin.child?.signal, () => task.stop()));
    const detach = onAbort(signal, () => task.stop());
    let failure: unknown;
    const started = new Promise<number>((onStart) => {
      const fail = (error: unknown): TaskEnding => {
        failure = error;
        return { ending: "aborted", advice: errorMessage(error) };
      };
      void run(task, onStart)
        .catch(fail)
        .then((ending) => task.end(ending));
    });
    info.pid = (await Promise.race([started, task.ended]).finally(detach)) ?? undefined;
    if (info.pid === undefined) {
      this.#forget(task);
      throw failure ?? cancellation();
    }
    publishTask(task, this.host);
    void task.ended.then(() => saveEnd(task));
    void task.ended.then(() => this.#deliver(task, origin));
    return { info, receipt: { id, logPath, owner } };
  }

  get running(): number {
    return [...this.#tasks.values()].filter(({ isRunning }) => isRunning).length;
  }

  get(id: string): Task | undefined {
    return this.#tasks.get(id);
  }

  /** A child agent sees only the tasks that it has started. */
  visibleTo({ runId, agent }: BuiltInContext): Task[] {
    const childId = agent && this.host.originOf(runId)?.child?.id;
    return [...this.#tasks.values()].filter(({ origin }) => !agent || (childId && origin?.childId === childId));
  }

  /** The reader has seen the task's end, which is then not delivered. A child's task is still delivered to the child. */
  markRead(task: Task, { agent }: BuiltInContext): void {
    if (task.isRunning || (!agent && task.origin?.childId)) return;
    task.info.unread = false;
    task.origin?.inbox.withdraw(task.info.id);
  }

  /** What became of a task of any Fabric. One that has exited can be read here from then on. */
  statusOf({ id, logPath, owner }: TaskReceipt): TaskInfo["status"] | "elsewhere" {
    const task = this.#tasks.get(id) ?? loadEnded(logPath);
    if (task?.info.status === "exited") this.#tasks.set(id, task);
    const { owners } = this.host;
    return task?.info.status ?? (owner !== owners.self() && owners.isAlive(owner) ? "elsewhere" : "killed");
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([...this.#tasks.values()].map((task) => task.stop()));
  }

  #makeRoom(): void {
    const ended = [...this.#tasks.values()].filter(({ isRunning }) => !isRunning);
    if (this.running >= MAX_RUNNING)
      throw new FabricError("limit_exceeded", `${MAX_RUNNING} tasks are running, which is the limit.`, {
        hint: "End one with tasks.stop, or wait for it with tasks.wait.",
      });
    for (const [index, task] of ended.entries())
      if (ended.length - index >= MAX_ENDED || (task.info.finishedAt as number) < Date.now() - DAY_MS)
        this.#forget(task);
  }

  #forget(task: Task): void {
    this.#tasks.delete(task.info.id);
    removeFiles(task);
  }

  async #deliver({ info, log, runId }: Task, { inbox, announce, ended }: TaskOrigin): Promise<void> {
    const { signal } = this.#closing;
    // The program that started the task may yet wait for it.
    await ended;
    if (!info.unread || signal.aborted) return;
    const { id, command, status, exitCode, error } = info;
    const tail = await this.host.filterOutput(log.tail(REPORTED_BYTES), { command, runId, signal }).catch(() => "");
    const how =
      status === "timed_out" ? "timed out" : status === "killed" ? "was stopped" : `exited with code ${exitCode}`;
    const heading = `Task ${id} (${oneLine(info.description ?? command, 80)}) ${how}.`;
    const lines = plainText(tail).trimEnd().split("\n");
    const isCut = log.totalBytes > REPORTED_BYTES || lines.length > REPORTED_LINES;
    const more = isCut && "[The end of its output. tasks.read gives more.]";
    const text = [heading, more, lines.slice(-REPORTED_LINES).join("\n"), error].filter(Boolean).join("\n");
    const result = { id, text, images: [] };
    if (info.unread) inbox.post(result, announce && (() => announce(result)));
  }
}
