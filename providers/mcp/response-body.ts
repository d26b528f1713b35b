// The SDK parses HTTP bodies itself, so they are rewritten on their way to it.
import { LIMITS } from "../../guest-types/limits.js";
import { LineSplitter } from "../../platform/line-splitter.js";
import { messagesIn } from "./messages.js";

export interface BodyOptions {
  redact(text: string): string;
  onOversize(): void;
}

type Rewriter = (chunks: AsyncIterable<string>, options: BodyOptions) => AsyncGenerator<string>;

function wholeBody(rewrite: (text: string) => string): Rewriter {
  return async function* (chunks, { redact, onOversize }) {
    let text = "";
    for await (const chunk of chunks) {
      text += chunk;
      if (text.length > LIMITS.valueBytes) return onOversize();
    }
    yield rewrite(redact(text));
  };
}

function rewriteJson(text: string): string {
  const messages = messagesIn(text);
  return messages.length === 0 ? text : JSON.stringify(messages.length === 1 ? messages[0] : messages);
}

/** The end of an event with this data. A batch becomes one event for each message. */
function eventEnd(data: string): string {
  const messages = messagesIn(data).map((message) => JSON.stringify(message));
  const texts = messages.length > 0 ? messages : [data.replaceAll("\n", "\ndata: ")];
  return texts.map((text) => `data: ${text}\n\n`).join("");
}

const events: Rewriter = async function* (chunks, { redact, onOversize }) {
  const lines = new LineSplitter(LIMITS.valueBytes, onOversize);
  let data: string | undefined;
  let followsReturn = false;
  for await (const chunk of chunks) {
    // A line may end in CR, LF or both, and a chunk may end between the two.
    const text: string = followsReturn ? chunk.replace(/^\n/, "") : chunk;
    followsReturn = chunk.endsWith("\r");
    for (const line of lines.add(text.replace(/\r\n?/g, "\n"))) {
      if (line.startsWith("data:")) {
        data = (data === undefined ? "" : `${data}\n`) + line.replace(/^data: ?/, "");
        if (data.length > LIMITS.valueBytes) return onOversize();
      } else if (line === "" && data !== undefined) {
        yield eventEnd(redact(data));
        data = undefined;
      } else yield `${line}\n`;
    }
  }
};

function rewriterFor({ ok, headers }: Response): Rewriter {
  const type = headers.get("content-type") ?? "";
  if (ok && /^text\/event-stream/i.test(type)) return events;
  return wholeBody(ok && /^application\/json/i.test(type) ? rewriteJson : (text) => text);
}

/** The response with its messages as `messagesIn` reads them. The size limit is for the whole body, or for each event. */
export function withNormalizedBody(response: Response, options: BodyOptions): Response {
  const { body, status, statusText, headers } = response;
  if (!body) return response;
  const texts = rewriterFor(response)(body.pipeThrough(new TextDecoderStream()), options);
  const stream = new ReadableStream({
    async pull(controller) {
      const { done, value } = await texts.next();
      if (done) controller.close();
      else controller.enqueue(Buffer.from(value));
    },
    cancel: () => void texts.return(undefined).catch(() => {}),
  });
  return new Response(stream, { status, statusText, headers: [...headers] });
}
