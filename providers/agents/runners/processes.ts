import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { errorMessage } from "../../../guest-types/errors.js";
import { within } from "../../../platform/async.js";
import { newMarker } from "../../../platform/process/kill-trees.js";
import { killWithHost } from "../../../platform/process/orphans.js";
import { ProcessGroups } from "../../../platform/process/process-groups.js";
import { describeExit, type Exit, SupervisedProcess } from "../../../platform/process/supervise.js";
import { AGENT_LIMITS, requireWithin } from "../model/limits.js";
import type { Runner, RunnerProcess, SpawnContext } from "../model/runner.js";
import { findProgram } from "./executable.js";
import { readJsonLines } from "./json-lines.js";

const STDERR_TAIL_CHARS = 2000;
/** The time that a program which has finished its work gets for its exit hooks. */
const GRACEFUL_EXIT_MS = 3000;
/** This is less than a cancelled run waits for its calls, so the processes are gone before its outcome. */
const TERMINATE_MS = 300;
/** How often the wait for a runner's last output is renewed while that is still being read. */
const DRAIN_ROUNDS = 40;

type Supervised = SupervisedProcess<ChildProcessWithoutNullStreams>;

function describeFailure(name: string, { stderrTail }: Supervised, exit: Exit): string {
  const how = exit.error ? `could not be started: ${errorMessage(exit.error)}` : describeExit(exit);
  const stderr = stderrTail.slice(-STDERR_TAIL_CHARS).trim().toWellFormed();
  return `${name} ${how} before it had finished.${stderr && ` The end of its stderr:\n${stderr}`}`;
}

/** The processes of one child, which end together. */
export class Processes {
  readonly groups = new ProcessGroups();
  readonly #started: { started: Supervised; exited: Promise<unknown> }[] = [];
  /** A variable that all processes of the child inherit, by which those that leave their group are found. */
  readonly marker = newMarker();
  #stopWatching: (() => void) | undefined;
  #hasEnded = false;

  /** Whether the runner has started programs, and none of them is left. */
  get haveExited(): boolean {
    const exited = this.#started.map(({ started: { child } }) => (child.exitCode ?? child.signalCode) !== null);
    return exited.length > 0 && exited.every(Boolean);
  }

  spawnContextFor(runner: Runner, cwd: string, env: NodeJS.ProcessEnv): SpawnContext {
    const start = (args: string[], extraEnv?: NodeJS.ProcessEnv): Supervised => {
      const file = findProgram(runner, env);
      if (file === undefined) throw new Error(`The runner "${runner.name}" declares no \`program\` to start.`);
      if (this.#hasEnded) throw new Error("The child has ended.");
      this.#killWithHost();
      return new SupervisedProcess(file, args, { cwd, env: { ...env, ...extraEnv, [this.marker]: "1" } }, this.groups);
    };
    return {
      cwd,
      env,
      spawn: (args, onMessage, extraEnv, ignored) =>
        this.#watch(runner.name, start(args, extraEnv), onMessage as (message: unknown) => void, ignored),
      runOnce: async (args, input) => this.#collect(runner.name, start(args), input),
    };
  }

  adopt(groupId: number): void {
    const isOwn = this.#started.some(({ started }) => started.child.pid === groupId);
    if (isOwn || !Number.isInteger(groupId) || groupId <= 1) return;
    this.#killWithHost();
    this.groups.add(groupId);
    this.groups.release(groupId);
  }

  /** A graceful end closes stdin and waits, before the SIGTERM and SIGKILL of any other end. */
  async end(isGraceful: boolean): Promise<void> {
    this.#hasEnded = true;
    const exited = Promise.all(this.#started.map(({ exited }) => exited));
    if (isGraceful) {
      for (const { started } of this.#started) started.child.stdin.end();
      await within(exited, GRACEFUL_EXIT_MS);
    }
    // On Windows the signal kills at once, after which the runner's descendants cannot be found.
    if (process.platform === "win32") await this.groups.killTrees();
    for (const { started } of this.#started) started.child.kill("SIGTERM");
    await within(exited, TERMINATE_MS);
    await this.groups.killTrees(undefined, this.#stopWatching && [this.marker]);
    this.#stopWatching?.();
    await exited;
    // The last output may have named more process groups.
    this.groups.killAll();
    for (const { started } of this.#started) started.destroyPipes();
  }

  #killWithHost(): void {
    if (!this.#hasEnded) this.#stopWatching ??= killWithHost(this.marker);
  }

  async #collect(name: string, started: Supervised, input: string): ReturnType<SpawnContext["runOnce"]> {
    this.#started.push({ started, exited: started.exited });
    started.captureStderr();
    let stdout = "";
    started.child.stdout.setEncoding("utf8").on("data", (text: string) => {
      if (stdout.length > AGENT_LIMITS.lineChars) started.kill();
      else stdout += text;
    });
    started.child.stdin.end(input);
    const exit = await started.exited;
    await started.drain();
    requireWithin("Its output", stdout.length, "characters or more", AGENT_LIMITS.lineChars);
    return { stdout, failure: exit.code === 0 ? undefined : describeFailure(name, started, exit) };
  }

  #watch(name: string, started: Supervised, onMessage: (message: unknown) => void, ignored?: RegExp): RunnerProcess {
    const { child } = started;
    let isReading = true;
    let fail: (error: unknown) => void;
    const failure = new Promise<never>((_, reject) => (fail = reject));
    failure.catch(() => {});
    const receive = (message: unknown): void => {
      try {
        onMessage(message);
      } catch (error) {
        fail(error);
      }
    };
    const onPause = (): void => {
      isReading = true;
    };
    const reader = { receive, refuse: (error: unknown) => fail(error), onPause, ignored };
    // The read rejects when the pipe is destroyed, which is not a failure.
    const read = readJsonLines(child.stdout, reader).catch(() => {});
    const exited = started.exited.then(async (exit) => {
      for (let round = 0; round < DRAIN_ROUNDS && isReading; round++) {
        isReading = false;
        await started.drain(read);
      }
      fail(new Error(describeFailure(name, started, exit)));
    });
    this.#started.push({ started, exited });
    started.captureStderr();
    return {
      send: (message) => void child.stdin.write(`${JSON.stringify(message)}\n`),
      whileAlive: (work) => Promise.race([failure, work]),
      adopt: (groupId) => this.adopt(groupId),
    };
  }
}
