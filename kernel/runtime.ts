import type { GuestInput, GuestOutput, ProgramStart } from "./protocol.js";

export interface ProgramListener {
  onTurn(outputs: GuestOutput[], unasked?: boolean): void;
  onLog(line: string): void;
}

/** A program that has started. If its runtime dies, that arrives as a last turn that fails. */
export interface RunningProgram {
  /** `bytes` is the rough size of the input. */
  send(input: GuestInput, bytes: number): void;
  stop(): void;
}

export interface Runtime {
  /** Gets ready for a program that is about to come. */
  warm(): void;
  /** Whether a program could start now without delaying another, and have no effect until its calls are answered. */
  readonly hasIdleSandbox: boolean;
  start(start: ProgramStart, listener: ProgramListener): RunningProgram;
  close(): Promise<void>;
}
