// One program's traffic with its interpreter. Nothing that the guest sends is trusted to keep to the limits.
import { errorMessage } from "../../guest-types/errors.js";
import { keywordArguments } from "../../platform/declarations/keyword-arguments.js";
import { jsonChunksOf, quotedChunksOf } from "../../platform/scheduler/large-value.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { StepQueue } from "../../platform/scheduler/time-slices.js";
import { PlainCopier } from "../../platform/values/plain-value.js";
import { LimitedLog } from "../guest-limits.js";
import type { Program } from "../language.js";
import { Outbox } from "../outbox.js";
import { type GuestFailure, outOfMemory } from "../protocol.js";
import type { ProgramListener, RunningProgram } from "../runtime.js";
import type { Interpreter, InterpreterListener } from "./interpreter.js";
import { type Checked, type FromGuest, type PythonOutput, startMessage } from "./messages.js";

const JSON_FORMAT = { light: JSON.stringify, long: quotedChunksOf };

export class Connection implements InterpreterListener {
  /** The guest's answer to the check, or else why there is none. */
  readonly checked: Promise<Checked | GuestFailure>;
  readonly #outbox = new Outbox();
  readonly #sending = new StepQueue();
  #onChecked!: (result: Checked | GuestFailure) => void;
  #interpreter: Interpreter | undefined;
  #listener: ProgramListener | undefined;
  #log: LimitedLog | undefined;
  #failure: GuestFailure | undefined;
  #isReleased = false;

  constructor(
    private readonly program: Program,
    private readonly memoryLimitBytes: number,
  ) {
    this.checked = new Promise((resolve) => (this.#onChecked = resolve));
  }

  check(interpreter: Interpreter, context: object): void {
    this.#interpreter = interpreter;
    if (this.#isReleased) interpreter.release();
    else this.#send({ kind: "check", code: this.program.code, context });
  }

  start(listener: ProgramListener): RunningProgram {
    this.#listener = listener;
    this.#log = new LimitedLog((line) => listener.onLog(line));
    const failure = this.#failure;
    if (failure) queueMicrotask(() => listener.onTurn([{ kind: "fail", failure }]));
    else this.#send(startMessage(this.program));
    return {
      send: (input) => {
        this.#outbox.noteInput(input);
        this.#send({ kind: "input", input });
      },
      stop: () => this.release(),
    };
  }

  release(): void {
    if (this.#isReleased) return;
    this.#isReleased = true;
    this.#interpreter?.release();
    this.#onChecked({ code: "cancelled", message: "The program was stopped." });
  }

  onMessage(json: string): void {
    if (this.#isReleased) return;
    try {
      const message = JSON.parse(json) as FromGuest;
      if (message.kind === "checked") this.#onChecked(message);
      else if (message.kind === "log") this.#log?.add(String(message.line));
      else if (message.kind === "turn") this.#onTurn(message.outputs, message.unasked);
      else this.onFailure(outOfMemory(this.memoryLimitBytes));
    } catch (error) {
      const message = `The program's output was malformed: ${errorMessage(error)}`;
      this.onFailure({ code: "runtime_crashed", message });
    }
  }

  onFailure(failure: GuestFailure): void {
    if (this.#isReleased) return;
    this.#failure = failure;
    this.#onChecked(failure);
    this.#listener?.onTurn([{ kind: "fail", failure }]);
    this.release();
  }

  #onTurn(outputs: PythonOutput[], unasked: boolean): void {
    const paths = new Map<number, string>();
    for (const output of outputs) {
      const copier = new PlainCopier();
      if (output.kind === "call") {
        const { args, keywords } = output;
        output.args = args.map((one) => copier.copy(one));
        if (keywords) output.args.push(keywordArguments(copier.copy(keywords) as typeof keywords));
        paths.set(output.id, output.path);
      } else if (output.kind === "return") output.value = copier.copy(output.value);
      else if (output.kind === "unexamined" && !this.program.surface.hasView(paths.get(output.id) ?? "")) continue;
      else if (output.kind === "fail" && output.failure.code === "out_of_memory")
        Object.assign(output.failure, outOfMemory(this.memoryLimitBytes));
      this.#outbox.add(output, { bytes: copier.bytes, nodes: 0, encoded: undefined });
    }
    if (this.#outbox.heldBytes > this.memoryLimitBytes) this.onFailure(outOfMemory(this.memoryLimitBytes));
    else this.#listener?.onTurn(this.#outbox.take(), unasked);
  }

  #send(message: object): void {
    void this.#sending.add(this.#sendInSteps(message));
  }

  *#sendInSteps(message: object): Steps {
    let json = "";
    for (const chunk of jsonChunksOf(message, JSON_FORMAT)) {
      if (json) yield;
      json += chunk;
    }
    if (!this.#isReleased) this.#interpreter?.send(json);
  }
}
