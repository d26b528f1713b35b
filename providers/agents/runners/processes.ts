import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { errorMessage } from "../../../guest-types/errors.js";
import { within } from "../../../platform/async.js";
import { killWithHost } from "../../../platform/process/orphans.js";
import { ProcessGroups } from "../../../platform/process/process-groups.js";
import type { Place, Runner, RunnerProcess } from "../model/runner.js";
import { locate } from "./executable.js";
import { readJsonLines } from "./json-lines.js";

const STDERR_TAIL_CHARS = 2000;
/** For a program that has finished its work to run its exit hooks. */
const LEAVE_MS = 3000;
/** Less than a cancelled run waits for its calls, so that the outcome comes after the processes are gone. */
const TERMINATE_MS = 300;
/** Something that it started may hold its pipes open for ever. */
const DRAIN_MS = 50;
/** How often that wait is renewed while its output is still being read. */
const DRAIN_ROUNDS = 40;

/** The processes of one child, which end together. */
export class Processes {
  readonly groups = new ProcessGroups(killWithHost);
  readonly #started: { child: ChildProcessWithoutNullStreams; gone: Promise<unknown> }[] = [];
  #hasEnded = false;

  placeFor(runner: Runner, cwd: string, env: NodeJS.ProcessEnv): Place {
    return {
      cwd,
      env,
      spawn: (args, onMessage, more, ignored) => {
        const file = locate(runner, env);
        if (file === undefined) throw new Error(`The runner "${runner.name}" declares no \`program\` to start.`);
        if (this.#hasEnded) throw new Error("The child has ended.");
        const options = { cwd, env: { ...env, ...more }, detached: process.platform !== "win32", windowsHide: true };
        return this.#watch(runner.name, spawn(file, args, options), onMessage as (message: unknown) => void, ignored);
      },
    };
  }

  adopt(groupId: number): void {
    if (!Number.isInteger(groupId) || groupId <= 1 || this.#started.some(({ child }) => child.pid === groupId)) return;
    this.groups.add(groupId);
    this.groups.release(groupId);
  }

  /** A program that is let go `gently` sees the end of its input first. */
  async end(gently: boolean): Promise<void> {
    this.#hasEnded = true;
    const gone = Promise.all(this.#started.map(({ gone }) => gone));
    if (gently) {
      for (const { child } of this.#started) child.stdin.end();
      await within(gone, LEAVE_MS);
    }
    for (const { child } of this.#started) child.kill("SIGTERM");
    await within(gone, TERMINATE_MS);
    this.groups.killAll();
    await gone;
    // The last of its output may have named more groups.
    this.groups.killAll();
    for (const { child } of this.#started) for (const pipe of child.stdio) pipe?.destroy();
  }

  #watch(
    name: string,
    child: ChildProcessWithoutNullStreams,
    onMessage: (message: unknown) => void,
    ignored?: RegExp,
  ): RunnerProcess {
    let stderr = "";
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
    // It rejects when the pipe is destroyed.
    const read = readJsonLines(child.stdout, { receive, refuse: (error) => fail(error), onPause, ignored }).catch(
      () => {},
    );
    const drained = Promise.all([read, new Promise((resolve) => child.once("close", resolve))]);
    const gone = new Promise<string>((resolve) => {
      child.on("error", (error) => resolve(`could not be started: ${errorMessage(error)}`));
      child.once("exit", (code, signal) => resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`));
    }).then(async (how) => {
      for (let round = 0; round < DRAIN_ROUNDS && isReading; round++) {
        isReading = false;
        await within(drained, DRAIN_MS);
      }
      fail(
        new Error(
          `${name} ${how} before it had finished.${stderr.trim() && ` The end of its stderr:\n${stderr.trim().toWellFormed()}`}`,
        ),
      );
    });
    this.#started.push({ child, gone });
    if (child.pid !== undefined) this.groups.add(child.pid);
    child.stdin.on("error", () => {});
    child.stderr.setEncoding("utf8").on("data", (text) => (stderr = (stderr + text).slice(-STDERR_TAIL_CHARS)));
    return {
      send: (message) => void child.stdin.write(`${JSON.stringify(message)}\n`),
      whileAlive: (work) => Promise.race([failure, work]),
      adopt: (groupId) => this.adopt(groupId),
    };
  }
}
