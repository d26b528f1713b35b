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

/** Overrides what the journal says of a call. With `isDeferred`, its effect counts only once its subject is observed. */
export interface Verdict {
  outcome?: "succeeded" | "indeterminate";
  stale?: true;
  retried?: boolean;
  isDeferred?: true;
  /** Its effect ended with its process and is safe to repeat, so a run that is taken over makes it again. */
  isRenewed?: true;
}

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
