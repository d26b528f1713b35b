// The messages between the host and a running program. They are plain data, so no guest getter or prototype
// ever runs on the host. A program runs in turns: each request gets exactly one `turn` back.
import type { ErrorData } from "../guest-types/errors.js";
import { MiB } from "../guest-types/limits.js";

/** The file name that a program's own stack frames carry. */
export const PROGRAM_FILE = "program.js";

export const NO_FETCH = "This host lacks the built-in http provider, which `fetch` needs. Use pi.bash with curl.";

/** The guest code that stands between a program and an action that is no plain call, such as one that takes a function. */
export type GuestAdapter = "parallel" | "pipeline" | "log" | "budget" | "display" | "pages" | "sources" | "when";

/** A global through which a program reaches actions. */
export interface Namespace {
  name: string;
  /** The dotted paths of its actions, each between line feeds. One string is far cheaper to copy than thousands. */
  members: string;
  /** By the action's path. */
  adapters?: Record<string, GuestAdapter>;
  /** The path of the action that the global `fetch` calls, if it is among these. */
  fetchPath?: string;
  /** Hidden methods that only throw this message, for names that belong elsewhere. */
  traps?: Record<string, string>;
}

/** What makes a program's run repeatable: its random seed and the times it has read, as (time, count) pairs. */
export interface ReplayInputs {
  seed: number[];
  clock: number[];
}

/** What a program in any language is given. */
export interface ProgramInputs extends ReplayInputs {
  namespaces: Namespace[];
  payloads: Record<string, string>;
  tokenBudget?: number;
}

export interface ProgramStart extends ProgramInputs {
  /** An expression for a function that takes the guest's hooks and starts the program. */
  js: string;
  /** Whether the source mentions `toJSON`, so objects that look plain to the engine may not be. */
  customJson: boolean;
}

/** `spentTokens` is what the run's agents have spent so far. `succeeded` is a successful call's ref, if the program may need it. */
export type Reply = { id: number; value?: unknown; error?: ErrorData; spentTokens?: number; succeeded?: string };

/** Replies that settle together, or the id of a timer that is due. */
export type GuestInput = Reply[] | number;

/** Replies in the engine's own format. */
export interface EncodedReplies {
  ids: number[];
  pieces: Uint8Array[];
}

/** Why a program failed. `stack` is in the JavaScript that ran; `offset` is in the checked source. */
export interface GuestFailure {
  code: string;
  message: string;
  stack?: string;
  offset?: number;
}

export function outOfMemory(limitBytes: number): GuestFailure {
  const limit = `${Math.round(limitBytes / MiB)} MiB`;
  const message = `The program ran out of memory: the limit is ${limit} (executor.memoryLimitBytes). Hold less at a time.`;
  return { code: "out_of_memory", message };
}

/** With `encoded`, the arguments or value are still to be read from it. */
export type GuestOutput =
  | { kind: "call"; id: number; path: string; args: unknown[]; bytes: number; encoded?: Uint8Array }
  | { kind: "cancel"; id: number }
  /** The program does not read this call's result. This output is in the call's own turn, and may precede the call. */
  | { kind: "unexamined"; id: number }
  | { kind: "timer"; id: number; ms: number }
  | { kind: "clear"; id: number }
  | { kind: "clock"; readings: number[] }
  | { kind: "note"; text: string }
  | { kind: "return"; value?: unknown; encoded?: Uint8Array }
  | { kind: "fail"; failure: GuestFailure };

export type CallTuple = [id: number, path: string, args: unknown[]];

export function callOutput([id, path, args]: CallTuple): GuestOutput {
  return { kind: "call", id, path, args, bytes: 0 };
}

export type RuntimeInput = GuestInput | EncodedReplies;

export type ToRuntime =
  | { kind: "start"; run: number; start: ProgramStart }
  | { kind: "input"; run: number; input: RuntimeInput }
  | { kind: "drop"; run: number };

export type FromRuntime =
  /** An `unasked` turn answers no request: Node's own I/O or timers woke a native program. */
  | { kind: "turn"; run: number; outputs: GuestOutput[]; unasked?: boolean }
  /** A log line is sent at once, so that the lines before an endless loop are not lost with it. */
  | { kind: "log"; run: number; line: string };

/** What a runtime gives the guest code. */
export interface Bridge {
  /** Takes a snapshot of the output. False means that it was not plain data, and nothing was taken. */
  send(output: GuestOutput): boolean;
  /** Like `send`, for a call. Calls are frequent, and a tuple saves encoding their field names. */
  call(call: CallTuple): boolean;
  log(line: string): void;
  /** Schedules a call of `idle`. Only a runtime that does not drive every step of the guest needs this. */
  wake?(): void;
}

/** What the guest code gives a runtime. After each call the runtime runs the promise jobs, then calls `idle`. */
export interface Guest {
  start(start: Omit<ProgramStart, "js">, program: unknown): void;
  receive(input: GuestInput): void;
  /** If `idle` queues further jobs, the runtime runs them and calls `idle` again. */
  idle(): void;
}
