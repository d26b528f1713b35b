/** Thrown to end a child with a status other than `failed`. */
export class Ended extends Error {
  constructor(
    readonly status: "failed" | "stopped" | "timed_out",
    message: string,
  ) {
    super(message);
  }
}

/** The abort reason of a hosted run that is left at work, for another Fabric to attach to. */
export const LEFT_RUNNING = new Error("Its Fabric was closed, and has left it at work.");
