// The entry of a disposable Node or Bun process that runs one trusted program, with the same guest code as the sandbox.
import "./newer-built-ins.js";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import nodeTimers from "node:timers";
import { promisify } from "node:util";
import { constants, runInThisContext } from "node:vm";
import { errorMessage } from "../../guest-types/errors.js";
import { BYTES_PER_NODE, PlainCopier } from "../../platform/values/plain-value.js";
import { fail, failureOf } from "../guest/ending.js";
import { createFetch } from "../guest/fetch-global.js";
import { createGuest } from "../guest/guest.js";
import { defineHidden } from "../guest/link.js";
import { connectBuiltins } from "../guest/web/call-builtin.js";
import { fetchWith } from "../guest/web/fetch.js";
import { TOML, YAML } from "../guest/web/formats.js";
import { Outbox } from "../outbox.js";
import {
  type CallTuple,
  callOutput,
  type FromRuntime,
  type GuestInput,
  type GuestOutput,
  PROGRAM_FILE,
  type ProgramStart,
  type RuntimeInput,
  type ToRuntime,
} from "../protocol.js";
import { decodeBinary } from "../sandbox/binary-reader.js";
import { BinaryWriter } from "../sandbox/binary-writer.js";
import { createBuiltins, runBuiltin } from "../sandbox/host-builtins.js";
import { convertInput, convertOutputs, fromText, toText } from "./json-wire.js";
import { watchMemory } from "./memory-watch.js";

/** How long Node's own un-awaited work, such as a file write, may hold a program that has returned. */
const EXIT_GRACE_MS = 1000;

const TIMERS = [
  "setTimeout",
  "setInterval",
  "setImmediate",
  "clearTimeout",
  "clearInterval",
  "clearImmediate",
] as const;

const isBun = process.versions.bun !== undefined;
if (isBun) watchMemory(Number(process.argv[2]));
const filename = resolve(PROGRAM_FILE);
const outbox = new Outbox();
const post = process.send?.bind(process) as (message: FromRuntime) => void;
// Libraries take `process.send` to mean that a process manager is listening.
delete process.send;
let pendingTurns = 0;
let scheduled = false;
let nodeIsIdle = false;
let returned: GuestOutput | undefined;

function takeTurn(): void {
  scheduled = false;
  guest.idle();
  const outputs = isBun ? convertOutputs(outbox.take(), toText) : outbox.take();
  if (pendingTurns > 0 || outputs.length > 0) post({ kind: "turn", run: 0, outputs, unasked: pendingTurns === 0 });
  for (; pendingTurns > 1; pendingTurns--) post({ kind: "turn", run: 0, outputs: [] });
  pendingTurns = 0;
}

function wake(): void {
  if (!scheduled) setImmediate(takeTurn);
  scheduled = true;
}

function enqueue(output: GuestOutput): void {
  const copier = new PlainCopier();
  let message: CallTuple | GuestOutput = output;
  if (output.kind === "call") message = [output.id, output.path, copier.copy(output.args) as unknown[]];
  if (output.kind === "return") message = { kind: "return", value: copier.copy(output.value) };
  const { bytes } = copier;
  const nodes = bytes / BYTES_PER_NODE;
  const encoded = nodes > outbox.clonableNodes ? Buffer.concat(new BinaryWriter(message).finish()) : undefined;
  outbox.add(output, { bytes, nodes, encoded });
}

function decodeInput(input: RuntimeInput): GuestInput {
  if (typeof input === "number" || Array.isArray(input)) return input;
  return decodeBinary(Buffer.concat(input.pieces), false)?.value as GuestInput;
}

function flushResult(): void {
  if (returned) enqueue(returned);
  returned = undefined;
  wake();
}

function send(output: GuestOutput): boolean {
  if (output.kind === "return") {
    returned = output;
    setTimeout(flushResult, EXIT_GRACE_MS).unref();
    process.channel?.unref();
    return true;
  }
  enqueue(output);
  wake();
  return true;
}

function start({ js, ...settings }: ProgramStart): void {
  // This process has a heap limit of its own, and reaching it harms no other program.
  const builtins = createBuiltins(js, Number.POSITIVE_INFINITY);
  connectBuiltins((request) => runBuiltin(builtins, request));
  try {
    // Modules keep Node's own `fetch`, with its streams. A provider by that name is a global, which must stay visible.
    const hasFetchProvider = settings.namespaces.some(({ name }) => name === "fetch");
    const own = { ...guestTimers, ...(!hasFetchProvider && { fetch: createFetch(() => fetchWith) }) };
    const prefix = `"use strict";({ ${Object.keys(own).join()} }) => `;
    const program = runInThisContext(prefix + js, {
      filename,
      columnOffset: -prefix.length,
      importModuleDynamically: constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
    })(own);
    // Only the guest's own copier can take a snapshot here.
    guest.start({ ...settings, customJson: true }, program);
  } catch (error) {
    send({ kind: "fail", failure: { code: "syntax_error", message: errorMessage(error) } });
  }
}

function onUncaughtError(error: unknown): void {
  if (returned) returned = { kind: "fail", failure: failureOf(error) };
  else fail(error);
}

defineHidden(globalThis, { require: createRequire(filename), YAML, TOML });
const guest = createGuest(
  { send, call: (call) => send(callOutput(call)), wake, log: (line) => post({ kind: "log", run: 0, line }) },
  () => !nodeIsIdle,
);

// Only the program's own code gets the guest's timers. Modules need Node's, with `refresh` and a true `unref`.
const guestTimers = Object.fromEntries(TIMERS.map((name) => [name, globalThis[name]]));
for (const name of TIMERS) {
  Object.assign(globalThis[name], { [promisify.custom]: Reflect.get(nodeTimers[name], promisify.custom) });
  defineHidden(globalThis, { [name]: nodeTimers[name] });
}

for (const event of ["uncaughtException", "unhandledRejection"]) process.on(event, onUncaughtError);
process.on("disconnect", () => process.exit());
process.on("message", (message: ToRuntime) => {
  nodeIsIdle = false;
  pendingTurns++;
  // With the channel unreferenced, `beforeExit` tells when Node has no work of its own left.
  process.channel?.unref();
  if (message.kind === "start") start(message.start);
  else if (message.kind === "input") {
    outbox.noteInput(message.input);
    guest.receive(decodeInput(convertInput(message.input, fromText)));
  }
  wake();
});
process.on("beforeExit", () => {
  nodeIsIdle = true;
  process.channel?.ref();
  flushResult();
});
