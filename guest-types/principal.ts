import type { Footprint, Risk } from "./action.js";
import type { Kernel } from "./kernels.js";
import type { Scope } from "./scope.js";

/** A resolved and validated call, as plain data. */
export interface CallView {
  readonly ref: string;
  /** The property path by which programs reach the action. */
  readonly path: string;
  readonly provider: string;
  readonly name: string;
  readonly risk: Risk;
  readonly countsAs: readonly string[];
  readonly args: unknown;
  readonly footprint: Footprint;
  /** False for a child's own tool call, and for a direct call. */
  readonly inProgram: boolean;
  /** A workflow helper acts only through the calls that it makes. */
  readonly isHelper: boolean;
}

/** A caller other than the root, such as a child agent. The Fabric's own policy applies to it too. */
export interface Principal {
  readonly id: string;
  readonly name: string;
  /** The root's run that it works for, which is the one that an approver knows. */
  readonly runId: string;
  readonly cwd: string;
  /** Identifies its conversation, which lasts through follow-ups. */
  readonly conversation: object;
  /** Overrides for the environment of its commands. */
  readonly env: Record<string, string | undefined>;
  readonly scope: Scope | undefined;
  /** The language of its programs, if that is not the configured one. */
  readonly kernel?: Kernel;
  /** The approvals of the Fabric that created it, if that is another one. They hold beside this Fabric's own. */
  readonly ceiling?: object;
  /** Kills a process group when the principal ends, which is also when `signal` aborts. */
  adopt(groupId: number): void;
  readonly signal?: AbortSignal;
  /** Its calls come from trusted config, so `ask` does not ask. A denial holds, and so does the sandbox. */
  readonly isPreapproved?: boolean;
  /**
   * Can only take permission away: `deny` is the reason for a denial, and `confirm` requires a person's approval.
   * With `confine`, the call runs in the sandbox in every mode, or is denied. Its roots are real paths.
   */
  restrict(call: CallView): { deny?: string; confirm?: boolean; confine?: { writableRoots?: readonly string[] } };
}
