// The global `fetch`, as one call of an action. This module is bundled apart, so it is given that call.
import { isBytes } from "./bytes.js";
import { Headers } from "./headers.js";
import { type FetchResult, Response } from "./response.js";

export { Headers };

export type StartCall = (args: object) => { result: Promise<unknown>; cancel(): void };

/** The options that mean nothing without a browser's cookies, cache and pages. Node ignores them too. */
const IGNORED = /^(?:cache|credentials|duplex|keepalive|mode|priority|referrerPolicy|window)$/;

function bodyFields(body: unknown, headers: Headers): object {
  if (body === undefined || body === null) return {};
  if (isBytes(body)) {
    const bytes = ArrayBuffer.isView(body)
      ? Buffer.from(body.buffer, body.byteOffset, body.byteLength)
      : Buffer.from(body);
    return { base64: bytes.toString("base64") };
  }
  if (body instanceof URLSearchParams) {
    if (!headers.has("content-type")) headers.set("content-type", "application/x-www-form-urlencoded;charset=UTF-8");
  } else if (typeof body === "object" && !(body instanceof Promise))
    throw new TypeError("fetch takes a body of text, bytes or URLSearchParams. For JSON, pass JSON.stringify(value).");
  return { body: `${body}` };
}

function argumentsOf(input: unknown, { signal, headers: given, body, ...options }: RequestInit): object {
  const headers = new Headers(given);
  const fields = bodyFields(body, headers);
  // The action refuses the options that it does not know, by name.
  const rest = Object.entries(options).filter(([name]) => !IGNORED.test(name));
  const hasHeaders = !headers.keys().next().done;
  return { url: `${input}`, ...Object.fromEntries(rest), ...(hasHeaders && { headers: headers.toJSON() }), ...fields };
}

function call(start: StartCall, input: unknown, init: RequestInit): Promise<unknown> {
  const { signal } = init;
  signal?.throwIfAborted();
  const { result, cancel } = start(argumentsOf(input, init));
  if (!signal) return result;
  const { promise: aborted, reject } = Promise.withResolvers();
  const abort = (): void => {
    cancel();
    reject(signal.reason);
  };
  signal.addEventListener("abort", abort);
  return Promise.race([result, aborted]).finally(() => signal.removeEventListener("abort", abort));
}

/** An `init` that is no object is ignored, as in `urls.map(fetch)`. */
export function fetchWith(start: StartCall, input: unknown, init: unknown): Promise<Response> {
  return Promise.try(call, start, input, Object(init)).then((result) => new Response(result as FetchResult));
}
