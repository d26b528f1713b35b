// A worker thread's entry. It serves its programs one turn at a time.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { MessageChannel, type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { MiB } from "../../guest-types/limits.js";
import { lowerPriority } from "../../platform/process/priority.js";
import type { FromRuntime, GuestOutput, RuntimeInput, ToRuntime } from "../protocol.js";
import { Engine } from "./engine.js";
import { IMAGE_FILE, parseImage, WASM_FILE } from "./image.js";
import { Polling } from "./polling.js";
import { Program } from "./program.js";
import { SharedIndex, type WorkerSetup } from "./worker-setup.js";

/** Memory never shrinks, so an engine that has grown past this is not kept. */
const MAX_SPARE_BYTES = 64 * MiB;
/** An idle worker may never collect a dropped engine, so one that has held more than this is replaced. */
const MAX_GARBAGE_BYTES = 256 * MiB;

// Only on Linux does a thread have a priority of its own.
if (process.platform === "linux") lowerPriority(0);

const port = parentPort as MessagePort;
const { assets, shared, memoryLimitBytes } = workerData as WorkerSetup;
const wasm = new WebAssembly.Module(readFileSync(join(assets, WASM_FILE)));
const image = parseImage(readFileSync(join(assets, IMAGE_FILE)));
const programs = new Map<number, Program>();
const polling = new Polling();
const backlog: ToRuntime[] = [];
/** What is transferred to a closed port is freed. Node 20 has no `ArrayBuffer.prototype.transfer`. */
const closedPort = new MessageChannel().port1;
closedPort.close();
let spare: Engine | undefined;
let serving = true;
let received = 0;

function post(message: FromRuntime): void {
  port.postMessage(message);
}

function takeTurn(run: number, turn: () => GuestOutput[]): void {
  Atomics.add(shared, SharedIndex.turns, 1);
  Atomics.store(shared, SharedIndex.running, run);
  const reservedFor = Atomics.load(shared, SharedIndex.reservedFor);
  const outputs = reservedFor === 0 || reservedFor === run ? turn() : undefined;
  Atomics.store(shared, SharedIndex.running, 0);
  if ((programs.get(run)?.engine.memoryBytes ?? 0) > MAX_GARBAGE_BYTES) Atomics.store(shared, SharedIndex.hasGrown, 1);
  if (!outputs || outputs.some(({ kind }) => kind === "return" || kind === "fail")) drop(run);
  if (outputs) post({ kind: "turn", run, outputs });
}

function drop(run: number): void {
  const program = programs.get(run);
  if (!program) return;
  programs.delete(run);
  if (!program.broken && program.engine.memoryBytes <= MAX_SPARE_BYTES) spare = program.engine;
}

/** Frees encoded replies now, so that the host's next ones reuse their memory. Fresh pages cost more than the copying. */
function release(input: RuntimeInput): void {
  if (typeof input !== "object" || !("pieces" in input)) return;
  const buffers = new Set(input.pieces.map(({ buffer }) => buffer as ArrayBuffer));
  closedPort.postMessage(undefined, [...buffers]);
}

function nextMessage(): ToRuntime | undefined {
  // Bun 1.3 cannot poll a worker's own port.
  if (backlog.length > 0 || process.versions.bun) return backlog.shift();
  const until = programs.size > 0 ? polling.deadline() : 0;
  while (Atomics.load(shared, SharedIndex.posted) === received) {
    if (performance.now() > until) return programs.size > 0 ? void polling.noteMiss() : undefined;
  }
  if (until > 0) polling.noteHit();
  const message = receiveMessageOnPort(port)?.message;
  if (message) received = (received + 1) | 0;
  return message;
}

async function serve(): Promise<void> {
  serving = true;
  for (let message = nextMessage(); message; message = nextMessage()) {
    const { run } = message;
    if (message.kind === "start") {
      const engine = spare ?? (await Engine.create(wasm, memoryLimitBytes));
      spare = undefined;
      // Bun cannot end a worker while it is inside WebAssembly.
      if (process.versions.bun) engine.shouldStop = () => Atomics.load(shared, SharedIndex.isEnding) === 1;
      const program = new Program(engine, image, (line) => post({ kind: "log", run, line }));
      programs.set(run, program);
      takeTurn(run, () => program.start(message.start));
    } else if (message.kind === "input") {
      const program = programs.get(run);
      if (program) takeTurn(run, () => program.receive(message.input));
      release(message.input);
    } else drop(run);
  }
  serving = false;
}

/**
 * The engine's functions are compiled on first use, so this compiles the largest during the first check.
 * Almost no guest code runs, since that would start V8's optimizing compiler on a core that the check needs.
 */
function warmUp(engine: Engine): void {
  engine.restore(image);
  engine.evaluate("async (a) => { const b = await a.b({ c: [1, `d` + a] }); for (const e of b) return e; }", "");
  engine.read(engine.write([{ a: "b", c: 1 }]), true);
}

port.on("message", (message: ToRuntime) => {
  received = (received + 1) | 0;
  backlog.push(message);
  if (!serving) void serve();
});

void Engine.create(wasm, memoryLimitBytes).then((engine) => {
  spare = engine;
  if (backlog.length === 0) warmUp(engine);
  return serve();
});
