// All that the interpreter can do outside its own memory. Its other imports are replaced, among them Pyodide's bridge to
// JavaScript, so a program never holds a JavaScript object and can leave no state but its memory and its open files.
import type { Emscripten } from "pyodide/pyodide.asm.mjs";

/** What the process does for the interpreter. Only numbers cross; an address is in the interpreter's memory. */
export interface Services {
  /** Takes one write to standard output, standard error or the descriptor for messages. */
  write(fd: number, address: number, length: number): void;
  fillRandom(address: number, length: number): void;
  mayGrowTo(bytes: number): boolean;
  now(): number;
}

export type Import = ((...args: number[]) => unknown) & { sig?: string };
type Call = (...args: [number, number, number, number]) => unknown;

/** `entry.py` writes each message to this descriptor, which is above those that `open` can give. */
export const MESSAGE_FD = 5000;
export const LAST_STANDARD_FD = 2;

/** WASI's numbers. */
const [EACCES, EINVAL, ENOSYS, EROFS] = [2, 28, 52, 69];
const WRITING_FLAGS = 0o1 | 0o2 | 0o100 | 0o1000;
const [F_GETFD, F_GETFL] = [1, 3];

const KEPT = new Set(
  `_PyEM_TrampolineCall_JS _Py_CheckEmscriptenSignals_Helper _Py_emscripten_runtime __hiwire_deduplicate_new
  _emscripten_get_progname emscripten_get_heap_max environ_get environ_sizes_get __assert_fail _abort_js
  clock_res_get clock_time_get emscripten_date_now emscripten_get_now
  _tzset_js _timegm_js _mktime_js _localtime_js _gmtime_js
  fd_seek fd_pread fd_fdstat_get _try_fcntl64 _try_shutdown
  _maybe_poll_async _maybe_connect_async _maybe_recvfrom_async _maybe_sendto_async
  __syscall_stat64 __syscall_lstat64 __syscall_fstat64 __syscall_newfstatat __syscall_faccessat __syscall_readlinkat
  __syscall_getdents64 __syscall_getcwd __syscall_poll __syscall_getuid32_js __syscall_umask_js`.split(/\s+/),
);
const CHANGES_FILES = /^__syscall_(?:f?ch(?:mod|own)|mk|rm|unlink|rename|symlink|f?truncate|fallocate|utimens)/;
/** The calls that report a failure as a negative number. */
const MAY_FAIL = /^__syscall_|^_(?:mmap|munmap|msync|setitimer)_js$|^_emscripten_system$/;
const EAI_FAIL = -4;

function refusal(name: string): Import {
  if (CHANGES_FILES.test(name)) return () => -EROFS;
  if (name === "__syscall_socket") return () => -EACCES;
  if (MAY_FAIL.test(name)) return () => -ENOSYS;
  if (/^fd_/.test(name)) return () => ENOSYS;
  if (/^get(?:addr|name)info$/.test(name)) return () => EAI_FAIL;
  if (/^_emscripten_lookup_name$|^getprotobyname$|^_dlopen_js$/.test(name)) return () => 0;
  return (code) => {
    throw new Error(/^(?:proc_)?exit$/.test(name) ? `it exited with code ${code}` : `it called ${name}`);
  };
}

function narrowed(original: Record<string, Import>, python: Emscripten, services: Services): Record<string, Call> {
  const call = (name: string, ...args: number[]): unknown => original[name]?.(...args);
  const word = (address: number): number => python.HEAPU32[address >>> 2] ?? 0;
  const succeed = (result: number, count: number): number => {
    python.HEAPU32[result >>> 2] = count;
    return 0;
  };
  return {
    __syscall_openat: (folder, path, flags, mode) =>
      flags & WRITING_FLAGS && python.UTF8ToString(path) !== "/dev/null"
        ? -EROFS
        : call("__syscall_openat", folder, path, flags, mode),
    __syscall_fcntl64: (fd, command, rest) =>
      command >= F_GETFD && command <= F_GETFL ? call("__syscall_fcntl64", fd, command, rest) : -EINVAL,
    fd_close: (fd) => (fd > LAST_STANDARD_FD ? call("fd_close", fd) : 0),
    fd_read: (fd, parts, count, result) =>
      fd > LAST_STANDARD_FD ? call("fd_read", fd, parts, count, result) : succeed(result, 0),
    fd_write(fd, parts, count, result) {
      if (fd > LAST_STANDARD_FD && fd !== MESSAGE_FD) return call("fd_write", fd, parts, count, result);
      let written = 0;
      for (let part = parts; part < parts + 8 * count; part += 8) {
        if (word(part + 4) > 0) services.write(fd, word(part), word(part + 4));
        written += word(part + 4);
      }
      return succeed(result, written);
    },
    random_get(address, length) {
      services.fillRandom(address >>> 0, length >>> 0);
      return 0;
    },
    emscripten_resize_heap: (bytes) => services.mayGrowTo(bytes >>> 0) && call("emscripten_resize_heap", bytes),
  };
}

/** Changes `imports` in place, since Emscripten also fills the table of functions from that object. */
export function restrictImports(imports: Record<string, Import>, python: Emscripten, services: Services): void {
  const replacements = narrowed({ ...imports }, python, services);
  for (const [name, original] of Object.entries(imports))
    if (typeof original === "function" && !KEPT.has(name))
      imports[name] = Object.assign((replacements[name] as Import) ?? refusal(name), { sig: original.sig });
}
