import { errorMessage, FabricError } from "../../guest-types/errors.js";
import { unlessAborted } from "../../platform/async.js";
import { oneLine } from "../../platform/values/clip.js";
import type { Endpoint, Folders } from "./endpoint.js";
import { ServerProcess } from "./server-process.js";
import type { ProtocolMode, Session } from "./session.js";

const REASON_CHARS = 500;
const SHOWN_STDERR_CHARS = 1000;

export interface McpHost extends Folders {
  version: string;
  startTimeoutMs: number;
  onNotice(message: string): void;
}

/** One connection to a server: its process, if it has one, and its session. */
export class Connection {
  readonly session: Promise<Session>;
  #session: Session | undefined;
  #process: ServerProcess | undefined;
  /** The server's reason for each protocol mode that it refused. */
  readonly #refusals = new Set<string>();
  #activeUses = 0;
  #retired = false;
  #closing: Promise<void> | undefined;

  constructor(
    readonly endpoint: Endpoint,
    private readonly host: McpHost,
    private readonly events: { toolsChanged(): void; closed(): void },
  ) {
    const mode = "url" in endpoint.target && endpoint.target.isSse ? "sse" : "handshake";
    this.session = this.withStartTimeout("start", (signal) => this.#open(signal, mode)).catch((error) => {
      this.#refusals.add(this.explain(error));
      const reason = [...this.#refusals].join("\nTried another way: ");
      void this.close();
      throw new FabricError("mcp_unavailable", reason);
    });
  }

  get usable(): boolean {
    if (this.#retired || this.#closing) return false;
    return !this.#session || !(this.#session.closed || this.#process?.endReason);
  }

  /** Fails if `work` takes longer than a server's start timeout. */
  withStartTimeout<T>(what: string, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { startTimeoutMs } = this.host;
    const timeout = new AbortController();
    const message = `It did not ${what} in ${startTimeoutMs} ms (mcp.startTimeoutMs).`;
    const timer = setTimeout(() => timeout.abort(new FabricError("mcp_unavailable", message)), startTimeoutMs);
    return unlessAborted(work(timeout.signal), timeout.signal).finally(() => clearTimeout(timer));
  }

  /** Keeps a retired connection open while `work` goes on. */
  async use<T>(work: (session: Session) => Promise<T>): Promise<T> {
    this.#activeUses++;
    try {
      return await work(await this.session);
    } finally {
      if (--this.#activeUses === 0 && this.#retired) void this.close();
    }
  }

  /** A retired connection takes no new work, and closes once its current work is done. */
  retire(): void {
    this.#retired = true;
    if (this.#activeUses === 0) void this.close();
  }

  /** Describes a failure, with the end of the server's stderr. Secrets are redacted. */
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

  /** The handshake is tried first: nearly every server accepts it, and some older ones exit or hang on anything else. */
  async #open(signal: AbortSignal, mode: ProtocolMode): Promise<Session> {
    const { target } = this.endpoint;
    // The server starts up while the SDK loads.
    const peer = "url" in target ? target : new ServerProcess(target);
    if (peer instanceof ServerProcess) this.#process = peer;
    const { Session } = await import("./session.js");
    // A stdio server has no use for the HTTP client, which is large.
    const link = peer instanceof ServerProcess ? peer : new (await import("./http-link.js")).HttpLink(peer);
    if (this.#closing) throw new FabricError("closed", "It was stopped.");
    const session = new Session(link, this.host.version, mode);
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
