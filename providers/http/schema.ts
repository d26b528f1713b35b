import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields } from "../../guest-types/fields.js";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";

export const DEFAULT_TIMEOUT_MS = 60_000;

export const HttpRequest = Fields({
  url: Type.String({ "x-http-url": true, description: "An absolute http or https URL." }),
  method: Type.Optional(Type.String({ description: "GET by default." })),
  headers: Type.Optional(Type.Record(Type.String(), Type.String())),
  body: Type.Optional(Type.String({ description: "Text to send." })),
  json: Type.Optional(Type.Any({ description: "A value to send as JSON, in place of body." })),
  base64: Type.Optional(Type.String({ description: "Bytes to send, in place of body." })),
  redirect: Type.Optional(Choice(["follow", "manual", "error"])),
  timeoutMs: Type.Optional(
    Type.Integer({ minimum: 1, maximum: MAX_TIMER_MS, description: `${DEFAULT_TIMEOUT_MS} by default.` }),
  ),
});
export type HttpRequest = Static<typeof HttpRequest>;

export const HttpResponse = Fields({
  ok: Type.Boolean({ description: "The status is from 200 to 299." }),
  status: Type.Integer(),
  statusText: Type.String(),
  url: Type.String({ description: "After redirects." }),
  redirected: Type.Boolean(),
  headers: Type.Record(Type.String(), Type.String(), { description: "Names are in lower case." }),
  body: Type.String({ description: "The text. Empty for binary data." }),
  base64: Type.Optional(Type.String({ description: "The exact bytes, unless they are body in UTF-8." })),
});
export type HttpResponse = Static<typeof HttpResponse>;

export function methodOf({ method = "GET" }: HttpRequest): string {
  return method.toUpperCase();
}

/** Whether HTTP defines the request's method as one that changes nothing. */
export function isSafe(request: HttpRequest): boolean {
  return /^(?:GET|HEAD|OPTIONS)$/.test(methodOf(request));
}
