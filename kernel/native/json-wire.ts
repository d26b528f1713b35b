// Bun and Node can exchange only JSON, so bytes cross as base64.
import type { GuestOutput, RuntimeInput } from "../protocol.js";

type Convert = (bytes: Uint8Array) => Uint8Array;

export const toText: Convert = (bytes) => Buffer.from(bytes).toString("base64") as never;
export const fromText: Convert = (bytes) => (typeof bytes === "string" ? Buffer.from(bytes, "base64") : bytes);

export function convertInput(input: RuntimeInput, convert: Convert): RuntimeInput {
  return typeof input === "number" || Array.isArray(input) ? input : { ...input, pieces: input.pieces.map(convert) };
}

export function convertOutputs(outputs: GuestOutput[], convert: Convert): GuestOutput[] {
  return outputs.map((output) =>
    "encoded" in output && output.encoded ? { ...output, encoded: convert(output.encoded) } : output,
  );
}
