import { errorMessage, FabricError, toErrorData } from "../../guest-types/errors.js";
import { originOf } from "../../platform/http/url.js";
import { DEFAULT_TIMEOUT_MS, type HttpRequest } from "./schema.js";

/** The codes of the failures that come before a request is sent, each with its cause and its fix. */
const CONNECT_FAILURES: [codes: RegExp, cause: string, hint: string][] = [
  [/^ECONNREFUSED$/, "the connection was refused", "Check the port, and that the server or proxy is running."],
  [/^(?:ENOTFOUND|EAI_\w+)$/, "the DNS lookup failed", "Check the host's name, and that this machine is online."],
  [
    /^(?:E(?:HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/,
    "no connection could be made",
    "Check the address. If this network needs a proxy, the user can set HTTPS_PROXY.",
  ],
  [
    /CERT|^UNABLE_TO_VERIFY/,
    "its TLS certificate was not accepted",
    "The user can trust a private certificate authority with NODE_EXTRA_CA_CERTS.",
  ],
  [/^ERR_SSL_(?:WRONG_VERSION|PACKET_LENGTH)/, "the TLS handshake failed", "If the server has no TLS, use http://."],
  [/^UND_ERR_(?:ABORTED|PRX\w*)$/, "the proxy refused it", "The user can correct HTTPS_PROXY, or set NO_PROXY."],
  [
    /^UND_ERR_INVALID_ARG$/,
    "it could not be sent",
    "Correct its headers, or the user can give the proxy's credentials in its URL.",
  ],
];

/** A failure that came before anything was sent, so that the request is safe to repeat. */
export class NotSent extends FabricError {}

function rootCause(error: unknown): unknown {
  const { cause, errors } = Object(error);
  const inner = cause ?? errors?.[0];
  return inner instanceof Error ? rootCause(inner) : error;
}

/** Words an error of `fetch`, whose own message is only "fetch failed". As in Node, `cause.code` has the system's code. */
export function requestFailure(error: unknown, origin: string): FabricError {
  if (error instanceof FabricError) return error;
  const root = rootCause(error);
  // Only a network error has a cause. Any other is about the request, such as its method.
  if (root === error) return new NotSent("invalid_arguments", errorMessage(error));
  const code = toErrorData(root, "request_failed").code;
  const detail = Object(root).reason || errorMessage(root) || "the response was not valid";
  const [, cause, hint] = CONNECT_FAILURES.find(([codes]) => codes.test(code)) ?? [];
  const message = `The request to ${origin} failed: ${cause ? `${cause} (${detail})` : detail}.`;
  const details = { cause: { code } };
  return cause
    ? new NotSent("request_failed", message, { hint, details })
    : new FabricError("request_failed", message, { details });
}

export function timedOut({ url, timeoutMs = DEFAULT_TIMEOUT_MS }: HttpRequest): FabricError {
  return new FabricError("request_timeout", `The request to ${originOf(url)} timed out after ${timeoutMs} ms.`, {
    hint: "Pass a larger timeoutMs if the server is slow. A response that never ends cannot be read.",
  });
}

/** For a request that may have changed something. A resumed run does not repeat a call with this error. */
export function inDoubt(error: unknown, method: string): FabricError {
  return new FabricError("indeterminate", errorMessage(error), {
    hint: `The ${method} may have taken effect, so check before you repeat it.`,
    details: Object(error).details,
  });
}
