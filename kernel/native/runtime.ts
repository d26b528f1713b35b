import { type ChildProcess, fork } from "node:child_process";
import type { Socket } from "node:net";
import { join } from "node:path";
import { KiB, LIMITS, MiB } from "../../guest-types/limits.js";
import { type FromRuntime, type GuestFailure, outOfMemory, type ProgramStart, type ToRuntime } from "../protocol.js";
import type { ProgramListener, RunningProgram, Runtime } from "../runtime.js";
import { ValueChannel } from "../sandbox/value-channel.js";

const DRAIN_MS = 500;
const STDERR_TAIL_CHARS = 2 * KiB;

/** Keeps process groups from outliving the host, and ends them with all their members. */
interface Groups {
  add(groupId: number): void;
  kill(groupId: number): void;
}

/** Runs each program in a Node process of its own. This is no sandbox: the program can do all that the user can. */
export class NativeRuntime implements Runtime {
  readonly hasIdleSandbox = false;
  readonly #children = new Map<ChildProcess, Promise<void>>();
  readonly #living = new Set<ChildProcess>();
  #spare: ChildProcess | undefined;

  constructor(
    private readonly assets: string,
    private readonly memoryLimitBytes: number,
    private readonly cwd: string,
    private readonly groups: Groups,
  ) {}

  warm(): void {
    if (!this.#spare?.connected) this.#spare = this.#spawn();
  }

  start(start: ProgramStart, receiver: ProgramListener): RunningProgram {
    const channel = new ValueChannel();
    const listener = channel.outward(receiver);
    this.warm();
    const child = this.#spare as ChildProcess;
    this.#spare = undefined;
    let stderr = "";
    let room: number = LIMITS.logChars;
    const log = (text: string): void => {
      if (room > 0) listener.onLog(text.slice(0, room).replace(/\n$/, ""));
      room -= Math.max(text.length, LIMITS.logChars / LIMITS.logLines);
    };
    child.stdout?.setEncoding("utf8").on("data", log);
    child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-16 * STDERR_TAIL_CHARS);
      log(text);
    });
    child.on("message", (message: FromRuntime) => {
      if (message.kind === "log") listener.onLog(message.line);
      else listener.onTurn(message.outputs, message.unasked);
    });
    const onGone = (): void => listener.onTurn([{ kind: "fail", failure: this.#failureOf(child, stderr) }]);
    child.once("close", onGone).once("error", onGone);
    // A process that left the group may hold the pipes open for ever.
    child.once("exit", () => setTimeout(onGone, DRAIN_MS).unref());
    const post = (message: ToRuntime): void => void child.send(message, () => {});
    post({ kind: "start", run: 0, start });
    return {
      send: channel.inward((input, _, encoded) => post({ kind: "input", run: 0, input: encoded ?? input })),
      stop: () => this.#kill(child),
    };
  }

  async close(): Promise<void> {
    for (const child of this.#children.keys()) {
      child.ref();
      this.#kill(child);
    }
    await Promise.all(this.#children.values());
  }

  #failureOf({ exitCode, signalCode }: ChildProcess, stderr: string): GuestFailure {
    if (stderr.includes("heap out of memory")) return outOfMemory(this.memoryLimitBytes);
    const how = signalCode ? `was killed by ${signalCode}` : `exited with code ${exitCode}`;
    const message = `The program's process ${how} before it returned. End with \`return\`.\n${stderr.slice(-STDERR_TAIL_CHARS)}`;
    return { code: "runtime_crashed", message: message.trim() };
  }

  /** Only once, as the id may then come to mean another group. */
  #kill(child: ChildProcess): void {
    if (this.#living.delete(child)) this.groups.kill(child.pid as number);
  }

  #spawn(): ChildProcess {
    const child = fork(join(this.assets, "native.cjs"), {
      cwd: this.cwd,
      execArgv: ["--no-warnings", `--max-old-space-size=${Math.ceil(this.memoryLimitBytes / MiB)}`],
      serialization: "advanced",
      stdio: ["ignore", "pipe", "pipe", "ipc"],
      detached: process.platform !== "win32",
    });
    if (child.pid !== undefined) {
      this.groups.add(child.pid);
      this.#living.add(child);
    }
    const exit = new Promise<void>((resolve) => child.once("exit", () => resolve()).on("error", () => resolve())).then(
      () => {
        this.#kill(child);
        this.#children.delete(child);
      },
    );
    this.#children.set(child, exit);
    for (const handle of [child, child.channel, child.stdout as Socket, child.stderr as Socket]) handle?.unref();
    return child;
  }
}
