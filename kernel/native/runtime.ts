import type { SpawnOptions } from "node:child_process";
import { join } from "node:path";
import { KiB, LIMITS } from "../../guest-types/limits.js";
import { ProcessGroups } from "../../platform/process/process-groups.js";
import { describeExit, type Exit, SupervisedProcess } from "../../platform/process/supervise.js";
import { tryOr } from "../../platform/try-or.js";
import {
  type FromRuntime,
  type GuestFailure,
  outOfMemory,
  type ProgramStart,
  type RuntimeInput,
  type ToRuntime,
} from "../protocol.js";
import type { ProgramListener, RunningProgram, Runtime } from "../runtime.js";
import { ValueChannel } from "../sandbox/value-channel.js";
import type { Engine } from "./engines.js";
import { convertInput, convertOutputs, fromText, toText } from "./json-wire.js";
import { OUT_OF_MEMORY } from "./memory-watch.js";

const STDERR_TAIL_CHARS = 2 * KiB;

/** Runs each program in a Node or Bun process of its own. This is no sandbox: the program can do all that the user can. */
export class NativeRuntime implements Runtime {
  readonly hasIdleSandbox = false;
  readonly #groups = new ProcessGroups();
  readonly #running = new Set<SupervisedProcess>();
  #spare: SupervisedProcess | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly options: { assets: string; memoryLimitBytes: number; cwd: string },
  ) {}

  /** A missing engine is reported by `start`. */
  warm(): void {
    if (!this.#spare?.child.connected) this.#spare = tryOr(() => this.#spawn(), undefined);
  }

  start(start: ProgramStart, receiver: ProgramListener): RunningProgram {
    const channel = new ValueChannel();
    const listener = channel.fromGuest(receiver);
    const node = this.#spare?.child.connected ? this.#spare : this.#spawn();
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
      else listener.onTurn(convertOutputs(message.outputs, fromText), message.unasked);
    });
    void node.exited.then(async (exit) => {
      await node.drain();
      listener.onTurn([{ kind: "fail", failure: this.#failureOf(exit, node.stderrTail) }]);
    });
    const post = (message: ToRuntime): void => void child.send(message, () => {});
    const onWire = (input: RuntimeInput): RuntimeInput =>
      this.engine.serialization === "json" ? convertInput(input, toText) : input;
    post({ kind: "start", run: 0, start });
    return {
      send: channel.toGuest((input, _, encoded) => post({ kind: "input", run: 0, input: onWire(encoded ?? input) })),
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
    if (stderr.includes(OUT_OF_MEMORY)) return outOfMemory(this.options.memoryLimitBytes);
    const how = exit.error ? `could not be started (${exit.error.message})` : describeExit(exit);
    const message = `The program's process ${how} before it returned. End with \`return\`.\n${stderr.slice(-STDERR_TAIL_CHARS)}`;
    return { code: "runtime_crashed", message: message.trim() };
  }

  #spawn(): SupervisedProcess {
    const { assets, memoryLimitBytes, cwd } = this.options;
    const [file, ...args] = this.engine.command(join(assets, "native.cjs"), memoryLimitBytes);
    const options: SpawnOptions = {
      cwd,
      serialization: this.engine.serialization,
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    };
    const node = new SupervisedProcess(file, args, options, this.#groups);
    this.#running.add(node);
    void node.exited.then(() => {
      node.kill();
      this.#running.delete(node);
    });
    node.unref();
    return node;
  }
}
