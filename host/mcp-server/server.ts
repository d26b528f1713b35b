// `fabric_exec` as an MCP tool. The SDK's low-level server leaves the input to Fabric, whose errors are written for a model.
import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  type ClientCapabilities,
  INVALID_PARAMS,
  type InputRequiredResult,
  ProtocolError,
  Server,
  type ServerContext,
  type Tool,
} from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { errorMessage } from "../../guest-types/errors.js";
import { LIMITS, MAX_TIMER_MS } from "../../guest-types/limits.js";
import { TOOL_NAME } from "../../guest-types/tool-name.js";
import { onAbort, within } from "../../platform/async.js";
import { version } from "../config/version.js";
import type { Approve } from "../model/approval.js";
import type { Outcome } from "../model/outcome.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { answerOf, formFor, supportsForms } from "./elicitation.js";
import { RESULT_CHARS, ResultBuilder } from "./result-builder.js";
import { ClientRoots, ROOTS_STATE, rootsIn, rootsRequest } from "./roots.js";
import { RoundTrips } from "./round-trips.js";
import type { ToolCall } from "./tool-call.js";
import type { Workspaces } from "./workspaces.js";

export { Workspaces } from "./workspaces.js";

/** A message may exceed the limit on payloads, so that oversized ones get an error and do not close the connection. */
const MAX_MESSAGE_BYTES = 4 * LIMITS.valueBytes;
/** An elicitation waits for a person, so it has no practical timeout. */
const NO_TIMEOUT_MS = MAX_TIMER_MS;
/** A client might not send its roots until it has the list of tools, so the list waits only this long for them. */
const ROOTS_WAIT_MS = 1000;
/**
 * Without these, Claude Code shows its model only the tool's name until the model searches for it, and only the first
 * lines of a result of over 50,000 characters or 25,000 tokens.
 */
const FOR_CLAUDE_CODE = { "anthropic/alwaysLoad": true, "anthropic/maxResultSizeChars": RESULT_CHARS };

export class ToolServer {
  readonly #roundTrips = new RoundTrips();
  readonly #results = new ResultBuilder();
  /** Asks the client that called last. It is undefined if that client does not support elicitation. */
  #ask: Approve | undefined;
  /** The description that the client was last given. */
  #listed: string | undefined;

  constructor(private readonly workspaces: Workspaces) {}

  readonly approve: Approve = (request, options) => this.#ask?.(request, options) ?? "nobody";

  /** Serves on stdio until the client leaves or `signal` aborts. */
  async serve(signal: AbortSignal, onerror: (error: Error) => void): Promise<void> {
    // The SDK adds listeners for each answer that waits for the pipe, and any number of calls may end together.
    // https://github.com/modelcontextprotocol/typescript-sdk/pull/2706
    process.stdout.setMaxListeners(0);
    const transport = new StdioServerTransport(undefined, undefined, { maxBufferSize: MAX_MESSAGE_BYTES });
    const connection = serveStdio(({ era }) => this.#server(era === "modern"), { transport, onerror });
    await new Promise<void>((resolve) => {
      const { onclose } = transport;
      transport.onclose = () => resolve(onclose?.());
      onAbort(signal, resolve);
    });
    await connection.close();
  }

  #server(hasRoundTrips: boolean): Server {
    const server = new Server({ name: "fabric-exec", version }, { capabilities: { tools: { listChanged: true } } });
    const askByRequest: Approve = (request, { signal }) =>
      server
        .request({ method: "elicitation/create", params: formFor(request) }, { signal, timeout: NO_TIMEOUT_MS })
        .then((reply) => answerOf(reply, request));
    const askByRoundTrip: Approve = (request, { signal }) => this.#roundTrips.ask(request, signal);
    const { workspaces } = this;
    const roots = workspaces.followsRoots && !hasRoundTrips ? new ClientRoots(server) : undefined;

    server.setRequestHandler("tools/list", async () => {
      // Whatever is wrong with the roots, the first call will report it.
      const following = roots?.list().then((list) => workspaces.follow(list));
      if (following) await within(Promise.allSettled([following]), ROOTS_WAIT_MS);
      const fabric = workspaces.current;
      // A client waits for the list, and then for its model, which leaves time to get ready for the first program.
      setImmediate(() => fabric.warm());
      const tool = fabric.tool();
      this.#listed = tool.description;
      return { tools: [{ ...tool, _meta: FOR_CLAUDE_CODE } as Tool] };
    });
    server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
      if (params.name !== TOOL_NAME)
        throw new ProtocolError(INVALID_PARAMS, `There is no such tool. Call ${TOOL_NAME}.`);
      const declared = Object(mcpReq.envelope)[CLIENT_CAPABILITIES_META_KEY] as ClientCapabilities | undefined;
      if (hasRoundTrips) this.#ask = supportsForms(declared) ? askByRoundTrip : undefined;
      else this.#ask = supportsForms(server.getClientCapabilities()) ? askByRequest : undefined;

      const state = mcpReq.requestState<string>();
      if (state !== undefined && state !== ROOTS_STATE) {
        const call = this.#roundTrips.resume(state, mcpReq);
        if (!call) throw new ProtocolError(INVALID_PARAMS, "That question was answered already, or has expired.");
        return this.#answer(call, mcpReq);
      }
      // From revision 2026-07-28 on, a client cannot announce that its roots have changed, so each call asks for them.
      const asksForRoots = hasRoundTrips && workspaces.followsRoots && declared?.roots !== undefined;
      if (asksForRoots && state === undefined) return rootsRequest();
      let call: ToolCall;
      try {
        const list = asksForRoots ? rootsIn(mcpReq) : ((await roots?.list()) ?? []);
        call = await workspaces.start(list, params.arguments ?? {});
      } catch (error) {
        return { isError: true, content: [{ type: "text", text: `Refused; nothing ran.\n${errorMessage(error)}` }] };
      }
      // The request for roots also counts against the client's limit on round trips.
      if (asksForRoots) call.questionsAsked++;
      this.#announceChange(server, workspaces.current);
      const client = server.getClientVersion() ?? Object(mcpReq.envelope)[CLIENT_INFO_META_KEY];
      if (client?.name) workspaces.current.participant.update({ name: client.name });
      return this.#answer(call, mcpReq);
    });
    return server;
  }

  /** The description names the MCP servers, which follow the config and the workspace. */
  #announceChange(server: Server, fabric: Fabric): void {
    if (this.#listed === undefined || this.#listed === fabric.tool().description) return;
    this.#listed = undefined;
    server.sendToolListChanged().catch(() => {});
  }

  async #answer(call: ToolCall, request: ServerContext["mcpReq"]): Promise<CallToolResult | InputRequiredResult> {
    const { signal } = request;
    onAbort(signal, call.cancel);
    const next = await this.#roundTrips.next(call).finally(call.activity.reportTo(request));
    if (!("status" in next)) return next;
    // Nobody reads the answer to a cancelled request, so late results wait for the next one.
    if (signal.aborted) return { content: [] };
    const { workspaces } = this;
    const late = [...(await workspaces.takePeerNotice()), ...workspaces.takeResults()];
    return this.#results.build(next as Outcome, late, (query) => workspaces.current.participant.takeMail(query));
  }
}
