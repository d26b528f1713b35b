import type { ChildProcessByStdio } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { Readable, Writable } from "node:stream";
import type { AsyncTransport, AsyncTransportResponse } from "typescript/async/transport";
import { lowerPriority } from "../../platform/process/priority.js";
import { unref } from "../../platform/process/runtime/unref.js";
import { OWN_GROUP, spawnProcess } from "../../platform/process/spawn.js";
import { CompilerStopped } from "./internal-errors.js";

const HEADER_END = "\r\n\r\n";

function compilerPath(): string {
  const typescript = createRequire(import.meta.url).resolve("typescript/package.json");
  const native = createRequire(typescript).resolve(
    `@typescript/typescript-${process.platform}-${process.arch}/package.json`,
  );
  return join(dirname(native), "lib", process.platform === "win32" ? "tsc.exe" : "tsc");
}

interface PendingRequest {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/**
 * The native compiler as a child process that speaks JSON-RPC. TypeScript's own client cannot be used for this:
 * it offers no way to kill or unref the child, leaves requests pending when it dies, and shares our stderr.
 */
export class CompilerProcess implements AsyncTransport {
  readonly exited: Promise<void>;
  /** Resolves when the compiler first responds. */
  readonly answered: Promise<unknown>;
  alive = true;
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  readonly #pending = new Map<number, PendingRequest>();
  #lastId = 0;
  #chunks: Buffer[] = [];
  #buffered = 0;
  #needed = 0;

  constructor() {
    // The compiler is detached, so that Ctrl-C reaches only the host. An idle compiler exits when its stdin closes.
    this.#child = spawnProcess(compilerPath(), ["--api", "--async", "--cwd", "/"], {
      stdio: ["pipe", "pipe", "ignore"],
      env: { GOGC: "400", GOMEMLIMIT: "1GiB", SystemRoot: process.env.SystemRoot },
      detached: OWN_GROUP,
    }) as ChildProcessByStdio<Writable, Readable, null>;
    if (this.#child.pid) lowerPriority(this.#child.pid);
    this.#child.stdout.on("data", (chunk: Buffer) => this.#read(chunk));
    this.answered = new Promise((resolve) => this.#child.stdout.once("data", resolve));
    this.#child.stdin.on("error", () => {});
    this.exited = new Promise((resolve) => {
      const onExit = (): void => {
        this.#failAll();
        resolve();
      };
      this.#child.once("exit", onExit).once("error", onExit);
    });
    unref(this.#child, this.#child.stdin, this.#child.stdout);
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  async request(method: string, payload: string): Promise<AsyncTransportResponse<string>> {
    return { value: JSON.stringify((await this.#call(method, payload)) ?? null), bytesSent: 0, bytesReceived: 0 };
  }

  async requestBinary(method: string, payload: Uint8Array): Promise<AsyncTransportResponse<Uint8Array>> {
    const result = (await this.#call(method, Buffer.from(payload).toString())) as { data: string } | null;
    return { value: new Uint8Array(Buffer.from(result?.data ?? "", "base64")), bytesSent: 0, bytesReceived: 0 };
  }

  /** A busy compiler ignores cancellation and every signal but SIGKILL. */
  close(): Promise<void> {
    this.#child.ref();
    this.#child.kill("SIGKILL");
    this.#failAll();
    return this.exited;
  }

  #failAll(): void {
    this.alive = false;
    for (const { reject } of this.#pending.values()) reject(new CompilerStopped());
    this.#pending.clear();
  }

  #call(method: string, params: string): Promise<unknown> {
    if (!this.alive) return Promise.reject(new CompilerStopped());
    const id = ++this.#lastId;
    const body = `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${params || "null"}}`;
    this.#child.stdin.write(`Content-Length: ${Buffer.byteLength(body)}${HEADER_END}${body}`);
    return new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject }));
  }

  #read(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    if (this.#buffered < this.#needed) return;
    let rest = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    this.#needed = 0;
    for (let headerEnd = rest.indexOf(HEADER_END); headerEnd >= 0; headerEnd = rest.indexOf(HEADER_END)) {
      const start = headerEnd + HEADER_END.length;
      const end = start + Number(/\d+/.exec(rest.toString("latin1", 0, headerEnd)));
      if (rest.length < end) {
        this.#needed = end;
        break;
      }
      const { id, result, error } = JSON.parse(rest.toString("utf8", start, end));
      if (error) this.#pending.get(id)?.reject(new Error(error.message));
      else this.#pending.get(id)?.resolve(result);
      this.#pending.delete(id);
      rest = rest.subarray(end);
    }
    this.#chunks = rest.length > 0 ? [rest] : [];
    this.#buffered = rest.length;
  }
}
