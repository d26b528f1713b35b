import { closeSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import { onAbort, within } from "../async.js";
import { yieldThen } from "../scheduler/time-slices.js";
import { newMarker } from "./kill-trees.js";
import { killWithHost } from "./orphans.js";
import { type OutputPipe, outputPipe } from "./output-pipe.js";
import type { ProcessGroups } from "./process-groups.js";
import { unref } from "./runtime/unref.js";
import { SupervisedProcess } from "./supervise.js";

/** A job that outlives its shell is read until it has been silent for one round, or for this many rounds. */
const [LATE_OUTPUT_ROUNDS, LATE_OUTPUT_ROUND_MS] = [8, 250];
/** The time that a background command gets between SIGTERM and SIGKILL. */
const GRACE_MS = 1000;

export interface OutputSink {
  add(chunk: Buffer): void;
}

export interface Command {
  argv: [string, ...string[]];
  cwd: string;
  env: NodeJS.ProcessEnv | undefined;
  /** Open files that the process inherits, as descriptors 3 and up. */
  descriptors?: number[];
  timeoutSeconds: number | undefined;
  signal: AbortSignal;
  output: OutputSink;
  /** Gets stderr, through a pipe of its own. */
  errorOutput?: OutputSink;
  /** The command lasts as long as any of its jobs holds its output open, and may clean up when it is stopped. */
  isBackground?: boolean;
  onStart?(groupId: number): void;
  /** Called if a job still holds the output open at the end. What it writes from then on is dropped. */
  onJobLeft?(): void;
}

/** An exit code, which is 128 plus the signal for a killed command, or why the command was stopped. */
export type CommandEnding = number | "timeout" | "aborted";

export async function runCommand(command: Command, groups: ProcessGroups): Promise<CommandEnding> {
  const fifos = [await outputPipe(), command.errorOutput && (await outputPipe())];
  return yieldThen(() => {
    const result = start(command, fifos, groups);
    for (const fifo of fifos) if (fifo) closeSync(fifo.writeEnd);
    return result;
  });
}

/** Feeds the pipes to their sinks, until `release`. */
function readPipes(pipes: [Socket | null, OutputSink][]) {
  const open = pipes.flatMap(([pipe, sink]) => {
    const collect = (chunk: Buffer): void => {
      reading.hasNews = true;
      sink.add(chunk);
    };
    return pipe ? { pipe: pipe.on("data", collect), collect } : [];
  });
  const ends = open.map(({ pipe }) => new Promise((resolve) => pipe.once("end", resolve).once("close", resolve)));
  const reading = {
    hasNews: false,
    isOpen: true,
    closed: Promise.all(ends).then((): void => {
      reading.isOpen = false;
    }),
    release(): void {
      // Later output is read and dropped, so that a closed pipe does not kill a background job.
      for (const { pipe, collect } of open) if (!pipe.off("data", collect).destroyed) unref(pipe.resume());
    },
  };
  return reading;
}

async function start(
  command: Command,
  fifos: (OutputPipe | undefined)[],
  groups: ProcessGroups,
): Promise<CommandEnding> {
  const { argv, cwd, descriptors = [], timeoutSeconds, signal, output, errorOutput, isBackground } = command;
  // A FIFO is read to its end even if the command never starts, so that it can be reused.
  for (const fifo of fifos) fifo?.reader.on("error", () => {}).resume();
  if (signal.aborted) return "aborted";
  const [out, err] = fifos;
  const sinks = [out, errorOutput ? err : out].map((fifo) => fifo?.writeEnd ?? ("pipe" as const));
  const marker = newMarker();
  const env = { ...(command.env ?? process.env), [marker]: "1" };
  const options = { cwd, env, stdio: ["ignore" as const, ...sinks, ...descriptors] };
  const shell = new SupervisedProcess(argv[0], argv.slice(1), options, groups);
  const { pid, stdout, stderr } = shell.child;
  if (pid === undefined) throw (await shell.exited).error;
  const stopWatching = killWithHost(marker);
  command.onStart?.(pid);
  const reading = readPipes([
    [out?.reader ?? (stdout as Socket), output],
    [err?.reader ?? (stderr as Socket | null), errorOutput ?? output],
  ]);

  let killedFor: "timeout" | "aborted" | undefined;
  let onKilled: () => void;
  const killed = new Promise<void>((resolve) => (onKilled = resolve));
  const kill = async (cause: typeof killedFor): Promise<void> => {
    if (killedFor) return;
    killedFor = cause;
    if (isBackground) {
      shell.terminate();
      await within(reading.closed, GRACE_MS);
    }
    await groups.killTrees([pid], [marker]).then(onKilled);
  };
  const removeListener = onAbort(signal, () => kill("aborted"));
  const timer =
    timeoutSeconds === undefined
      ? undefined
      : setTimeout(kill, Math.min(timeoutSeconds * 1000, MAX_TIMER_MS), "timeout");

  const exit = await shell.exited;
  groups.release(pid);
  if (isBackground) await Promise.race([reading.closed, killed]);
  clearTimeout(timer);
  for (let round = 0; round < LATE_OUTPUT_ROUNDS && reading.isOpen && !killedFor; round++) {
    reading.hasNews = false;
    await shell.drain(reading.closed, LATE_OUTPUT_ROUND_MS);
    if (!reading.hasNews) break;
  }
  removeListener();
  if (killedFor) await killed.then(() => shell.drain(reading.closed));
  else if (reading.isOpen) command.onJobLeft?.();
  reading.release();
  stopWatching();
  return killedFor ?? exit.code ?? 128 + constants.signals[exit.signal as NodeJS.Signals];
}
