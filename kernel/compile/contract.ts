// What goes into the compile step and what comes out. Nothing here needs the compiler's own types.
import type { Surface } from "../../platform/declarations/sample.js";
import type { GuestFailure } from "../protocol.js";
import type { Position } from "./edits.js";

export interface Problem extends Position {
  message: string;
}

export interface CompileRequest {
  code: string;
  payloadKeys: readonly string[];
  surface: Surface;
  /** Gets the JavaScript as soon as it is ready, which is before the check has finished. */
  onTranslated?: (js: string) => void;
}

export interface Compiled {
  js: string;
  /** Whether the code names a property: after a dot, in a destructuring or as a whole string. */
  readsProperty(name: string): boolean;
  /** Where a failure happened, in the code as it was sent. */
  locate(failure: GuestFailure): Position | undefined;
}

export type CompileResult = { program: Compiled } | { code: "syntax_error" | "check_failed"; problems: Problem[] };
