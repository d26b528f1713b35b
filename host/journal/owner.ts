// A run's owner is its process: the id, and where the system tells it, the start time, since ids are used again.
import { readFileSync } from "node:fs";
import { errorCode } from "../../guest-types/errors.js";

const DEAD = "dead";

function startOf(pid: number): string {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, "latin1")
      .replace(/^.*\) /s, "")
      .split(" ");
    return fields[0] === "Z" ? DEAD : (fields[19] ?? "");
  } catch {
    return "";
  }
}

let self: string | undefined;

export function thisOwner(): string {
  self ??= `${process.pid}:${startOf(process.pid)}`;
  return self;
}

export function pidOf(owner: string): number {
  return Number.parseInt(owner, 10);
}

export function exists(pid: number): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) !== "EPERM") return false;
  }
  return startOf(pid) !== DEAD;
}

export function isAlive(owner: string): boolean {
  const pid = pidOf(owner);
  return exists(pid) && owner === `${pid}:${startOf(pid)}`;
}
