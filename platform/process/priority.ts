import { constants, getPriority, setPriority } from "node:os";

const STEP = 5;

/** Where cores are scarce, this keeps a runaway from taking the host's turn on one. */
export function lowerPriority(pid: number): void {
  try {
    setPriority(pid, Math.min(constants.priority.PRIORITY_LOW, getPriority() + STEP));
  } catch {
    // Hardened services forbid the system call, and programs run well enough without it.
  }
}
