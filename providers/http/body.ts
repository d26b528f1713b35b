import { isUtf8 } from "node:buffer";
import { legacyHookDecode, normalizeEncoding } from "@exodus/bytes/encoding.js";
import { Headers, type RequestInit } from "undici";
import { FabricError } from "../../guest-types/errors.js";
import { LIMITS, MiB } from "../../guest-types/limits.js";
import { NotSent } from "./failure.js";
import { type HttpRequest, type HttpResponse, methodOf } from "./schema.js";

const TEXT_TYPE = /^text\/|[/+](?:json|xml|javascript|yaml)\s*(?:;|$)/i;

function requestBody({ body, json, base64 }: HttpRequest): string | Buffer | undefined {
  if ([body, json, base64].filter((given) => given !== undefined).length > 1)
    throw new NotSent("invalid_arguments", "A request has one body.", { hint: "Give body, json or base64." });
  if (json !== undefined) return JSON.stringify(json);
  if (base64 === undefined) return body;
  // Node's decoder would skip what is not base64, and send other bytes than were meant.
  if (/[^\w\s+/=-]/.test(base64))
    throw new NotSent("invalid_arguments", "base64 is not valid base64.", { hint: "Send text as body." });
  return Buffer.from(base64, "base64");
}

export function requestInit(request: HttpRequest): RequestInit {
  const headers = new Headers();
  for (const [name, value] of Object.entries(request.headers ?? {})) {
    try {
      headers.append(name, value);
    } catch {
      // The library's message would quote the value, which may be a credential.
      throw new NotSent("invalid_arguments", `The header ${JSON.stringify(name)} is not valid.`, {
        hint: "A name is one word, and a value is one line of Latin-1 text.",
      });
    }
  }
  // These follow from the body. A length that was counted in characters would make the request hang.
  for (const name of ["content-length", "transfer-encoding"]) headers.delete(name);
  if (request.json !== undefined && !headers.has("content-type")) headers.set("content-type", "application/json");
  const [method, body] = [methodOf(request), requestBody(request)];
  if (body !== undefined && (method === "GET" || method === "HEAD"))
    throw new NotSent("invalid_arguments", `A ${method} request has no body.`, { hint: 'Pass method: "POST".' });
  return { method, headers, body };
}

/** Reads a body that is already decompressed, so that the limit holds for its real size. */
export async function readBytes(stream: AsyncIterable<Uint8Array> | null): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream ?? []) {
    size += chunk.length;
    if (size > LIMITS.responseBytes)
      throw new FabricError("limit_exceeded", `The response is larger than ${LIMITS.responseBytes / MiB} MiB.`, {
        hint: "Ask for a part with a Range header, or download it to a file with curl in pi.bash.",
      });
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}

export function responseBody(bytes: Buffer, contentType = ""): Pick<HttpResponse, "body" | "base64"> {
  const charset = normalizeEncoding(/;\s*charset="?([^\s";]+)/i.exec(contentType)?.[1] ?? "");
  const isValidUtf8 = isUtf8(bytes);
  const body = isValidUtf8 || charset || TEXT_TYPE.test(contentType) ? legacyHookDecode(bytes, charset ?? "utf-8") : "";
  // Decoding drops a byte order mark.
  const isExact = isValidUtf8 && (charset ?? "utf-8") === "utf-8" && Buffer.byteLength(body) === bytes.length;
  return isExact ? { body } : { body, base64: bytes.toString("base64") };
}
