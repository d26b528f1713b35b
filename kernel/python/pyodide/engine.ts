// One interpreter in an empty context. All of its state is its memory and its open files.
import { randomFillSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { constants, createContext, runInContext } from "node:vm";
import type { Emscripten, Stream } from "pyodide/pyodide.asm.mjs";
import { KiB } from "../../../guest-types/limits.js";
import type { boot } from "./context/boot.js";
import { LAST_STANDARD_FD, MESSAGE_FD } from "./context/imports.js";
import { PYODIDE_FILES } from "./files.js";

const WASM_PAGE_BYTES = 64 * KiB;
const OUTPUT_TAIL_CHARS = 2 * KiB;

export class Engine {
  /** The end of what the interpreter itself has printed, which explains a crash. */
  outputTail = "";
  hasMetMemoryLimit = false;
  #maxBytes = Number.POSITIVE_INFINITY;
  #python!: Emscripten;
  #snapshot: Uint8Array = new Uint8Array();

  /** `onMessage` must not keep the bytes. */
  static async load(folder: string, onMessage: (json: Uint8Array) => void): Promise<Engine> {
    const engine = new Engine();
    const read = (file: string): Buffer => readFileSync(join(folder, file));
    const context = createContext(constants.DONT_CONTEXTIFY, { codeGeneration: { strings: false, wasm: true } });
    const exports: { boot: typeof boot } = runInContext(read(PYODIDE_FILES.context).toString(), context);
    const at = (address: number, length: number): Buffer => engine.memory.subarray(address, address + length);
    engine.#python = await exports.boot(read(PYODIDE_FILES.wasm), read(PYODIDE_FILES.library), {
      write(fd, address, length) {
        const bytes = at(address, length);
        if (fd === MESSAGE_FD) onMessage(bytes);
        else engine.outputTail = `${engine.outputTail}${bytes.subarray(-OUTPUT_TAIL_CHARS)}`.slice(-OUTPUT_TAIL_CHARS);
      },
      fillRandom: (address, length) => void randomFillSync(at(address, length)),
      mayGrowTo(bytes) {
        engine.hasMetMemoryLimit ||= bytes > engine.#maxBytes;
        return bytes <= engine.#maxBytes;
      },
      now: () => performance.now(),
    });
    return engine;
  }

  /** It is valid until the interpreter next runs. */
  get memory(): Buffer {
    return Buffer.from(this.#python.memory.buffer);
  }

  get snapshot(): Uint8Array {
    return this.#snapshot;
  }

  /** Starts CPython from nothing, which only the build does. */
  initialize(): void {
    this.#python._Py_Initialize();
  }

  addFile(path: string, content: Uint8Array): void {
    this.#python.FS.mkdirTree(posix.dirname(path));
    this.#python.FS.writeFile(path, content);
  }

  run(code: string): void {
    if (this.#python._PyRun_SimpleString(this.#python.stringToNewUTF8(code)) !== 0) throw new Error(this.outputTail);
  }

  /** The memory up to the end of the heap. */
  usedMemory(): Buffer {
    return this.memory.subarray(0, this.#python._sbrk(0));
  }

  /** Makes this the state that `reset` returns to. A program may use `limitBytes` more than it holds. */
  adopt(snapshot: Uint8Array, limitBytes: number): void {
    const python = this.#python;
    // This word points to a function that exists only where the engine has WebAssembly GC, so it depends on Node's version.
    const trampoline = (python.__PyRuntime + this.#word(python.__PyEM_EMSCRIPTEN_TRAMPOLINE_OFFSET)) >>> 2;
    const pointer = python.HEAPU32[trampoline] as number;
    this.#limitGrowth(snapshot.length + limitBytes);
    this.#snapshot = snapshot;
    this.reset();
    python.HEAPU32[trampoline] = pointer;
    // The C library reads the time zone only once, which was during the build.
    python.__tzset_js(python._timezone, python._daylight, this.#word(python._tzname), this.#word(python._tzname + 4));
    this.memory.copy(snapshot, 0, 0, snapshot.length);
  }

  reset(): void {
    for (const stream of this.openFiles()) this.#python.FS.close(stream);
    this.growTo(this.#snapshot.length);
    this.memory.fill(0, this.#snapshot.length).set(this.#snapshot);
    [this.outputTail, this.hasMetMemoryLimit] = ["", false];
  }

  growTo(bytes: number): void {
    if (bytes > this.memory.length) this.#python._emscripten_resize_heap(bytes);
  }

  openFiles(): Stream[] {
    return this.#python.FS.streams.slice(LAST_STANDARD_FD + 1).filter((stream) => !!stream);
  }

  reopen({ fd, path, flags, position }: Stream): void {
    const { FS } = this.#python;
    const opened = FS.open(path, flags);
    opened.position = position;
    if (opened.fd === fd) return;
    FS.dupStream(opened, fd);
    FS.close(opened);
  }

  /** The address of an object that `entry.py` has put in `sys`. It holds for every copy of the snapshot. */
  lookUp(name: string): number {
    return this.#python._PySys_GetObject(this.#python.stringToNewUTF8(name));
  }

  /** Calls a Python function with `length` bytes, which `fill` writes. It throws if the function does. */
  call(callable: number, length = 0, fill?: (bytes: Buffer) => void): void {
    const python = this.#python;
    const stack = python.stackSave();
    const bytes = python._PyBytes_FromStringAndSize(0, length);
    if (!bytes) throw new Error("a message did not fit in its memory");
    const address = python._PyBytes_AsString(bytes) >>> 0;
    fill?.(this.memory.subarray(address, address + length));
    const result = python._PyObject_CallOneArg(callable, bytes);
    if (!result) {
      python._PyErr_Print();
      throw new Error("an exception escaped");
    }
    python._Py_DecRef(result);
    python._Py_DecRef(bytes);
    python.stackRestore(stack);
  }

  #word(address: number): number {
    return this.#python.HEAPU32[address >>> 2] as number;
  }

  /** Emscripten grows the memory by more than was asked for, and a program could then use that too. */
  #limitGrowth(maxBytes: number): void {
    const { memory } = this.#python;
    const maxPages = Math.ceil(maxBytes / WASM_PAGE_BYTES);
    const grow = memory.grow.bind(memory);
    memory.grow = (pages) => grow(Math.min(pages, maxPages - memory.buffer.byteLength / WASM_PAGE_BYTES));
    this.#maxBytes = maxBytes;
  }
}
