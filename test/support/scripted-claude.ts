// A model on the loopback interface, in the streaming format of Anthropic's Messages API.
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";

function eventsOf({ text, toolCall }, model, serial) {
  const [block, delta] = toolCall
    ? [
        { type: "tool_use", id: `toolu_${serial}`, name: toolCall.name, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify(toolCall.input) },
      ]
    : [
        { type: "text", text: "" },
        { type: "text_delta", text },
      ];
  const usage = { input_tokens: 100, output_tokens: 1 };
  return [
    {
      type: "message_start",
      message: { id: `msg_${serial}`, type: "message", role: "assistant", model, content: [], usage },
    },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: toolCall ? "tool_use" : "end_turn" }, usage: { output_tokens: 10 } },
    { type: "message_stop" },
  ];
}

/** `respond` gets each request's body and gives `{text}`, `{toolCall: {name, input}}` or `{status}`. */
export async function startScriptedClaude(respond) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    if (incoming.method !== "POST" || !/^\/v1\/messages(?:\?|$)/.test(incoming.url))
      return response.writeHead(404).end();
    const request = await json(incoming);
    const serial = requests.push(request);
    const reply = await respond(request, serial);
    if (reply.status) {
      const error = { type: "error", error: { type: "api_error", message: "A scripted failure" } };
      return response.writeHead(reply.status, { "content-type": "application/json" }).end(JSON.stringify(error));
    }
    const events = eventsOf(reply, request.model, serial);
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    requests,
    /** All that Claude Code needs to talk to this model alone, apart from PATH. */
    environment: (home) => ({
      HOME: home,
      CLAUDE_CONFIG_DIR: join(home, ".claude"),
      ANTHROPIC_BASE_URL: `http://127.0.0.1:${server.address().port}`,
      ANTHROPIC_API_KEY: "unused",
      CLAUDE_CODE_MAX_RETRIES: "0",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_TELEMETRY: "1",
      DISABLE_ERROR_REPORTING: "1",
    }),
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
