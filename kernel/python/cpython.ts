// Runs each program in a process of the system's Python. This is no sandbox: the program can do all that the user can.
import type { SpawnOptions } from "node:child_process";
import type { Socket } from "node:net";
import { join } from "node:path";
import { FabricError } from "../../guest-types/errors.js";
import { KiB, LIMITS, MiB } from "../../guest-types/limits.js";
import { LineSplitter } from "../../platform/line-splitter.js";
import { findExecutable } from "../../platform/process/find-executable.js";
import { ProcessGroups } from "../../platform/process/process-groups.js";
import { watchResidentSize } from "../../platform/process/resident-size.js";
import { describeExit, type Exit, SupervisedProcess } from "../../platform/process/supervise.js";
import { tryOr } from "../../platform/try-or.js";
import { type GuestFailure, outOfMemory } from "../protocol.js";
import type { Interpreter, InterpreterListener, Interpreters, PythonOptions } from "./interpreter.js";

const STDERR_TAIL_CHARS = 2 * KiB;
/** What Python and the guest take before a program starts. */
const BASE_BYTES = 32 * MiB;
/** JSON writes a character in six at most. */
const MAX_MESSAGE_CHARS = 7 * LIMITS.valueBytes;
const ADVICE = 'Put Python 3.10 or later on PATH, or set executor.runtime to "quickjs" for the built-in one.';

function failureOf(python: SupervisedProcess, exit: Exit, hasAnswered: boolean): GuestFailure {
  const how = exit.error ? `could not be started (${exit.error.message})` : describeExit(exit);
  const stderr = python.stderrTail.slice(-STDERR_TAIL_CHARS).trim();
  const message = hasAnswered
    ? `The program's process ${how} before it returned. End with \`return\`.\n${stderr}`
    : `${python.child.spawnfile} ${how}. ${ADVICE}\n${stderr}`;
  return { code: hasAnswered ? "runtime_crashed" : "invalid_config", message: message.trim() };
}

export class CPythonInterpreters implements Interpreters {
  readonly #groups = new ProcessGroups();
  readonly #running = new Set<SupervisedProcess>();
  #spare: SupervisedProcess | undefined;
  #isClosed = false;

  constructor(private readonly options: PythonOptions) {}

  /** A missing Python is reported by `acquire`. */
  warm(): void {
    if (!this.#isClosed) this.#spare ??= tryOr(() => this.#spawn(), undefined);
  }

  async acquire(listener: InterpreterListener, signal: AbortSignal): Promise<Interpreter> {
    signal.throwIfAborted();
    const python = this.#spare ?? this.#spawn();
    this.#spare = undefined;
    const { child } = python;
    const { memoryLimitBytes } = this.options;
    const channel = child.stdio?.[3] as Socket | undefined;
    const onTooLarge = (): void => listener.onFailure(outOfMemory(memoryLimitBytes));
    const stopWatching = watchResidentSize(child.pid, BASE_BYTES + memoryLimitBytes, onTooLarge);
    const lines = new LineSplitter(MAX_MESSAGE_CHARS, onTooLarge);
    let hasAnswered = false;

    const log = (text: string): void =>
      listener.onMessage(JSON.stringify({ kind: "log", line: text.replace(/\n$/, "") }));
    child.stdout?.setEncoding("utf8").on("data", log);
    child.stderr?.on("data", log);
    channel?.setEncoding("utf8").on("data", (chunk: string) => {
      hasAnswered = true;
      // The delay lets a subprocess's output, which has another pipe, be logged before the program's end.
      for (const line of lines.add(chunk)) setImmediate(() => listener.onMessage(line));
    });
    void python.exited.then(async (exit) => {
      stopWatching();
      await python.drain();
      setImmediate(() => listener.onFailure(failureOf(python, exit, hasAnswered)));
    });
    return {
      send: (json) => void channel?.write(`${json}\n`),
      release: () => {
        stopWatching();
        python.kill();
        setImmediate(() => this.warm()).unref();
      },
    };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const python of this.#running) {
      python.child.ref();
      python.kill();
    }
    await Promise.all(Array.from(this.#running, (python) => python.exited));
  }

  #spawn(): SupervisedProcess {
    const { assets, home } = this.options;
    const file = findExecutable("python3") ?? findExecutable("python");
    if (!file)
      throw new FabricError("invalid_config", 'executor.runtime is "native", and no `python3` is on PATH.', {
        hint: ADVICE,
      });
    const options: SpawnOptions = {
      cwd: home.workspace,
      // With a fixed hash seed, a resumed program meets the items of its sets in the same order.
      env: { ...process.env, PYTHONHASHSEED: "0" },
      stdio: ["ignore", "pipe", "pipe", "pipe"],
    };
    const python = new SupervisedProcess(file, [join(assets, "python", "fabric_guest")], options, this.#groups);
    python.captureStderr();
    this.#running.add(python);
    void python.exited.then(() => {
      python.kill();
      this.#running.delete(python);
      if (this.#spare === python) this.#spare = undefined;
    });
    python.unref();
    return python;
  }
}
