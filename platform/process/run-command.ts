import { spawn } from "node:child_process";
import { closeSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import { whenFree } from "../scheduler/pace.js";
import { type OutputPipe, outputPipe } from "./output-pipe.js";
import type { ProcessGroups } from "./process-groups.js";
import type { ShellOutput } from "./shell-output.js";

/** A background job may hold the pipes open for ever, so after the shell's exit they get only this long. */
const DRAIN_MS = 50;

export interface Command {
  argv: [string, ...string[]];
  cwd: string;
  env: NodeJS.ProcessEnv | undefined;
  timeoutSeconds: number | undefined;
  signal: AbortSignal;
  output: ShellOutput;
  onStart?(groupId: number): void;
}

type Ending = number | "timeout" | "aborted";

/** Resolves to the exit code, which is 128 plus the signal for a killed command. */
export async function runCommand(command: Command, groups: ProcessGroups): Promise<Ending> {
  const pipe = await outputPipe();
  return whenFree(() => {
    const ending = start(command, pipe, groups);
    if (pipe) closeSync(pipe.writeEnd);
    return ending;
  });
}

function start(
  { argv, cwd, env, timeoutSeconds, signal, output, onStart }: Command,
  shared: OutputPipe | undefined,
  groups: ProcessGroups,
): Promise<Ending> {
  // Whatever becomes of the command, the pipe is read to its end.
  shared?.reader.on("error", () => {}).resume();
  return new Promise((resolve, reject) => {
    if (signal.aborted) return resolve("aborted");
    const child = spawn(argv[0], argv.slice(1), {
      cwd,
      env,
      stdio: ["ignore", shared?.writeEnd ?? "pipe", shared?.writeEnd ?? "pipe"],
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    child.on("error", reject);
    const { pid } = child;
    if (pid === undefined) return;
    groups.add(pid);
    onStart?.(pid);

    let verdict: "timeout" | "aborted" | undefined;
    const kill = (cause: typeof verdict): void => {
      verdict ??= cause;
      groups.kill(pid);
    };
    const onAbort = (): void => kill("aborted");
    signal.addEventListener("abort", onAbort);
    const timer =
      timeoutSeconds === undefined
        ? undefined
        : setTimeout(kill, Math.min(timeoutSeconds * 1000, MAX_TIMER_MS), "timeout");
    const pipes = shared ? [shared.reader] : ([child.stdout, child.stderr] as Socket[]);
    const collect = (chunk: Buffer): void => output.add(chunk);
    for (const pipe of pipes) pipe.on("data", collect);

    child.once("exit", (code, killedBy) => {
      clearTimeout(timer);
      const finish = (): void => {
        clearTimeout(drain);
        signal.removeEventListener("abort", onAbort);
        // Still read and dropped, so that a background job is not killed by a closed pipe.
        for (const pipe of pipes)
          if (!pipe.off("data", collect).off("end", finishIfDrained).destroyed) pipe.resume().unref();
        if (verdict === undefined) groups.release(pid);
        resolve(verdict ?? code ?? 128 + constants.signals[killedBy as NodeJS.Signals]);
      };
      const finishIfDrained = (): void => {
        if (pipes.every((pipe) => pipe.readableEnded)) finish();
      };
      const drain = setTimeout(() => setImmediate(finish), DRAIN_MS);
      for (const pipe of pipes) pipe.on("end", finishIfDrained);
      finishIfDrained();
    });
  });
}
