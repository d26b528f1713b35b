// The port between whatever starts a command and the operating system's sandbox.
import type { Footprint } from "./action.js";

/** A process that is about to be started. */
export interface CommandLaunch {
  argv: [string, ...string[]];
  cwd: string;
  env: Record<string, string | undefined>;
  /** The names in `env` that the call itself set. The sandbox removes none of these. */
  ownVariables?: readonly string[];
}

export interface ConfinedLaunch extends CommandLaunch {
  /** Open files that the process inherits, as descriptors 3 and up. */
  descriptors: number[];
  /** Call it once, when the process has ended or could not be started. `exitCode` is undefined if it was stopped. */
  ended(exitCode: number | undefined, output: string): Promise<SandboxReport>;
}

export interface SandboxReport {
  /** Which of the sandbox's limits the command seems to have met, and what to do. */
  advice?: string;
  /** The command broke a limit, and that was reversed. The call must fail, whatever the exit code. */
  isViolation?: boolean;
}

/** What a confined command may touch. */
export interface Confinement {
  /** The real path of the workspace, or of a child's worktree. */
  workspace: string;
  /** The only folders that it may write in, if not all of the workspace. Empty for a read-only child. */
  writableRoots?: readonly string[];
  /** The paths that other participants have claimed, which are read-only. */
  claimed?: readonly string[];
}

export interface CommandSandbox {
  /** Why commands cannot be confined on this machine, and how to mend that. The probe runs once. */
  whyUnavailable(): Promise<string | undefined>;
  /** Gives the same command, to be started inside the sandbox. */
  confine(launch: CommandLaunch, confinement: Confinement): Promise<ConfinedLaunch>;
  /** Until the result is called, a call outside the sandbox is changing files, and no confined command is blamed. */
  permit(footprint: Footprint): () => void;
  close(): Promise<void>;
}
