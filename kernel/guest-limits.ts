// What a program in any language is told when it reaches a limit, or ends with work unfinished.
import { FabricError } from "../guest-types/errors.js";
import { LIMITS } from "../guest-types/limits.js";

export const NOTES = {
  unawaitedCalls: "The program returned before all its calls had finished; they were waited for. Use `await`.",
  abandonedTimers: "Work that was waiting on a timer when the program returned never ran. Use `await` to wait for it.",
};

export function tooManyCalls(): FabricError {
  return new FabricError("limit_exceeded", `A run may make at most ${LIMITS.callsPerRun} calls.`, {
    hint: "Do more in each call, or split the work over several programs.",
  });
}

export function tooManyTimers(): FabricError {
  return new FabricError("limit_exceeded", `At most ${LIMITS.pendingTimers} timers may be pending at once.`);
}

/** Passes lines on up to the limits, and then one line that says so. */
export class LimitedLog {
  isFull = false;
  #lineCount = 0;
  #charCount = 0;

  constructor(private readonly log: (line: string) => void) {}

  add(line: string): void {
    if (this.isFull) return;
    const room = this.#lineCount++ < LIMITS.logLines ? LIMITS.logChars - this.#charCount : -1;
    this.#charCount += line.length;
    this.isFull = line.length > room;
    if (room > 0 || !this.isFull) this.log(this.isFull ? line.slice(0, room) : line);
    if (this.isFull)
      this.log(`[Logs end here: the limit is ${LIMITS.logLines} lines or ${LIMITS.logChars} characters.]`);
  }
}
