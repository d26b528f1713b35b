// Release 0.1.0 took no lock. It stored an owner as `pid:start`, with the start time from /proc where there is one.
import { readFileSync } from "node:fs";
import { errorCode } from "../../guest-types/errors.js";
import { tryOr } from "../try-or.js";

const ZOMBIE = "zombie";
/** The index of `starttime` among the fields of /proc/PID/stat that follow the command's name. */
const START_TIME_FIELD = 19;

function startTimeOf(pid: number): string {
  const stat = tryOr(() => readFileSync(`/proc/${pid}/stat`, "latin1"), "");
  const fields = stat.replace(/^.*\) /s, "").split(" ");
  return fields[0] === "Z" ? ZOMBIE : (fields[START_TIME_FIELD] ?? "");
}

export function isPid(text: string): boolean {
  return /^\d+$/.test(text);
}

export function isPidInUse(pid: number): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) !== "EPERM") return false;
  }
  return startTimeOf(pid) !== ZOMBIE;
}

export function isPidOwnerAlive(owner: string): boolean {
  const pid = Number.parseInt(owner, 10);
  return pid > 0 && isPidInUse(pid) && owner === `${pid}:${startTimeOf(pid)}`;
}
