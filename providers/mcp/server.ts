import type { Actions, CallContext } from "../../guest-types/action.js";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import { oneLine } from "../../platform/values/clip.js";
import { Connection, type McpHost } from "./connection.js";
import { resolveEndpoint } from "./endpoint.js";
import { headerViolation } from "./header-annotations.js";
import type { ListedTool } from "./paged-list.js";
import { type Request, resourceActions } from "./resource-actions.js";
import { resultOf, unanswered } from "./result.js";
import type { CallOptions, Session } from "./session.js";
import type { ServerSettings } from "./settings.js";
import { toolAction } from "./tool-action.js";

/** An HTTP server may have no stream on which to announce a change, or may have lost it. */
const HTTP_LIST_MAX_AGE_MS = 30_000;

interface Retry<T> {
  /** Gives the request to send in place of one whose tool has changed since it was listed. */
  updated?(): Promise<Request<T> | undefined>;
}

/** One configured server. It reconnects when its connection is no longer usable. */
export class McpServer {
  readonly #open = new Set<Connection>();
  #current: Connection | undefined;
  #cachedList: { actions: Promise<Actions>; expiresAt: number } | undefined;
  #lastList: { json: string; tools: ListedTool[]; actions: Actions } | undefined;
  #closed = false;

  constructor(
    private readonly name: string,
    private readonly settings: ServerSettings,
    private readonly host: McpHost,
  ) {}

  actions(): Promise<Actions> {
    this.#connection();
    if (this.#cachedList && performance.now() < this.#cachedList.expiresAt) return this.#cachedList.actions;
    const listing = { actions: this.#list(true), expiresAt: Number.POSITIVE_INFINITY };
    this.#cachedList = listing;
    listing.actions.then(
      () => {
        if (this.settings.url) listing.expiresAt = performance.now() + HTTP_LIST_MAX_AGE_MS;
      },
      () => {
        listing.expiresAt = 0;
      },
    );
    return listing.actions;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#open].map((connection) => connection.close()));
  }

  #connection(): Connection {
    if (this.#closed) throw new FabricError("closed", "This Fabric is closed.");
    if (this.#current?.usable) return this.#current;
    this.#current?.retire();
    const forgetList = (): void => {
      this.#cachedList = undefined;
    };
    forgetList();
    const connection = new Connection(
      resolveEndpoint(this.name.replace(/^mcp\./, ""), this.settings, this.host),
      this.host,
      {
        toolsChanged: forgetList,
        closed: () => void this.#open.delete(connection),
      },
    );
    this.#open.add(connection);
    this.#current = connection;
    return connection;
  }

  async #list(mayRetry: boolean): Promise<Actions> {
    const connection = this.#connection();
    return connection.use(async (session) => {
      try {
        return this.#actionsOf(
          await connection.withStartTimeout("list its tools", (signal) => session.list(signal)),
          session,
        );
      } catch (error) {
        if (session.classify(error) !== "session_gone" || !mayRetry)
          throw new FabricError("mcp_unavailable", connection.explain(error));
        connection.retire();
        return this.#list(false);
      }
    });
  }

  /** Returns the same object while the tools are unchanged, so that their declarations and validators are kept. */
  #actionsOf(listed: ListedTool[], { mirrorsArguments, offered }: Session): Actions {
    const json = JSON.stringify([listed, mirrorsArguments, offered]);
    if (this.#lastList?.json === json) return this.#lastList.actions;
    const tools = listed.filter(({ name, inputSchema }) => {
      const violation = mirrorsArguments && headerViolation(inputSchema);
      if (violation)
        this.host.onNotice(oneLine(`The tool ${JSON.stringify(name)} of ${this.name} is left out: ${violation}.`, 500));
      return !violation;
    });
    const pairs = tools.map((tool) => [tool.name, toolAction(tool, (args, call) => this.#call(tool, args, call))]);
    const others = resourceActions(
      offered,
      listed.map(({ name }) => name),
      (name) => (request, call) => this.#send(name, request, call),
    );
    this.#lastList = { json, tools, actions: { ...Object.fromEntries(pairs), ...others } };
    return this.#lastList.actions;
  }

  async #relist({ name }: ListedTool): Promise<ListedTool | undefined> {
    this.#cachedList = undefined;
    await this.actions();
    return this.#lastList?.tools.find((tool) => tool.name === name);
  }

  async #call(tool: ListedTool, args: Record<string, unknown>, context: CallContext): Promise<unknown> {
    const { redact } = this.#connection().endpoint;
    const requestFor =
      (listed: ListedTool): Request<Record<string, unknown>> =>
      (session, options) =>
        session.call(listed, args, options);
    const updated = () => this.#relist(tool).then((current) => current && requestFor(current));
    const reply = await this.#send(tool.name, requestFor(tool), context, { updated });
    return resultOf(reply, `${this.name}.${tool.name}`, context, redact);
  }

  /** A request is sent again only if the server has said that it did not run it. */
  async #send<T>(action: string, request: Request<T>, context: CallContext, retry: Retry<T> | false = {}): Promise<T> {
    const ref = `${this.name}.${action}`;
    const connection = this.#connection();
    const { redact } = connection.endpoint;
    const onprogress: CallOptions["onprogress"] = ({ progress, total, message }) =>
      context.progress(message ?? (total ? `${progress}/${total}` : `${progress}`), { renewsDeadline: true });
    await connection.session.catch((error) => {
      throw new FabricError("mcp_unavailable", `${this.name} is not available: ${errorMessage(error)}`);
    });
    return connection.use((session) =>
      request(session, { signal: context.signal, onprogress }).catch(async (error) => {
        context.signal.throwIfAborted();
        const failure = session.classify(error);
        if (failure === "answered")
          throw new FabricError("mcp_error", `${ref} failed: ${oneLine(redact(errorMessage(error)), 2000)}`);
        if (failure === "session_gone") connection.retire();
        if (failure === "session_gone" && retry) return this.#send(action, request, context, false);
        const updated = failure === "outdated" && retry && (await retry.updated?.());
        if (updated) return this.#send(action, updated, context, false);
        const reason = connection.explain(error);
        if (failure !== "lost") throw new FabricError("mcp_unavailable", `${ref} was not run: ${reason}`);
        throw unanswered(ref, reason);
      }),
    );
  }
}
