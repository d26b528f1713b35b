import type { CallContext } from "../../guest-types/action.js";
import { onAbort } from "../../platform/async.js";
import { type ConnectLocally, createHttpClient, type HttpClient } from "../../platform/http/client.js";
import { originOf } from "../../platform/http/url.js";
import { readBytes, requestInit, responseBody } from "./body.js";
import { inDoubt, NotSent, requestFailure, timedOut } from "./failure.js";
import { isRedirect, redirected } from "./redirect.js";
import { DEFAULT_TIMEOUT_MS, type HttpRequest, type HttpResponse, isSafe, methodOf } from "./schema.js";

/** What one exchange with a server gives: the response, or a redirect to follow. */
type Answer = Omit<HttpResponse, "redirected"> | { status: number; location: string };

async function exchange(client: HttpClient, request: HttpRequest, ms: number, signal: AbortSignal): Promise<Answer> {
  const init = requestInit(request);
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(timedOut(request)), Math.max(ms, 1));
  const stopListening = onAbort(signal, () => stop.abort(signal.reason));
  try {
    signal.throwIfAborted();
    const response = await client.fetch(request.url, { ...init, redirect: "manual", signal: stop.signal });
    const { ok, status, statusText, url } = response;
    const headers: Record<string, string> = Object.fromEntries(response.headers);
    const { location } = headers;
    if (isRedirect(status) && location !== undefined && request.redirect !== "manual") {
      await response.body?.cancel();
      return { status, location };
    }
    // A cookie may hold a comma, which joins the values of other headers.
    if (headers["set-cookie"]) headers["set-cookie"] = response.headers.getSetCookie().join("\n");
    const body = responseBody(await readBytes(response.body), headers["content-type"]);
    return { ok, status, statusText, url, headers, ...body };
  } catch (error) {
    throw requestFailure(error, originOf(request.url));
  } finally {
    clearTimeout(timer);
    stopListening();
  }
}

/** Makes the requests of one Fabric, which share their connections. */
export class Requester {
  #client: HttpClient | undefined;

  constructor(private readonly connectInSandbox: ConnectLocally) {}

  async request(first: HttpRequest, context: CallContext): Promise<HttpResponse> {
    this.#client ??= createHttpClient(this.connectInSandbox);
    if (first.timeoutMs) context.extendDeadline();
    let request = first;
    let leftMs = first.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    let mayHaveActed = false;
    try {
      for (let count = 1; ; count++) {
        const started = performance.now();
        const answer = await exchange(this.#client, request, leftMs, context.signal).catch((error) => {
          mayHaveActed ||= !(error instanceof NotSent);
          throw error;
        });
        if (!("location" in answer)) return { ...answer, redirected: count > 1 };
        // The wait for an approval does not count.
        leftMs -= performance.now() - started;
        // Only 307 and 308 say that the server has not acted on the request.
        mayHaveActed ||= answer.status < 307;
        const next = redirected(request, answer.status, answer.location, count);
        if (originOf(next.url) !== originOf(request.url)) await context.amend(next);
        request = next;
      }
    } catch (error) {
      throw mayHaveActed && !isSafe(first) && !context.signal.aborted ? inDoubt(error, methodOf(first)) : error;
    }
  }

  async close(): Promise<void> {
    await this.#client?.close();
  }
}
