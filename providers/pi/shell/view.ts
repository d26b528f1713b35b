import type { ViewContext } from "../../../guest-types/action.js";
import { formatBytes, KiB } from "../../../guest-types/limits.js";
import { whyUnsaved } from "../../../platform/process/shell-output.js";
import { plainText } from "../../../platform/terminal-text.js";
import { MAX_BYTES, MAX_LINES } from "../caps.js";
import { binaryStart } from "../text/binary.js";

/** A command's result is mostly at the end of its output, so the tail gets the larger share. The rest is for the notice. */
const [HEAD_SHARE, TAIL_SHARE] = [0.25, 0.65];
const SCANNED_CHARS = 512 * KiB;

interface ShellResult {
  output: string;
  details: { fullOutputPath?: string } | null;
  stdout?: string;
  stderr?: string;
  error?: string;
}

function fits(output: string): boolean {
  return (
    output.length <= MAX_BYTES && Buffer.byteLength(output) <= MAX_BYTES && output.split("\n").length <= MAX_LINES + 1
  );
}

/** Takes the head and tail of an output. A partial line at a cut is dropped, unless it is the only line. */
function ends(output: string): [head: string, tail: string] {
  const start = output.slice(0, MAX_BYTES * HEAD_SHARE).split("\n");
  const head = start.slice(0, Math.min(MAX_LINES * HEAD_SHARE, Math.max(1, start.length - 1))).join("\n");
  const end = output.slice(Math.max(head.length, output.length - MAX_BYTES * TAIL_SHARE)).split("\n");
  const tail = end.slice(-Math.min(MAX_LINES * TAIL_SHARE, end.length > 2 ? end.length - 1 : 2)).join("\n");
  return [head, tail];
}

function shownOutput({ output, details }: ShellResult, { save }: ViewContext): string {
  // NULs alone may be separators, as after `find -print0`.
  if (binaryStart(output)?.includes("\ufffd")) return `[${formatBytes(output.length)} of binary output, not shown]`;
  if (fits(output)) return output;
  let saved: string;
  try {
    saved = `Full output: ${details?.fullOutputPath ?? save(output)}`;
  } catch (error) {
    saved = `The full output could not be saved: ${whyUnsaved(error)}`;
  }
  // The ends of a huge output are enough to fill the view.
  const isHuge = output.length > 2 * SCANNED_CHARS;
  const plain = plainText(isHuge ? `${output.slice(0, SCANNED_CHARS)}\n${output.slice(-SCANNED_CHARS)}` : output);
  if (fits(plain) && !isHuge) return `${plain}\n[Colour codes and overwritten text omitted. ${saved} ]`;
  const [head, tail] = ends(plain);
  const omitted = formatBytes(output.length - head.length - tail.length);
  return `${head}\n\n[${omitted} of output omitted. ${saved} ]\n\n${tail}`;
}

export function shellView(result: ShellResult, { full }: { full?: boolean }, context: ViewContext): object {
  // `error` repeats the end of the output before the exit status.
  const error = result.error?.slice(Math.max(0, result.error.lastIndexOf("Command exited with code ")));
  return {
    ...result,
    output: full ? result.output : shownOutput(result, context),
    stdout: undefined,
    stderr: undefined,
    details: result.details ?? undefined,
    error,
  };
}
