// The only scripted part of any test: a chat model on the loopback interface, in OpenAI's streaming format.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const tokensIn = (value) => Math.ceil(JSON.stringify(value).length / 4);

function chunksOf(reply, request, serial) {
  const calls = (reply.toolCalls ?? []).map(({ name, arguments: args = {} }, index) => ({
    index,
    id: `call_${serial}_${index}`,
    type: "function",
    function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
  }));
  const { input, output } = reply.usage ?? { input: tokensIn(request), output: tokensIn(reply) };
  const delta = { role: "assistant", content: reply.text, tool_calls: calls.length > 0 ? calls : undefined };
  return [
    { choices: [{ index: 0, delta, finish_reason: null }] },
    { choices: [{ index: 0, delta: {}, finish_reason: calls.length > 0 ? "tool_calls" : "stop" }] },
    { choices: [], usage: { prompt_tokens: input, completion_tokens: output, total_tokens: input + output } },
  ].map((chunk) => ({ id: `chat-${serial}`, object: "chat.completion.chunk", model: request.model, ...chunk }));
}

/**
 * `respond` gets each request's body and gives `{text?, toolCalls?: [{name, arguments}], delayMs?, usage?: {input, output}}`,
 * or `{status, text}` for an HTTP error. `requests` keeps the bodies in order.
 */
export async function startScriptedModel(respond) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const refuse = (status, message) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
    const gone = new AbortController();
    response.once("close", () => gone.abort());
    try {
      const request = await json(incoming);
      const serial = requests.push(request);
      const reply = await respond(request);
      if (reply.delayMs) await sleep(reply.delayMs, undefined, { signal: gone.signal });
      if (reply.status >= 400) return refuse(reply.status, reply.text ?? "A scripted failure");
      const events = [...chunksOf(reply, request, serial).map((chunk) => JSON.stringify(chunk)), "[DONE]"];
      response
        .writeHead(200, { "content-type": "text/event-stream" })
        .end(events.map((event) => `data: ${event}\n\n`).join(""));
    } catch (error) {
      // Pi does not retry a 400.
      refuse(400, `The script failed: ${error}`);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    baseUrl: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

export function messageText({ content }) {
  return typeof content === "string" ? content : (content ?? []).map(({ text = "" }) => text).join("");
}
