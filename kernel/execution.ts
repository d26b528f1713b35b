import type { ErrorData } from "../guest-types/errors.js";
import { LIMITS } from "../guest-types/limits.js";
import type { GuestFailure, GuestOutput, Reply } from "./protocol.js";
import type { ProgramListener, RunningProgram } from "./runtime.js";
import type { TurnLog } from "./turn-log.js";

/** What a running program asks of its host. */
export interface ExecutionHost {
  /** Starts a call, whose answer goes to `Execution.reply`. */
  call(id: number, path: string, args: unknown[], bytes: number): void;
  cancel(id: number): void;
  /** The program will not look at this call's result. */
  unexamined(id: number): void;
  log(line: string): void;
  note(text: string): void;
  clock(readings: number[]): void;
  /** Reports whether the guest is running, rather than waiting for the host. */
  computing(busy: boolean): void;
  end(ending: { value?: unknown } | { failure: GuestFailure }): void;
}

/** The host's side of one running program: it keeps the timers, and batches replies into turns. */
export class Execution {
  readonly #program: RunningProgram;
  readonly #timers = new Map<number, NodeJS.Timeout>();
  /** The delays of the timers that are set while `turns` is replayed. They start afterwards. */
  readonly #heldTimers = new Map<number, number>();
  #replies: Reply[] = [];
  #replyBytes = 0;
  #openTurns = 1;
  #callCount = 0;
  #unanswered = 0;
  #stopped = false;

  constructor(
    begin: (listener: ProgramListener) => RunningProgram,
    private readonly host: ExecutionHost,
    private readonly turns?: TurnLog,
  ) {
    host.computing(true);
    this.#program = begin({
      onTurn: (outputs, unasked) => this.#onTurn(outputs, unasked),
      onLog: (line) => host.log(line),
    });
  }

  /** Whether the program only waits for its host, and has been given all that is due. */
  get isWaiting(): boolean {
    return !this.#stopped && this.#openTurns === 0 && this.#replies.length === 0 && !this.turns?.isReplaying;
  }

  /** When the next timer is due. Known only with `turns`. */
  get timerDueAt(): number | undefined {
    return [...this.#timers.keys()].flatMap((id) => this.turns?.dueAt.get(id) ?? []).sort((a, b) => a - b)[0];
  }

  /** Tells a replay of `turns` not to wait for this call. */
  noteUnanswered(id: number): void {
    if (this.turns?.noteUnanswered(id)) this.#replay();
  }

  reply(
    id: number,
    { value, error }: { value?: unknown; error?: ErrorData },
    bytes: number,
    spentTokens = 0,
    succeeded?: string,
  ): void {
    if (this.#stopped) return;
    const reply: Reply = error ? { id, error } : { id, value };
    if (spentTokens > 0) reply.spentTokens = spentTokens;
    if (succeeded) reply.succeeded = succeeded;
    this.#unanswered--;
    if (this.turns?.isReplaying) {
      this.turns.hold(reply, bytes);
      this.#replay();
    } else this.#deliver(reply, bytes);
  }

  #deliver(reply: Reply, bytes: number): void {
    this.#replies.push(reply);
    this.#replyBytes += bytes;
    // Replies that settle in one pass of the event loop share a message. The last pending reply is sent at once.
    if (this.#unanswered === 0 || this.#replyBytes > LIMITS.valueBytes / 16) this.#flush();
    else if (this.#replies.length === 1) setImmediate(() => this.#flush());
  }

  stop(): void {
    this.#stopped = true;
    for (const timer of this.#timers.values()) clearTimeout(timer);
    this.#program.stop();
  }

  /** Sends the next input of the recorded order, once the program has dealt with the last. */
  #replay(): void {
    const { turns } = this;
    if (!turns?.isReplaying || this.#openTurns > 0 || this.#stopped) return;
    const next = turns.next();
    if (next === "waiting") return;
    if (next !== "done") {
      if (typeof next.input === "number") this.#heldTimers.delete(next.input);
      this.#send(next.input, next.bytes);
      return;
    }
    for (const { reply, bytes } of turns.endReplay()) this.#deliver(reply, bytes);
    // Timers that are overdue all start with no delay, and then fire in this order.
    const dueAt = (id: number): number => turns.dueAt.get(id) ?? Number.MAX_SAFE_INTEGER;
    for (const [id, ms] of [...this.#heldTimers].sort(([a], [b]) => dueAt(a) - dueAt(b))) this.#startTimer(id, ms);
  }

  #startTimer(id: number, ms: number): void {
    const fire = (): void => {
      if (this.#timers.delete(id)) this.#send(id, 0);
    };
    if (this.turns?.isReplaying) this.#heldTimers.set(id, ms);
    else this.#timers.set(id, setTimeout(fire, this.turns?.delayOf(id, ms) ?? ms));
  }

  #flush(): void {
    if (this.#replies.length === 0) return;
    this.#send(this.#replies, this.#replyBytes);
    this.#replies = [];
    this.#replyBytes = 0;
  }

  #send(input: Reply[] | number, bytes: number): void {
    if (this.#stopped) return;
    if (this.#openTurns++ === 0) this.host.computing(true);
    this.turns?.noteInput(input);
    this.#program.send(input, bytes);
  }

  #onTurn(outputs: GuestOutput[], unasked = false): void {
    if (!unasked && --this.#openTurns === 0) this.host.computing(false);
    try {
      for (const output of outputs) if (!this.#stopped) this.#handle(output);
    } catch (error) {
      // A program that tampers with built-ins can garble its own output, and must harm only itself.
      this.host.end({ failure: { code: "runtime_crashed", message: `The program's output was malformed: ${error}` } });
    }
    this.#replay();
  }

  #handle(output: GuestOutput): void {
    const { host } = this;
    if (output.kind === "call") {
      if (++this.#callCount > LIMITS.callsPerRun) throw new Error("too many calls");
      this.#unanswered++;
      this.turns?.noteCall(output.id);
      host.call(output.id, String(output.path), [...output.args], output.bytes);
    } else if (output.kind === "cancel") {
      this.turns?.noteCancel(output.id);
      host.cancel(output.id);
    } else if (output.kind === "unexamined") host.unexamined(output.id);
    else if (output.kind === "timer") this.#startTimer(output.id, output.ms);
    else if (output.kind === "clear") {
      this.#heldTimers.delete(output.id);
      clearTimeout(this.#timers.get(output.id));
      this.#timers.delete(output.id);
    } else if (output.kind === "clock") host.clock(output.readings);
    else if (output.kind === "note") host.note(String(output.text));
    else if (output.kind === "return") host.end({ value: output.value });
    else host.end({ failure: { ...output.failure, message: String(output.failure.message) } });
  }
}
