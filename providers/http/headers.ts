import { createHash } from "node:crypto";
import type { HttpRequest } from "./schema.js";

/** Besides the standard headers, this matches the likes of X-Api-Key and Private-Token. */
export const CREDENTIAL = /auth(?!or\b)|cookie|token|secret|password|session|(?:api|access|subscription)[-_]?key/i;
/** Enough for a resumed run to tell a corrected credential from the old one, and too few to identify it. */
const DIGEST_CHARS = 6;

export function withoutHeaders(request: HttpRequest, names: RegExp): HttpRequest {
  const kept = Object.entries(request.headers ?? {}).filter(([name]) => !names.test(name));
  return { ...request, headers: kept.length > 0 ? Object.fromEntries(kept) : undefined };
}

export function redacted(request: HttpRequest): HttpRequest {
  if (!request.headers) return request;
  const mask = (value: string): string =>
    `[hidden ${createHash("sha256").update(value).digest("hex").slice(0, DIGEST_CHARS)}]`;
  const headers = Object.entries(request.headers).map(([name, value]) => [
    name,
    CREDENTIAL.test(name) ? mask(value) : value,
  ]);
  return { ...request, headers: Object.fromEntries(headers) };
}
