import { FabricError } from "../../../guest-types/errors.js";
import type { Kernel } from "../../../guest-types/kernels.js";
import { KiB } from "../../../guest-types/limits.js";
import { spell } from "../../../platform/declarations/wording.js";
import { plainText } from "../../../platform/terminal-text.js";

const ERROR_TAIL_CHARS = 8 * KiB;
/** Progress frames may fill much of an output's end, so more is made plain than is shown. */
const SCANNED_CHARS = 256 * KiB;

export interface Streams {
  stdout: string;
  stderr: string;
}

export type Printed = { output: string } & Partial<Streams>;

/** A command that timed out or was aborted. The message has only the end of the output. */
export class CommandStopped extends FabricError {
  constructor(
    isTimeout: boolean,
    printed: Printed,
    readonly status: string,
    kernel: Kernel,
  ) {
    super(isTimeout ? "command_timeout" : "cancelled", commandFailure(printed.output, status, kernel), {
      details: printed,
    });
  }
}

export function commandFailure(output: string, status: string, kernel: Kernel): string {
  const plain = plainText(output.slice(-SCANNED_CHARS));
  const tail =
    plain.length > ERROR_TAIL_CHARS || output.length > SCANNED_CHARS
      ? `${spell(kernel, "[Showing the end of the output. `settle: true` gives all of it.]")}\n${plain.slice(-ERROR_TAIL_CHARS)}`
      : plain;
  return tail === "" ? status : `${tail}\n\n${status}`;
}
