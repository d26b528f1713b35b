// The parts of Pyodide's Emscripten module that the sandbox uses. They are not its public API, so its version is pinned.
declare module "pyodide/pyodide.asm.mjs" {
  export interface Stream {
    fd: number;
    path: string;
    flags: number;
    position: number;
  }

  export interface Emscripten {
    FS: {
      streams: (Stream | null)[];
      mkdirTree(path: string): void;
      writeFile(path: string, content: Uint8Array | string): void;
      unlink(path: string): void;
      open(path: string, flags: number): Stream;
      dupStream(stream: Stream, fd: number): Stream;
      close(stream: Stream): void;
    };
    ENV: Record<string, string>;
    HEAPU32: Uint32Array;
    memory: WebAssembly.Memory;
    UTF8ToString(address: number): string;
    stringToNewUTF8(text: string): number;
    stackSave(): number;
    stackRestore(address: number): void;
    __tzset_js(timezone: number, daylight: number, standardName: number, summerName: number): void;
    __PyRuntime: number;
    __PyEM_EMSCRIPTEN_TRAMPOLINE_OFFSET: number;
    _timezone: number;
    _daylight: number;
    _tzname: number;
    _sbrk(increment: number): number;
    _emscripten_resize_heap(bytes: number): boolean;
    _Py_Initialize(): void;
    _Py_DecRef(object: number): void;
    _PyRun_SimpleString(code: number): number;
    _PySys_GetObject(name: number): number;
    _PyBytes_FromStringAndSize(content: number, length: number): number;
    _PyBytes_AsString(bytes: number): number;
    _PyObject_CallOneArg(callable: number, argument: number): number;
    _PyErr_Print(): void;
  }

  export default function createModule(settings: object): Promise<Emscripten>;
}
