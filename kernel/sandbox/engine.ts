// The one module that touches QuickJS. It calls the C interface directly: handle objects would be host state
// that a restored memory image does not cover. Every pointer made here is freed by the method that made it.
import type {
  JSContextPointer,
  JSRuntimePointer,
  JSValuePointer,
  QuickJSEmscriptenModule,
} from "@jitl/quickjs-ffi-types";
import loadQuickJs from "@jitl/quickjs-wasmfile-release-sync/emscripten-module";
import { QuickJSFFI } from "@jitl/quickjs-wasmfile-release-sync/ffi";
import { KiB, LIMITS, MiB } from "../../guest-types/limits.js";
import type { Measured } from "../outbox.js";
import { decodeBinary } from "./binary-reader.js";
import { BinaryWriter } from "./binary-writer.js";
import { freeBlocksIn } from "./free-blocks.js";

const PAGE_BYTES = 64 * KiB;
const INITIAL_BYTES = 16 * MiB;
const STRICT_MODE = 1 << 3;
/** The engine's C stack, which lies between its static data and its heap. */
const LINEAR_STACK_BYTES = 5 * MiB;
/** This stack allows about as many nested calls as Node's does. */
const GUEST_STACK_BYTES = 2 * MiB;
/** A new runtime's garbage collection threshold. `boot` finds the field's address by searching for this value. */
const INITIAL_GC_THRESHOLD = 256 * KiB;
const RUNTIME_HEAD_WORDS = 64;
/** Garbage is collected each time that this share of the memory limit has been copied into the engine. */
const INFLOW_SHARE = 1 / 8;

export type Value = JSValuePointer;

/** Stops a program whose heap is full. Writing on regardless would start at address 0. */
export class OutOfMemory extends Error {}

/** An exception that no guest code caught. */
export class GuestException extends Error {
  constructor(readonly thrown: { name?: string; message?: string; stack?: string }) {
    super(`${thrown.name}: ${thrown.message}`);
  }
}

/** The parts of memory that hold an engine's whole state, and the pointers into them. */
export interface EngineState {
  runtime: number;
  context: number;
  thresholdAt: number;
  ranges: { start: number; bytes: Uint8Array }[];
}

interface CopiedValue extends Measured {
  value: unknown;
}

/** Gets the guest's one argument, and returns the result or undefined. */
export type HostFunction = (argument: Value) => Value | undefined;

export class Engine {
  /** Whether the memory limit has stopped an allocation. */
  exhausted = false;
  hostFunctions: HostFunction[] = [];
  /** If set before `restore`, it is polled while guest code runs, and `true` interrupts that code. */
  shouldStop: (() => boolean) | undefined;
  readonly #ffi: QuickJSFFI;
  #runtime = 0 as JSRuntimePointer;
  #context = 0 as JSContextPointer;
  #heapStart = 0;
  #thresholdAt = 0;
  #inflowBytes = 0;

  static async create(wasm: WebAssembly.Module, limitBytes: number): Promise<Engine> {
    const maximum = Math.floor(limitBytes / PAGE_BYTES);
    const memory = new WebAssembly.Memory({ initial: INITIAL_BYTES / PAGE_BYTES, maximum });
    const module = await (loadQuickJs as unknown as (options: object) => Promise<QuickJSEmscriptenModule>)({
      wasmMemory: memory,
      printErr: () => {},
      instantiateWasm: (imports: WebAssembly.Imports, done: (instance: WebAssembly.Instance) => void) =>
        done(new WebAssembly.Instance(wasm, imports)),
    });
    return new Engine(module, memory, limitBytes);
  }

  private constructor(
    private readonly module: QuickJSEmscriptenModule,
    private readonly memory: WebAssembly.Memory,
    readonly limitBytes: number,
  ) {
    this.#ffi = new QuickJSFFI(module);
    const grow = memory.grow.bind(memory);
    let refusals = 0;
    // The allocator asks up to three times, for less each time.
    memory.grow = (pages) => {
      if (++refusals >= 3) this.exhausted ||= memory.buffer.byteLength + pages * PAGE_BYTES > limitBytes;
      const previous = grow(pages);
      refusals = 0;
      this.#requestCollection();
      return previous;
    };
    const unused = (): never => 0 as never;
    module.callbacks = {
      callFunction: (_, __, ___, ____, argv, id) => {
        const argument = this.#ffi.QTS_ArgvGetJSValueConstPointer(argv, 0) as number as Value;
        return this.hostFunctions[id - 1]?.(argument) ?? (0 as Value);
      },
      freeHostRef: unused,
      loadModuleSource: unused,
      normalizeModule: unused,
      shouldInterrupt: () => (this.shouldStop?.() ? 1 : 0),
    };
  }

  get memoryBytes(): number {
    return this.module.HEAPU8.length;
  }

  boot(): void {
    this.#heapStart = this.module._malloc(8) - 64;
    this.#runtime = this.#ffi.QTS_NewRuntime();
    const word = new Uint32Array(this.memory.buffer, this.#runtime, RUNTIME_HEAD_WORDS).indexOf(INITIAL_GC_THRESHOLD);
    if (word < 0) throw new Error("The engine's runtime has changed its layout.");
    this.#thresholdAt = this.#runtime + 4 * word;
    this.#ffi.QTS_RuntimeSetMaxStackSize(this.#runtime, GUEST_STACK_BYTES);
    this.#context = this.#ffi.QTS_NewContext(this.#runtime, 0 as never);
  }

  save(): EngineState {
    const heap = this.module.HEAPU8;
    const endOfUse = (): number => heap.findLastIndex((byte) => byte !== 0) + KiB;
    const heapEnd = endOfUse();
    const freeBlocks = freeBlocksIn(this.module, heapEnd);
    // Probing for free blocks moves the top of the heap, where the allocator leaves a mark.
    const markEnd = endOfUse();
    const top = [Math.max(heapEnd, markEnd - 2 * KiB), markEnd];
    const staticEnd = this.#heapStart - LINEAR_STACK_BYTES + KiB;
    const edges = [0, staticEnd, this.#heapStart, ...freeBlocks.flat(), heapEnd, ...top];
    const ranges = edges.flatMap((start, at) =>
      at % 2 === 0 ? { start, bytes: heap.slice(start, edges[at + 1]) } : [],
    );
    return { runtime: this.#runtime, context: this.#context, thresholdAt: this.#thresholdAt, ranges };
  }

  restore({ runtime, context, thresholdAt, ranges }: EngineState): void {
    for (const { start, bytes } of ranges) this.module.HEAPU8.set(bytes, start);
    this.#runtime = runtime as JSRuntimePointer;
    this.#context = context as JSContextPointer;
    this.#thresholdAt = thresholdAt;
    this.#inflowBytes = 0;
    if (this.shouldStop) this.#ffi.QTS_RuntimeEnableInterruptHandler(this.#runtime);
  }

  /** A guest function that calls `hostFunctions[index]`. */
  hostFunction(index: number): Value {
    return this.#checked(this.#ffi.QTS_NewFunction(this.#context, "", 1, false, (index + 1) as never));
  }

  evaluate(source: string, fileName: string): Value {
    const bytes = Buffer.from(`${source}\0`);
    const text = this.#copyIn([bytes]);
    const result = this.#ffi.QTS_Eval(
      this.#context,
      text as never,
      bytes.length - 1,
      fileName,
      0 as never,
      STRICT_MODE as never,
    );
    this.module._free(text as never);
    return this.#checked(result);
  }

  call(callee: Value, ...args: Value[]): Value {
    const argv = this.#copyIn([new Uint8Array(Uint32Array.from(args).buffer)]);
    const result = this.#ffi.QTS_Call(this.#context, callee, this.#ffi.QTS_GetUndefined(), args.length, argv as never);
    this.module._free(argv as never);
    return this.#checked(result);
  }

  property(object: Value, name: string): Value {
    const key = this.write(name);
    const value = this.#ffi.QTS_GetProp(this.#context, object, key);
    this.free(key);
    return this.#checked(value);
  }

  /** Runs promise jobs until none is left, and returns whether there were any. */
  runJobs(): boolean {
    if (!this.#ffi.QTS_IsJobPending(this.#runtime)) return false;
    const lastContext = this.#copyIn([new Uint8Array(4)]);
    do this.free(this.#allocated(this.#ffi.QTS_ExecutePendingJob(this.#runtime, -1, lastContext as never)));
    while (this.#ffi.QTS_IsJobPending(this.#runtime));
    this.module._free(lastContext as never);
    return true;
  }

  write(value: unknown): Value {
    return this.writeEncoded(new BinaryWriter(value).finish());
  }

  /** The engine trusts these bytes, so they must come from `BinaryWriter`. */
  writeEncoded(pieces: Uint8Array[]): Value {
    const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
    this.#inflowBytes += length;
    if (this.#inflowBytes > this.limitBytes * INFLOW_SHARE) this.#requestCollection();
    const buffer = this.#checked(this.#ffi.QTS_NewArrayBuffer(this.#context, this.#copyIn(pieces) as never, length));
    const result = this.#ffi.QTS_bjson_decode(this.#context, buffer);
    this.free(buffer);
    return this.#checked(result);
  }

  /** Copies a guest value out, or gives undefined if it is not plain data within the size limit. */
  read(value: Value, jsonOnly: boolean, keepAboveNodes = Number.POSITIVE_INFINITY): CopiedValue | undefined {
    const buffer = this.#allocated(this.#ffi.QTS_bjson_encode(this.#context, value));
    const exception = this.#ffi.QTS_ResolveException(this.#context, buffer);
    if (exception) this.free(exception);
    const length = exception ? 0 : this.#ffi.QTS_GetArrayBufferLength(this.#context, buffer);
    // A string takes up to two bytes for each character that the limit counts.
    const fits = length > 0 && length <= 2 * LIMITS.valueBytes + MiB;
    const start = fits ? this.#allocated(this.#ffi.QTS_GetArrayBuffer(this.#context, buffer)) : 0;
    this.free(buffer);
    if (!fits) return undefined;
    const bytes = Buffer.from(this.memory.buffer, start, length);
    const decoded = decodeBinary(bytes, jsonOnly);
    const encoded = decoded && decoded.nodes > keepAboveNodes ? new Uint8Array(bytes) : undefined;
    this.module._free(start as never);
    return decoded && { value: decoded.value, bytes: length, nodes: decoded.nodes, encoded };
  }

  /** The engine's `true`, as a value that the guest may own. */
  newTrue(): Value {
    return this.#allocated(this.#ffi.QTS_DupValuePointer(this.#context, this.#ffi.QTS_GetTrue()));
  }

  free(value: Value): void {
    this.#ffi.QTS_FreeValuePointer(this.#context, value);
  }

  /**
   * This build counts every allocation as 8 bytes, so a few large cycles could fill the memory uncollected. Its C
   * interface has no call for a collection; with a threshold of 0, the next new object starts one.
   */
  #requestCollection(): void {
    new DataView(this.memory.buffer).setUint32(this.#thresholdAt, 0);
    this.#inflowBytes = 0;
  }

  #allocated<Pointer extends number>(pointer: Pointer): Pointer {
    if (pointer === 0 || this.exhausted) throw new OutOfMemory();
    return pointer;
  }

  #copyIn(pieces: Uint8Array[]): number {
    const start = this.#allocated(this.module._malloc(pieces.reduce((sum, piece) => sum + piece.length, 1)));
    let at: number = start;
    for (const piece of pieces) {
      this.module.HEAPU8.set(piece, at);
      at += piece.length;
    }
    return start;
  }

  #checked(result: Value): Value {
    const exception = this.#ffi.QTS_ResolveException(this.#context, this.#allocated(result));
    if (!exception) return result;
    const text = (name: string): string => String(this.read(this.property(exception, name), true)?.value);
    throw new GuestException({ name: text("name"), message: text("message"), stack: text("stack") });
  }
}
