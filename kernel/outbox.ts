import { LIMITS } from "../guest-types/limits.js";
import type { GuestOutput, RuntimeInput } from "./protocol.js";

/** Beyond this many values in a turn, all but small outputs leave encoded, for the host to read in steps. */
const CLONED_NODES_PER_TURN = 20_000;
const FEW_NODES = 20;

export interface Measured {
  bytes: number;
  nodes: number;
  /** The output, or a call's tuple, in the engine's binary format, if it has too many nodes to clone. */
  encoded: Uint8Array | undefined;
}

function withEncoded(output: GuestOutput, encoded: Uint8Array | undefined): GuestOutput {
  if (encoded && output.kind === "call") return { ...output, args: [], encoded };
  return encoded && output.kind === "return" ? { kind: "return", encoded } : output;
}

/**
 * Collects one program's output for the turn. Calls beyond the limit of those in flight wait here, off the
 * host's thread, until replies make room.
 */
export class Outbox {
  readonly #outputs = new Set<GuestOutput>();
  /** The timers set in this turn. One that is also cleared in this turn is never sent to the host. */
  readonly #newTimers = new Map<number, GuestOutput>();
  readonly #waiting = new Map<number, { call: GuestOutput; bytes: number }>();
  readonly #inFlight = new Map<number, number>();
  /** The size of the arguments that are held outside the guest's own memory. */
  heldBytes = 0;
  #turnNodes = 0;

  get clonableNodes(): number {
    return Math.max(FEW_NODES, CLONED_NODES_PER_TURN - this.#turnNodes);
  }

  add(given: GuestOutput, { bytes, nodes, encoded }: Measured): void {
    const output = withEncoded(given, encoded);
    this.#turnNodes += nodes;
    if (output.kind === "call") {
      output.bytes = bytes;
      this.#waiting.set(output.id, { call: output, bytes });
      this.heldBytes += bytes;
      return;
    }
    if (output.kind === "cancel") {
      // The host can only list a cancelled call that it has seen.
      this.#dispatchWaiting();
      this.#forget(output.id);
    }
    const timer = output.kind === "clear" && this.#newTimers.get(output.id);
    if (timer) {
      this.#newTimers.delete(output.id);
      this.#outputs.delete(timer);
      return;
    }
    if (output.kind === "timer") this.#newTimers.set(output.id, output);
    this.#outputs.add(output);
  }

  noteInput(input: RuntimeInput): void {
    if (Array.isArray(input)) for (const { id } of input) this.#forget(id);
    else if (typeof input !== "number") for (const id of input.ids) this.#forget(id);
  }

  take(): GuestOutput[] {
    this.#dispatchWaiting();
    const outputs = [...this.#outputs];
    this.#outputs.clear();
    this.#newTimers.clear();
    this.#turnNodes = 0;
    return outputs;
  }

  #dispatchWaiting(): void {
    for (const [id, { call, bytes }] of this.#waiting) {
      if (this.#inFlight.size >= LIMITS.callsInFlight) return;
      this.#waiting.delete(id);
      this.#inFlight.set(id, bytes);
      this.#outputs.add(call);
    }
  }

  #forget(id: number): void {
    this.heldBytes -= this.#inFlight.get(id) ?? this.#waiting.get(id)?.bytes ?? 0;
    this.#inFlight.delete(id);
    this.#waiting.delete(id);
  }
}
