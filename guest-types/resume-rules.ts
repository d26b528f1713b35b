/** A live call, or a recorded one. The `args` of a recorded call are JSON text, which may be cut short. */
export interface ResumedCall {
  readonly ref: string;
  readonly args?: unknown;
  readonly outcome: string;
  readonly result?: { value?: unknown };
  readonly facts?: readonly unknown[];
  /** The resumed run reported the call as indeterminate, so this run may repeat it. */
  readonly retried?: boolean;
}

/** A deferred effect counts once its subject is observed. A renewed one ends with its process, so a takeover repeats it. */
type Flag = "stale" | "isDeferred" | "isRenewed";
/** Overrides what the journal says of a call. */
export type Verdict = { outcome?: "succeeded" | "indeterminate"; retried?: boolean } & Partial<Record<Flag, true>>;

/** How to resume the calls of a provider whose work outlives them. A subject is one such piece of work, such as a child. */
export interface ResumeRules {
  /** The subject that a call is addressed to. */
  subject(call: ResumedCall): string | undefined;
  /** Gets the provider's recorded calls in order. `gone` lists the subjects that no longer exist. */
  review(calls: ResumedCall[]): Promise<{ verdicts: Map<ResumedCall, Verdict>; gone: string[]; notes: string[] }>;
  /** The subject that a deferred call has started, given its result. */
  started(value: unknown): string;
  /** The subjects whose state a successful call has seen. */
  observes(call: ResumedCall): string[];
}
