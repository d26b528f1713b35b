import type { Loans } from "../../sandbox/host-builtins.js";

export interface LoanResult {
  value?: unknown;
  error?: { name: string; message: string; code?: string };
}

const ERROR_TYPES = [RangeError, SyntaxError, TypeError];

export type Lend = (request: unknown[]) => LoanResult | undefined;
let lend: Lend;

export function borrowFrom(lender: Lend): void {
  lend = lender;
}

/** Runs one of the worker's pure functions, so that the result is Node's own. */
export function callBuiltin<Name extends keyof Loans>(
  name: Name,
  ...args: Parameters<Loans[Name]>
): ReturnType<Loans[Name]> {
  const result = lend([name, args]);
  if (result === undefined) throw new TypeError("An argument or option is not plain data.");
  if (result.error === undefined) return result.value as ReturnType<Loans[Name]>;
  const { name: errorName, message, code } = result.error;
  const error = new (ERROR_TYPES.find((type) => type.name === errorName) ?? Error)(message);
  if (error.name !== errorName) error.name = errorName;
  throw code === undefined ? error : Object.assign(error, { code });
}
