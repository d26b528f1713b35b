// Posting a message clones it synchronously, which would block the host on a value with many parts. Such values are
// sent in the engine's binary format, which the host writes and reads in steps.

import { KiB } from "../../guest-types/limits.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { StepQueue } from "../../platform/scheduler/time-slices.js";
import type { CallTuple, EncodedReplies, GuestInput, GuestOutput } from "../protocol.js";
import type { ProgramListener, RunningProgram } from "../runtime.js";
import { BinaryReader } from "./binary-reader.js";
import { BinaryWriter } from "./binary-writer.js";

/** Steps are smaller than elsewhere, since every few bytes may allocate a value. */
const STEP_BYTES = 64 * KiB;

function isEncoded(
  output: GuestOutput,
): output is Extract<GuestOutput, { kind: "call" | "return" }> & { encoded: Uint8Array } {
  return "encoded" in output;
}

function* decode(outputs: GuestOutput[]): Steps {
  for (const output of outputs.filter(isEncoded)) {
    const { buffer, byteOffset, length } = output.encoded;
    const reader = new BinaryReader(Buffer.from(buffer, byteOffset, length), true);
    do yield;
    while (!reader.advance(STEP_BYTES));
    if (output.kind === "call") output.args = (reader.value as CallTuple)[2];
    else output.value = (reader.value as typeof output).value;
  }
}

/** One program's traffic with its worker or process. In each direction it keeps its order. */
export class ValueChannel {
  readonly #in = new StepQueue();
  readonly #out = new StepQueue();

  toGuest(send: (input: GuestInput, bytes: number, encoded?: EncodedReplies) => void): RunningProgram["send"] {
    function* sendInSteps(input: GuestInput, bytes: number): Steps {
      if (typeof input === "number") return send(input, bytes);
      const writer = new BinaryWriter(input);
      while (!writer.advance(STEP_BYTES)) yield;
      send(input, bytes, { ids: input.map(({ id }) => id), pieces: writer.finish() });
    }
    return (input, bytes) =>
      bytes < STEP_BYTES && this.#in.isEmpty ? send(input, bytes) : void this.#in.add(sendInSteps(input, bytes));
  }

  fromGuest(listener: ProgramListener): ProgramListener {
    function* after(job: Iterable<unknown>, pass: () => void): Steps {
      yield* job;
      pass();
    }
    return {
      onTurn: (outputs, unasked) => {
        if (this.#out.isEmpty && !outputs.some(isEncoded)) listener.onTurn(outputs, unasked);
        else void this.#out.add(after(decode(outputs), () => listener.onTurn(outputs, unasked)));
      },
      onLog: (line) => void this.#out.add(after([], () => listener.onLog(line))),
    };
  }
}
