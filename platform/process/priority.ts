import { constants, getPriority, setPriority } from "node:os";

const NICE_INCREMENT = 5;

/** Lowers a process's priority below the host's, so that a busy program cannot starve the host of CPU. */
export function lowerPriority(pid: number): void {
  try {
    setPriority(pid, Math.min(constants.priority.PRIORITY_LOW, getPriority() + NICE_INCREMENT));
  } catch {
    // Hardened services forbid the system call, and programs run well enough without it.
  }
}
