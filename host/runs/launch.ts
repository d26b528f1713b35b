// Starts a checked program, and carries its calls to the gate and the answers back.

import { KiB, MiB } from "../../guest-types/limits.js";
import { Execution, type ExecutionHost } from "../../kernel/execution.js";
import type { Prepared } from "../../kernel/language.js";
import { weightOf } from "../../platform/scheduler/large-value.js";
import { yieldIfBusy, yieldToIo } from "../../platform/scheduler/time-slices.js";
import type { Gate } from "../gate/gate.js";
import { Call } from "../model/call.js";
import type { Run } from "../model/run.js";
import { controlOf } from "./takeover-control.js";

/** A long batch of calls may yield to the event loop after this many. */
const CALLS_PER_STEP = 16;
const QUICK_ANSWER_BYTES = 16 * KiB;
const SLOW_ANSWER_BYTES = 2 * MiB;
/** Later clock readings are not recorded: a program that polls the clock cannot be replayed exactly anyway. */
const MAX_CLOCK_READINGS = 20_000;
/** A run that is taken over must repeat its readings, however long it is. */
const MAX_TAKEOVER_CLOCK_READINGS = 4_000_000;

/** A reply copies its answer, so a large one yields first. The largest have just blocked the thread for an earlier copy. */
function yieldBeforeReply(bytes: number): Promise<void> | undefined {
  if (bytes > SLOW_ANSWER_BYTES) return yieldToIo().then(yieldIfBusy);
  return bytes > QUICK_ANSWER_BYTES ? yieldIfBusy() : undefined;
}

export function launch(run: Run, program: Prepared, gate: Gate): void {
  // Only a `when` predicate needs to know how the calls were resolved and recorded.
  const mayTestCalls = /\bwhen\b/.test(run.input.code ?? "");
  const open = new Map<number, Call>();
  const unexamined = new Set<number>();
  const queue: { id: number; call: Call<Run>; args: unknown[] }[] = [];

  async function dispatch(): Promise<void> {
    for (const [index, { id, call, args }] of queue.entries()) {
      const pause = index % CALLS_PER_STEP === CALLS_PER_STEP - 1 ? yieldIfBusy() : undefined;
      if (pause) await pause;
      if (run.ending) break;
      call.isOnlyReturned = unexamined.delete(id);
      void gate.pass(call, args, true).then((answer) => {
        // Only a result that is copied from its handler has been measured.
        const bytes = call.replayed || answer.error ? call.bytes + weightOf(answer) : call.bytes;
        const reply = (): void => {
          const succeeded = mayTestCalls && call.outcome === "succeeded" ? call.ref : undefined;
          if (open.delete(id)) execution.reply(id, answer, bytes, run.tokens.spent, succeeded);
        };
        const pause = yieldBeforeReply(bytes);
        return pause ? pause.then(reply) : reply();
      });
    }
    queue.length = 0;
  }

  const host: ExecutionHost = {
    call(id, path, args, bytes) {
      const call = new Call(run, path, bytes);
      call.program = program;
      if (run.attempt) call.onUnanswered = () => execution.noteUnanswered(id);
      open.set(id, call);
      if (run.attempt?.heldCalls?.add(call)) return;
      queue.push({ id, call, args });
      if (queue.length === 1) queueMicrotask(dispatch);
    },
    cancel(id) {
      open.get(id)?.abort();
      open.delete(id);
    },
    unexamined: (id) => void unexamined.add(id),
    log(line) {
      if (run.ending) return;
      run.recorder.settle();
      run.logs.push(line);
      run.emit({ type: "log", runId: run.id, line });
    },
    note: (text) => void run.notes.add(text),
    clock(readings) {
      const room = (run.attempt ? MAX_TAKEOVER_CLOCK_READINGS : MAX_CLOCK_READINGS) - run.clock.length;
      for (const reading of readings.slice(0, Math.max(0, room))) run.clock.push(reading);
    },
    computing(busy) {
      if (run.deadline) run.deadline.computing = busy;
    },
    end(ending) {
      if (!("failure" in ending)) return run.end({ status: "completed", value: ending.value });
      const { code, message } = ending.failure;
      const neverRan = code === "syntax_error" && run.calls.length === 0;
      run.end({
        status: neverRan ? "rejected" : "failed",
        error: { code: String(code), message, ...program.locate(ending.failure) },
      });
    },
  };
  const execution = new Execution(program.start, host, run.attempt?.turns);
  run.onEnd(() => execution.stop());
  run.attempt?.takeover.onLaunch(controlOf(run, run.attempt, execution, open));
}
