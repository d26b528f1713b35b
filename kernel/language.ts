// What the host needs of a language: to check a program, and to run one that has passed.
import type { Surface } from "../platform/declarations/sample.js";
import type { GuestFailure, ProgramInputs } from "./protocol.js";
import type { ProgramListener, RunningProgram } from "./runtime.js";

/** Both count from 1. */
export interface Position {
  line: number;
  column: number;
}

export interface Problem extends Position {
  message: string;
}

/** The most problems that one refusal lists. */
export const MAX_PROBLEMS = 100;

export type Refusal = { code: "syntax_error" | "check_failed"; problems: Problem[] };

export interface Program {
  code: string;
  surface: Surface;
  inputs: ProgramInputs;
}

/** A program that has passed the check, and has had no effect yet. */
export interface Prepared {
  /** It is called at most once. */
  start(listener: ProgramListener): RunningProgram;
  /** Whether the code names a property, and so may read it from a result. */
  readsProperty(name: string): boolean;
  /** Where a failure happened, in the code as it was sent. */
  locate(failure: GuestFailure): Position | undefined;
}

export interface Language {
  /** Starts what the next program will need. It is cheap to call again. */
  warm(): void;
  /** Does once what makes a first program slower than later ones. `prepare` takes a program as far as a run does. */
  rehearse?(prepare: (code: string) => Promise<Prepared | undefined>): Promise<void>;
  /**
   * `onEnd` is given for a program that is meant to run. It takes a function that frees whatever was set aside for the
   * program, and calls that when the run ends, at once if it has ended.
   */
  prepare(program: Program, onEnd?: (release: () => void) => void): Promise<Prepared | Refusal>;
  close(): Promise<void>;
}
