// Where the Python guest (the package in `guest/`) runs. Only JSON text crosses, one message at a time.
//
// The guest's entry is `fabric_guest.connect(send, sandboxed)`, which gives `receive`. Each takes one message's text.
// The text given to `send` may hold a lone surrogate, which must be encoded with "backslashreplace".
// `receive` returns once the guest has nothing more to do for that message, and has sent its answers by then.
import type { HomePaths } from "../../guest-types/host-services.js";
import type { GuestFailure } from "../protocol.js";

export interface PythonOptions {
  assets: string;
  home: Pick<HomePaths, "path" | "workspace" | "folder">;
  runtime: string;
  memoryLimitBytes: number;
  checkTimeoutMs(): number;
}

export interface InterpreterListener {
  onMessage(json: string): void;
  /** The interpreter has died, or has run out of memory. Nothing follows. */
  onFailure(failure: GuestFailure): void;
}

/** A fresh interpreter, for one program: its check, and then its run. */
export interface Interpreter {
  send(json: string): void;
  /** Ends whatever it is doing. Nothing of this program reaches a later one. */
  release(): void;
}

export interface Interpreters {
  /** Gets one ready for the next program. */
  warm(): void;
  /** Resolves once the interpreter can take a message. */
  acquire(listener: InterpreterListener, signal: AbortSignal): Promise<Interpreter>;
  close(): Promise<void>;
}
