import { StringDecoder } from "node:string_decoder";
import { FabricError, ResultTooLarge } from "../../../guest-types/errors.js";
import { formatBytes, LIMITS } from "../../../guest-types/limits.js";
import { liveTail } from "../../../platform/process/live-tail.js";
import type { OutputSink } from "../../../platform/process/run-command.js";
import { ShellOutput } from "../../../platform/process/shell-output.js";
import { adviceIn } from "../../../platform/sandbox/advice.js";
import { inSlices } from "../../../platform/scheduler/time-slices.js";
import { hasTerminalControls, TERMINAL_TEXT } from "../../../platform/terminal-text.js";
import { remember } from "../facts.js";
import { CommandStopped, commandFailure } from "./failure.js";
import { launch, type ShellCall } from "./launch.js";

/** `stdout` and `stderr` repeat `output`, so with them it gets half of the limit on values. */
const SPLIT_LIMIT_BYTES = LIMITS.valueBytes / 2;

/** One of a command's two streams. It passes on only whole characters, since the other's output may come between. */
class Stream implements OutputSink {
  text = "";
  readonly #decoder = new StringDecoder();

  constructor(private readonly merged: OutputSink) {}

  add(chunk: Buffer): void {
    this.#append(this.#decoder.write(chunk));
  }

  end(): string {
    this.#append(this.#decoder.end());
    return this.text;
  }

  #append(text: string): void {
    if (this.text.length < SPLIT_LIMIT_BYTES) this.text += text;
    this.merged.add(Buffer.from(text));
  }
}

/** Runs the command, and gives all that it printed. Two pipes lose the order of their lines, so one is the rule. */
async function collect(call: ShellCall) {
  const { context, shell } = call;
  const isSplit = context.readsProperty("stdout") || context.readsProperty("stderr");
  const limitBytes = isSplit ? SPLIT_LIMIT_BYTES : LIMITS.valueBytes;
  const output = new ShellOutput(() => context.outputPath(), limitBytes);
  const live = liveTail(output, context);
  const merged: OutputSink = {
    add(chunk) {
      output.add(chunk);
      live.changed();
    },
  };
  const [stdout, stderr] = isSplit ? [new Stream(merged), new Stream(merged)] : [];
  const report = await launch(call, {
    signal: context.signal,
    output: stdout ?? merged,
    errorOutput: stderr,
    tail: (bytes) => output.tail(bytes),
    onJobLeft: () => remember(context, { leftJob: true }),
  });
  const streams = stdout && stderr && { stdout: stdout.end(), stderr: stderr.end() };
  live.stop();
  const { text, isLossy, ...collected } = await inSlices(output.finish());
  if (isLossy || (isSplit && text.includes("\ufffd"))) remember(context, { lossy: `The output of pi.${shell.name}` });
  if (hasTerminalControls(text)) context.remember(TERMINAL_TEXT);
  // Of equal fields, the last is taken for the one that a program has returned, and only `output` has a view.
  return { ...report, ...collected, limitBytes, printed: { ...(collected.isWhole && streams), output: text } };
}

export async function runInForeground(call: ShellCall): Promise<object> {
  const { timeout, settle } = call.args;
  const { kernel } = call.context;
  const {
    ending,
    advice: found,
    isViolation,
    printed,
    isWhole,
    limitBytes,
    fullOutputPath,
    saved,
  } = await collect(call);
  const advice = found && adviceIn(kernel, found);
  if (advice) remember(call.context, { advice });
  const advised = (status: string): string => (advice ? `${status}\n${advice}` : status);
  if (ending === "timeout")
    throw new CommandStopped(true, printed, advised(`Command timed out after ${timeout} seconds`), kernel);
  if (ending === "aborted") throw new CommandStopped(false, printed, "Command aborted", kernel);
  const failure = (): string => commandFailure(printed.output, advised(`Command exited with code ${ending}`), kernel);
  if (isViolation) throw new FabricError("denied", failure(), { details: printed });
  if (ending !== 0 && !settle)
    throw new FabricError("command_failed", failure(), { details: { exitCode: ending, ...printed } });
  if (!isWhole && !call.context.allowsPartial("size")) {
    const message = `The command exited with code ${ending}, but its output is larger than the limit of ${formatBytes(limitBytes)}. ${saved}`;
    throw new ResultTooLarge(message, {
      hint: "\nFilter the output in the command, or redirect it to a file and read that in parts with `offset` and `limit`.",
      details: { exitCode: ending, fullOutputPath },
    });
  }
  const details = fullOutputPath ? { fullOutputPath } : null;
  const status = { ...(settle && { exitCode: ending }), ...(ending !== 0 && { error: failure() }) };
  return { ok: ending === 0, ...printed, details, ...status };
}
