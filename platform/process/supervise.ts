// The lifecycle shared by shell commands, MCP servers, agent runners and the native runtime.

import type { ChildProcess, SpawnOptions } from "node:child_process";
import type { Socket } from "node:net";
import type { ProcessGroups } from "./process-groups.js";
import { unref } from "./runtime/unref.js";
import { OWN_GROUP, spawnProcess } from "./spawn.js";

/** A descendant may hold the pipes open for ever, so after a process exits its output is awaited only this long. */
const DRAIN_MS = 50;
const STDERR_TAIL_CHARS = 32_768;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** Set if the process could not be started. */
  error?: Error;
}

export function describeExit({ code, signal }: Exit): string {
  return signal ? `was killed by ${signal}` : `exited with code ${code}`;
}

/** A process in a group of its own, which is added to `groups` and so dies with the host. */
export class SupervisedProcess<Handle extends ChildProcess = ChildProcess> {
  readonly child: Handle;
  /** Never rejects. Output may still be unread when it resolves: see `drain`. */
  readonly exited: Promise<Exit>;
  /** Empty unless `captureStderr` was called. */
  stderrTail = "";
  readonly #closed: Promise<unknown>;
  #isKilled = false;

  constructor(
    file: string,
    args: readonly string[],
    options: SpawnOptions,
    private readonly groups: ProcessGroups,
  ) {
    const child = spawnProcess(file, args, { ...options, detached: OWN_GROUP });
    this.child = child as Handle;
    this.exited = new Promise((resolve) => {
      child.on("error", (error) => resolve({ code: null, signal: null, error }));
      child.once("exit", (code, signal) => resolve({ code, signal }));
    });
    this.#closed = new Promise((resolve) => child.once("close", resolve));
    // A broken pipe means that the process is ending, which `exited` reports.
    for (const pipe of this.#pipes) pipe.on("error", () => {});
    const { pid } = child;
    if (pid === undefined) return;
    groups.add(pid);
    // Without a group to hold it, the id may go to another process at once.
    if (process.platform === "win32") child.once("exit", () => groups.release(pid));
  }

  /** A process that could not be started for lack of descriptors has no `stdio`. */
  get #pipes(): Socket[] {
    return (this.child.stdio ?? []).filter(Boolean) as Socket[];
  }

  captureStderr(): void {
    this.child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      this.stderrTail = (this.stderrTail + text).slice(-STDERR_TAIL_CHARS);
    });
  }

  /** Call it after the exit. Waits until the pipes have closed and `reading` has settled, or for `limitMs`. */
  drain(reading?: Promise<unknown>, limitMs = DRAIN_MS): Promise<void> {
    return new Promise((resolve) => {
      // The immediate lets the event loop read what arrived while the host was busy.
      const timer = setTimeout(() => setImmediate(resolve), limitMs);
      void Promise.allSettled([this.#closed, reading]).then(() => resolve(clearTimeout(timer)));
    });
  }

  /** Sends SIGTERM to the whole group. */
  terminate(): void {
    if (!this.#isKilled && this.child.pid !== undefined) this.groups.terminate(this.child.pid);
  }

  /** Kills the whole group, and only once, since its id may then be reused. */
  kill(): void {
    if (!this.#isKilled && this.child.pid !== undefined) this.groups.kill(this.child.pid);
    this.#isKilled = true;
  }

  /** Lets Node exit while the process runs. */
  unref(): void {
    unref(this.child, this.child.channel, ...this.#pipes);
  }

  destroyPipes(): void {
    for (const pipe of this.#pipes) pipe.destroy();
  }
}
