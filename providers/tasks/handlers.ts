import type { BuiltInContext } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { KiB } from "../../guest-types/limits.js";
import { wholeLength } from "../../platform/process/utf8-edges.js";
import type { Task } from "../../platform/tasks/task.js";
import type { Tasks } from "../../platform/tasks/tasks.js";
import { hasTerminalControls, TERMINAL_TEXT } from "../../platform/terminal-text.js";
import { follow, LineSearch } from "./follow.js";

const TAIL_BYTES = 8 * KiB;
const WATCHED_BYTES = 2 * KiB;

/** One call on one task. */
export class TaskCall {
  private constructor(
    private readonly tasks: Tasks,
    private readonly task: Task,
    private readonly context: BuiltInContext,
  ) {}

  static async open(tasks: Tasks, id: string, context: BuiltInContext): Promise<TaskCall> {
    const task = tasks.visibleTo(context).find(({ info }) => info.id === id);
    if (!task)
      throw new FabricError("unknown_task", `There is no task ${JSON.stringify(id)} here.`, {
        hint: "A task ends with the Fabric or the agent that started it. tasks.list() gives those that are kept.",
      });
    // A task's output is a result of the run that started it. This Fabric has had that approved, unless the task is another's.
    if (task.runId !== context.runId)
      await context.disclose(await tasks.host.disclosuresOf(task.runId), { isApproved: task.origin !== undefined });
    return new TaskCall(tasks, task, context);
  }

  async get() {
    const { task } = this;
    return this.#takingEnd(async () => {
      const [info, tail] = [{ ...task.info }, task.log.tail(TAIL_BYTES)];
      return { task: info, output: await this.#shown(tail) };
    });
  }

  async wait(timeoutMs = 30_000) {
    const { task, output } = await this.#takingEnd(() =>
      follow(this.task, this.context, timeoutMs).then(() => this.get()),
    );
    return { task, output, timedOut: task.status === "running" };
  }

  stop() {
    const { task } = this;
    const stopped = task.isRunning;
    return this.#takingEnd(() => task.stop().then(() => ({ stopped, task: { ...task.info } })));
  }

  async read({ offset = 0, max = 64 * KiB, waitMs = 0, encoding = "utf8" }) {
    const { log, info } = this.task;
    if (waitMs > 0) await follow(this.task, this.context, waitMs, () => log.totalBytes > offset);
    const { start, bytes: all } = log.read(offset, max);
    const state = info.status;
    const eof = state !== "running" && start + all.length === log.totalBytes;
    const bytes =
      eof || encoding === "base64" ? all : all.subarray(0, wholeLength(all) || (state === "running" ? 0 : max));
    const decoded = bytes.toString();
    const shown = await this.#shown(decoded);
    const text = encoding === "base64" ? (shown === decoded ? bytes : Buffer.from(shown)).toString("base64") : shown;
    const omittedBytes = Math.max(0, start - offset);
    return {
      id: info.id,
      offset: start,
      bytes: bytes.length,
      omittedBytes,
      text,
      next: start + bytes.length,
      eof,
      state,
    };
  }

  async watch({ match = "", after = 0, timeoutMs = 5000 }) {
    const { task } = this;
    const search = new LineSearch(task, match, after);
    await follow(task, this.context, timeoutMs, () => search.advance());
    const { lines, omittedBytes, cursor } = search;
    const tail = task.log.tail(Math.min(WATCHED_BYTES, Math.max(0, task.log.totalBytes - after)));
    return {
      task: { ...task.info },
      reason: lines.length > 0 ? "event" : task.isRunning ? "timeout" : "finished",
      lines: lines.length > 0 ? (await this.#shown(lines.join("\n"))).split("\n") : [],
      output: await this.#shown(tail),
      omittedBytes,
      more: search.isFull && cursor < task.log.totalBytes,
      nextCursor: cursor,
    };
  }

  /** Holds back the delivery of the task's end during `work`, and cancels it if the result shows that end. */
  #takingEnd<Result extends { task: Task["info"] }>(work: () => Promise<Result>): Promise<Result> {
    const { tasks, task, context } = this;
    const take = async (): Promise<Result> => {
      const result = await work();
      context.signal.throwIfAborted();
      if (result.task.status !== "running") tasks.markRead(task, context);
      result.task.unread &&= task.info.unread;
      return result;
    };
    return task.origin?.inbox.whileAwaited(task.info.id, take) ?? take();
  }

  #shown(output: string): Promise<string> {
    const { runId, signal } = this.context;
    if (hasTerminalControls(output)) this.context.remember(TERMINAL_TEXT);
    return this.tasks.host.filterOutput(output, { command: this.task.info.command, runId, signal });
  }
}
