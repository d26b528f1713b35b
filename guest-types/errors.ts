import type { ErrorCode } from "./error-codes.js";
import { isRecord } from "./json-schema.js";
import type { Kernel, Wording } from "./kernels.js";

export interface FabricErrorOptions {
  /** What to write or do instead. It is appended to the message. */
  hint?: string | Wording;
  /** Plain data that a program finds as properties of the error it catches. */
  details?: Record<string, unknown>;
  cause?: unknown;
}

/** A failure with a stable `code` for programs and a message that tells the reader what to do. */
export class FabricError extends Error {
  override readonly name = "FabricError";
  readonly code: string;
  readonly details: Record<string, unknown> | undefined;
  /** The message for a Python program, if that differs. */
  declare readonly pythonMessage?: string;

  constructor(
    code: ErrorCode | (string & {}),
    message: string | Wording,
    { hint, details, cause }: FabricErrorOptions = {},
  ) {
    const parts = hint ? [message, hint] : [message];
    const join = (kernel: Kernel): string => parts.map((part) => Object(part)[kernel] ?? part).join(" ");
    super(join("typescript"), cause === undefined ? undefined : { cause });
    if (parts.some(isRecord)) Object.defineProperty(this, "pythonMessage", { value: join("python") });
    this.code = code;
    this.details = details;
  }
}

/** The call did its work, so a resumed run must not repeat it, but its result is past the limit on values. */
export class ResultTooLarge extends FabricError {
  constructor(message: string, options?: FabricErrorOptions) {
    super("limit_exceeded", message, options);
  }
}

export const TRUST_ADVICE = "Read it, then run `fabric-exec trust` (in Pi, `/fabric trust`).";

export function cancellation(): FabricError {
  return new FabricError("cancelled", "The call was cancelled.");
}

/** An error as plain data, fit to cross to a program or into the journal. */
export interface ErrorData {
  code: string;
  message: string;
  details?: Record<string, unknown>;
}

/** Keeps a system error's own code, such as ENOENT, since programs test for it. */
export function toErrorData(error: unknown, fallbackCode: ErrorCode = "action_failed"): ErrorData {
  if (error instanceof FabricError && error.details) {
    return { code: error.code, message: error.message, details: error.details };
  }
  const { code, message } = Object(error) as { code?: unknown; message?: unknown };
  return {
    code: typeof code === "string" ? code : fallbackCode,
    message: typeof message === "string" ? message : String(error),
  };
}

export function errorCode(error: unknown): string {
  return toErrorData(error).code;
}

export function errorMessage(error: unknown): string {
  return toErrorData(error).message;
}
