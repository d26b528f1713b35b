// What goes into the compile step and what comes out. Nothing here needs the compiler's own types.
import type { Surface } from "../../platform/declarations/sample.js";
import type { Prepared, Refusal } from "../language.js";

export interface CompileRequest {
  code: string;
  payloadKeys: readonly string[];
  surface: Surface;
  /** Gets the JavaScript as soon as it is ready, which is before the check has finished. */
  onTranslated?: (js: string) => void;
}

export type Compiled = Omit<Prepared, "start"> & { js: string };
export type CompileResult = { program: Compiled } | Refusal;
