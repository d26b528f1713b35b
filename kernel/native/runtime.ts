import type { SpawnOptions } from "node:child_process";
import { join } from "node:path";
import { KiB, LIMITS, MiB } from "../../guest-types/limits.js";
import { ProcessGroups } from "../../platform/process/process-groups.js";
import { describeExit, type Exit, SupervisedProcess } from "../../platform/process/supervise.js";
import { type FromRuntime, type GuestFailure, outOfMemory, type ProgramStart, type ToRuntime } from "../protocol.js";
import type { ProgramListener, RunningProgram, Runtime } from "../runtime.js";
import { ValueChannel } from "../sandbox/value-channel.js";

const STDERR_TAIL_CHARS = 2 * KiB;

/** Runs each program in a Node process of its own. This is no sandbox: the program can do all that the user can. */
export class NativeRuntime implements Runtime {
  readonly hasIdleSandbox = false;
  readonly #groups = new ProcessGroups();
  readonly #running = new Set<SupervisedProcess>();
  #spare: SupervisedProcess | undefined;

  constructor(
    private readonly assets: string,
    private readonly memoryLimitBytes: number,
    private readonly cwd: string,
  ) {}

  warm(): void {
    if (!this.#spare?.child.connected) this.#spare = this.#spawn();
  }

  start(start: ProgramStart, receiver: ProgramListener): RunningProgram {
    const channel = new ValueChannel();
    const listener = channel.fromGuest(receiver);
    this.warm();
    const node = this.#spare as SupervisedProcess;
    const { child } = node;
    this.#spare = undefined;
    let room: number = LIMITS.logChars;
    const log = (text: string): void => {
      if (room > 0) listener.onLog(text.slice(0, room).replace(/\n$/, ""));
      room -= Math.max(text.length, LIMITS.logChars / LIMITS.logLines);
    };
    child.stdout?.setEncoding("utf8").on("data", log);
    node.captureStderr();
    child.stderr?.on("data", log);
    child.on("message", (message: FromRuntime) => {
      if (message.kind === "log") listener.onLog(message.line);
      else listener.onTurn(message.outputs, message.unasked);
    });
    void node.exited.then(async (exit) => {
      await node.drain();
      listener.onTurn([{ kind: "fail", failure: this.#failureOf(exit, node.stderrTail) }]);
    });
    const post = (message: ToRuntime): void => void child.send(message, () => {});
    post({ kind: "start", run: 0, start });
    return {
      send: channel.toGuest((input, _, encoded) => post({ kind: "input", run: 0, input: encoded ?? input })),
      stop: () => node.kill(),
    };
  }

  async close(): Promise<void> {
    for (const node of this.#running) {
      node.child.ref();
      node.kill();
    }
    await Promise.all(Array.from(this.#running, (node) => node.exited));
  }

  #failureOf(exit: Exit, stderr: string): GuestFailure {
    // V8 aborts when its heap is full, and only stderr tells that from another abort.
    if (stderr.includes("heap out of memory")) return outOfMemory(this.memoryLimitBytes);
    const how = exit.error ? `could not be started (${exit.error.message})` : describeExit(exit);
    const message = `The program's process ${how} before it returned. End with \`return\`.\n${stderr.slice(-STDERR_TAIL_CHARS)}`;
    return { code: "runtime_crashed", message: message.trim() };
  }

  #spawn(): SupervisedProcess {
    const heapFlag = `--max-old-space-size=${Math.ceil(this.memoryLimitBytes / MiB)}`;
    const args = ["--no-warnings", heapFlag, join(this.assets, "native.cjs")];
    const options: SpawnOptions = {
      cwd: this.cwd,
      serialization: "advanced",
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    };
    const node = new SupervisedProcess(process.execPath, args, options, this.#groups);
    this.#running.add(node);
    void node.exited.then(() => {
      node.kill();
      this.#running.delete(node);
    });
    node.unref();
    return node;
  }
}
