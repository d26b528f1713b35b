import type { Execution } from "../../kernel/execution.js";
import type { Call } from "../model/call.js";
import type { Run } from "../model/run.js";
import type { Attempt, TakeoverControl } from "../model/takeover.js";

/** `awaited` has the calls whose replies the program has yet to get. */
export function controlOf(
  run: Run,
  attempt: Attempt,
  execution: Execution,
  awaited: ReadonlyMap<number, Call>,
): TakeoverControl {
  const isOpen = (call: Call): boolean => call.outcome === "running";
  const mayBeDropped = (call: Call): boolean =>
    call.started ? !call.isEffect : call.isAwaitingApproval || attempt.heldCalls?.has(call) === true;
  let abandoning: Promise<void> | undefined;
  async function abandon(): Promise<void> {
    if (run.ending) return;
    attempt.isAbandoned = true;
    execution.stop();
    run.deadline?.stop();
    try {
      await run.recorder.abandon();
    } finally {
      run.cancel("It was abandoned, to be taken over later.");
    }
  }
  return {
    idle() {
      if (!execution.isWaiting || ![...awaited.values()].every(isOpen)) return undefined;
      const open = run.calls.filter(isOpen);
      if (!open.every(mayBeDropped)) return undefined;
      const reads = open
        .filter(({ started }) => started)
        .map(({ ref, args, record }) => ({ ref, args, startedAt: Math.round(run.startedAt + record.startMs) }));
      return { isAsking: open.some((call) => call.isAwaitingApproval), reads, timerDueAt: execution.timerDueAt };
    },
    onEnd: (listener) => void run.onEnd(() => listener(run.notes)),
    holdCalls() {
      // A replay that is held would never catch up.
      if (execution.isWaiting) attempt.heldCalls ??= new Set();
    },
    get spentMs() {
      return run.deadline?.spentMs ?? 0;
    },
    abandon: () => (abandoning ??= abandon()),
  };
}
