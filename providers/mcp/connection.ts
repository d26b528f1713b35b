import { oneLine } from "../../guest-types/clip.js";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import type { Endpoint } from "./endpoint.js";
import { ServerProcess } from "./server-process.js";
import type { ProtocolMode, Session } from "./session.js";

const REASON_CHARS = 500;
const SHOWN_STDERR_CHARS = 1000;

export interface McpHost {
  workspace: string;
  version: string;
  startTimeoutMs: number;
  onNotice(message: string): void;
}

/** One life of a server: its process, if it has one, and its session. */
export class Connection {
  readonly session: Promise<Session>;
  #session: Session | undefined;
  #process: ServerProcess | undefined;
  /** What the server said to each dialect that it did not take. */
  readonly #refusals = new Set<string>();
  #uses = 0;
  #retired = false;
  #closing: Promise<void> | undefined;

  constructor(
    readonly endpoint: Endpoint,
    private readonly host: McpHost,
    private readonly events: { toolsChanged(): void; closed(): void },
  ) {
    const dialect = "url" in endpoint.target && endpoint.target.isSse ? "sse" : "handshake";
    this.session = this.timed("start", (signal) => this.#open(signal, dialect)).catch((error) => {
      const reason = [...this.#refusals.add(this.explain(error))].join("\nTried another way: ");
      void this.close();
      throw new FabricError("mcp_unavailable", reason);
    });
  }

  get usable(): boolean {
    return !(this.#retired || this.#closing || this.#session?.closed || (this.#session && this.#process?.endReason));
  }

  /** Gives `work` the time that a server has to start. */
  timed<T>(what: string, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { startTimeoutMs } = this.host;
    const expiry = new AbortController();
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        reject(new FabricError("mcp_unavailable", `It did not ${what} in ${startTimeoutMs} ms (mcp.startTimeoutMs).`));
        expiry.abort();
      }, startTimeoutMs);
      work(expiry.signal)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }

  /** Keeps a retired connection open while `work` goes on. */
  async use<T>(work: (session: Session) => Promise<T>): Promise<T> {
    this.#uses++;
    try {
      return await work(await this.session);
    } finally {
      if (--this.#uses === 0 && this.#retired) void this.close();
    }
  }

  /** It takes no more work, and closes after what it has. */
  retire(): void {
    this.#retired = true;
    if (this.#uses === 0) void this.close();
  }

  /** Why it failed, with the end of what the server wrote to stderr, and with no secret. */
  explain(error: unknown): string {
    const { redact, target } = this.endpoint;
    const reason = this.#process?.endReason ?? this.#session?.explain(error) ?? errorMessage(error);
    const sentence = oneLine(redact("url" in target ? `${target.url.origin}: ${reason}` : reason), REASON_CHARS);
    const stderr = redact(this.#process?.stderrTail ?? "").trim();
    const tail = stderr.slice(-SHOWN_STDERR_CHARS).toWellFormed();
    return `${sentence.replace(/[^.]$/, "$&.")}${tail && ` Its stderr ends:\n${tail}`}`;
  }

  close(): Promise<void> {
    this.#closing ??= Promise.allSettled([this.#process?.stop("It was stopped."), this.#session?.close()]).then(
      this.events.closed,
    );
    return this.#closing;
  }

  /** Nearly every server takes the handshake, while some older ones end or hang on anything else, so it is tried first. */
  async #open(signal: AbortSignal, dialect: ProtocolMode): Promise<Session> {
    const { target } = this.endpoint;
    // The server starts up while the SDK loads.
    const peer = "url" in target ? target : new ServerProcess(target);
    if (peer instanceof ServerProcess) this.#process = peer;
    const { Session } = await import("./session.js");
    if (this.#closing) throw new FabricError("closed", "It was stopped.");
    const session = new Session(peer, this.host.version, dialect);
    session.onToolsChanged = this.events.toolsChanged;
    this.#session = session;
    try {
      await session.open(signal);
      return session;
    } catch (error) {
      const next = session.fallbackMode(error);
      if (!next) throw error;
      this.#refusals.add(this.explain(error));
      this.#session = undefined;
      await session.close();
      if (this.#closing) throw new FabricError("closed", "It was stopped.");
      return this.#open(signal, next);
    }
  }
}
