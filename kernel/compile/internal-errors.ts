// An error inside the check says nothing about the program, so it costs only the findings that depended on it.
import { channel } from "node:diagnostics_channel";
import { FabricError } from "../../guest-types/errors.js";

/** The `node:diagnostics_channel` that gets these errors. No outcome shows them. */
export const CHECK_ERRORS = "fabric-exec:check:error";

/** The compiler's process ended, perhaps because of another program. The check is tried again. */
export class CompilerStopped extends Error {
  constructor() {
    super("The compiler has stopped.");
  }
}

export function reportInternalError(error: unknown): void {
  channel(CHECK_ERRORS).publish(error);
}

/** The findings of one rule, or none if the rule fails. A `FabricError` is a deliberate refusal, and passes through. */
export async function unlessFailing<Found>(rule: () => Found[] | Promise<Found[]>): Promise<Found[]> {
  try {
    return await rule();
  } catch (error) {
    if (error instanceof CompilerStopped || error instanceof FabricError) throw error;
    reportInternalError(error);
    return [];
  }
}
