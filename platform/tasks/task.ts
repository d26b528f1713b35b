import { Type } from "@sinclair/typebox";
import type { SandboxReport } from "../../guest-types/commands.js";
import { Choice, Fields } from "../../guest-types/fields.js";
import type { Inbox, LateResult } from "../inbox.js";
import type { CommandEnding, OutputSink } from "../process/run-command.js";
import type { TaskLog } from "./task-log.js";

const optionalText = Type.Optional(Type.String());
const optionalInteger = Type.Optional(Type.Integer());

export const TaskInfo = Fields({
  id: Type.String(),
  tool: Type.String(),
  command: Type.String(),
  cwd: optionalText,
  description: optionalText,
  pid: optionalInteger,
  logPath: Type.String(),
  status: Choice(["running", "exited", "failed", "killed", "timed_out"], { description: "`exited` is exit code 0." }),
  exitCode: optionalInteger,
  error: optionalText,
  startedAt: Type.Integer(),
  finishedAt: optionalInteger,
  lastOutputAt: optionalInteger,
  unread: Type.Boolean({ description: "It has ended, and no get, wait or stop has seen that." }),
});
export type TaskInfo = typeof TaskInfo.static;

export type TaskEnding = { ending: CommandEnding } & SandboxReport;

/** The run that starts a task. */
export interface TaskOrigin {
  /** The child agent whose run it is. Its signal aborts when it ends. */
  child?: { id: string; signal?: AbortSignal };
  inbox: Inbox;
  ended: Promise<unknown>;
  announce?(result: LateResult): void;
}

/** A command that goes on after the call that started it. */
export class Task implements OutputSink {
  /** Functions that are called on new output, and at the end. */
  readonly watchers = new Set<() => void>();
  readonly #abort = new AbortController();
  #onEnd = (): void => {};
  readonly ended = new Promise<void>((resolve) => (this.#onEnd = resolve));

  /** A task without an `origin` was loaded for a resumed run, after its own Fabric had closed. */
  constructor(
    readonly info: TaskInfo,
    readonly log: TaskLog,
    readonly runId: string,
    readonly origin?: Pick<TaskOrigin, "inbox"> & { childId?: string },
  ) {}

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get isRunning(): boolean {
    return this.info.status === "running";
  }

  add(chunk: Buffer): void {
    this.log.add(chunk);
    this.info.lastOutputAt = Date.now();
    for (const watcher of this.watchers) watcher();
  }

  async stop(): Promise<void> {
    if (!this.isRunning) return;
    this.#abort.abort();
    await this.ended;
  }

  end({ ending, advice, isViolation }: TaskEnding): void {
    const { info } = this;
    if (typeof ending !== "number") info.status = ending === "timeout" ? "timed_out" : "killed";
    else Object.assign(info, { status: ending === 0 && !isViolation ? "exited" : "failed", exitCode: ending });
    Object.assign(
      info,
      { finishedAt: Date.now(), unread: true },
      info.status !== "exited" && advice && { error: advice },
    );
    this.log.close();
    for (const watcher of this.watchers) watcher();
    this.#onEnd();
  }
}
