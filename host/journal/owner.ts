// A run's owner is its process: the id, and where the system tells it, the start time, since ids are used again.
import { existsSync, readFileSync } from "node:fs";
import { errorCode } from "../../guest-types/errors.js";

function startOf(pid: number): string {
  const stat = `/proc/${pid}/stat`;
  if (!existsSync(stat)) return "";
  const fields = readFileSync(stat, "latin1")
    .replace(/^.*\) /s, "")
    .split(" ");
  return fields[0] === "Z" ? "dead" : (fields[19] ?? "");
}

let self: string | undefined;

export function thisOwner(): string {
  self ??= `${process.pid}:${startOf(process.pid)}`;
  return self;
}

export function pidOf(owner: string): number {
  return Number.parseInt(owner, 10);
}

export function isAlive(owner: string): boolean {
  const pid = pidOf(owner);
  try {
    process.kill(pid, 0);
    return owner === `${pid}:${startOf(pid)}`;
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}
