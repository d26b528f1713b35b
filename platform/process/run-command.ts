import { closeSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import { onAbort } from "../async.js";
import { yieldThen } from "../scheduler/time-slices.js";
import { type OutputPipe, outputPipe } from "./output-pipe.js";
import type { ProcessGroups } from "./process-groups.js";
import type { ShellOutput } from "./shell-output.js";
import { SupervisedProcess } from "./supervise.js";

export interface Command {
  argv: [string, ...string[]];
  cwd: string;
  env: NodeJS.ProcessEnv | undefined;
  /** Open files that the process inherits, as descriptors 3 and up. */
  descriptors?: number[];
  timeoutSeconds: number | undefined;
  signal: AbortSignal;
  output: ShellOutput;
  onStart?(groupId: number): void;
}

type CommandResult = number | "timeout" | "aborted";

/** Resolves to the exit code, which is 128 plus the signal for a killed command. */
export async function runCommand(command: Command, groups: ProcessGroups): Promise<CommandResult> {
  const pipe = await outputPipe();
  return yieldThen(() => {
    const result = start(command, pipe, groups);
    if (pipe) closeSync(pipe.writeEnd);
    return result;
  });
}

async function start(
  { argv: [file, ...args], cwd, env, descriptors = [], timeoutSeconds, signal, output, onStart }: Command,
  fifo: OutputPipe | undefined,
  groups: ProcessGroups,
): Promise<CommandResult> {
  // The FIFO is read to its end even if the command never starts, so that it can be reused.
  fifo?.reader.on("error", () => {}).resume();
  if (signal.aborted) return "aborted";
  const sink = fifo?.writeEnd ?? "pipe";
  const shell = new SupervisedProcess(file, args, { cwd, env, stdio: ["ignore", sink, sink, ...descriptors] }, groups);
  const { pid, stdout, stderr } = shell.child;
  if (pid === undefined) throw (await shell.exited).error;
  onStart?.(pid);

  let killedFor: "timeout" | "aborted" | undefined;
  const kill = (cause: typeof killedFor): void => {
    killedFor ??= cause;
    shell.kill();
  };
  const removeListener = onAbort(signal, () => kill("aborted"));
  const timer =
    timeoutSeconds === undefined
      ? undefined
      : setTimeout(kill, Math.min(timeoutSeconds * 1000, MAX_TIMER_MS), "timeout");
  const pipes = fifo ? [fifo.reader] : ([stdout, stderr] as Socket[]);
  const collect = (chunk: Buffer): void => output.add(chunk);
  for (const pipe of pipes) pipe.on("data", collect);
  const fifoEnded = fifo && new Promise((resolve) => fifo.reader.once("end", resolve));

  const exit = await shell.exited;
  clearTimeout(timer);
  await shell.drain(fifoEnded);
  removeListener();
  for (const pipe of pipes) {
    pipe.off("data", collect);
    // Later output is read and dropped, so that a closed pipe does not kill a background job.
    if (!pipe.destroyed) pipe.resume().unref();
  }
  if (killedFor === undefined) groups.release(pid);
  return killedFor ?? exit.code ?? 128 + constants.signals[exit.signal as NodeJS.Signals];
}
