// What `fabric_guest.check.analyze` reports of a program.
import type { OpaqueKind } from "../../../platform/declarations/sample.js";
import type { Problem } from "../../language.js";

/** `offset` counts bytes of UTF-8 in the line, from 0. */
export interface Place {
  line: number;
  offset: number;
}

export interface Finding extends Place {
  message: string;
}

export interface Named extends Place {
  name: string;
}

export interface UnknownName extends Named {
  /** The module that lacks it. Without one, it is a variable. */
  module?: string;
  isCalled?: boolean;
  /** It is a variable, read before its first assignment. */
  isUnassigned?: boolean;
  advice?: string | null;
  /** The names that it may be a typo of. */
  near: string[];
}

/** A use of a global that leads to actions, with the members that are read from it. */
export interface PathUse extends Place {
  segments: string[];
  isCalled: boolean;
  /** It is called, and the result is computed with. */
  isResultUsed: boolean;
}

export type Sample =
  | null
  | boolean
  | number
  | string
  | Sample[]
  | { fields: [string, Sample][] }
  | { opaque: OpaqueKind }
  | { resultOf: string[] };

/** What the program needs a result, or a part of it, to be. */
export interface ResultUse extends Place {
  use:
    | "attribute"
    | "key"
    | "get"
    | "contains"
    | "index"
    | "slice"
    | "items"
    | "length"
    | "text"
    | "value"
    | "condition";
  /** The attribute or key, or the variable of a loop. */
  name?: string;
  /** The JSON types whose Python values have this attribute. */
  kinds?: string[];
  /** The way from the result to the part: keys, and 0 for any item of a list. */
  steps: (string | 0)[];
}

export interface HostCall extends Place {
  segments: string[];
  /** It is null if the number of arguments is unknown. */
  sample: { args: Sample[]; keywords: Sample; partial: boolean } | null;
  guarded: boolean;
  /** Where each top-level key of the arguments stands. */
  keys: Named[];
  /** These hold if the path is an action's. */
  unawaited: Finding[];
  uses: ResultUse[];
  /** The program may add keys to the result. */
  isChanged: boolean;
}

/** Any part may be missing, after a syntax error or a failure of the check itself. */
export interface Analysis {
  syntax?: Problem;
  problems?: Finding[];
  unknown?: UnknownName[];
  /** Payloads that are read and were not sent. */
  payloads?: Named[];
  paths?: PathUse[];
  calls?: HostCall[];
  /** The keys that the program stores in any dict. */
  keysSet?: string[];
  /** The names that the program may read from a result. */
  properties?: string[];
  /** The tracebacks of rules that failed. */
  errors?: string[];
}
