import type { Call } from "../host/model/call.js";
import type { Scope } from "./scope.js";

/** A child agent as the maker of calls. The Fabric's own policy holds for it too; this only takes away. */
export interface Principal {
  readonly id: string;
  readonly name: string;
  /** The root's run that it works for, which is the one that an approver knows. */
  readonly runId: string;
  readonly cwd: string;
  /** Stands for its conversation, which goes on through follow-ups. */
  readonly conversation: object;
  /** Laid over the environment of its commands. */
  readonly env: Record<string, string | undefined>;
  readonly scope: Scope | undefined;
  /** Has a process group ended with it. */
  adopt(groupId: number): void;
  /** Why it may not make a call. */
  refusal(call: Call): string | undefined;
  /** Whether a person must agree to a call, even one that the policy allows. */
  needsConfirmation(call: Call): boolean;
}
