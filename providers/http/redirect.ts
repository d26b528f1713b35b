// The Fetch standard's rules for redirects. `fetch` cannot apply them here, since another origin needs an approval first.

import { FabricError } from "../../guest-types/errors.js";
import { inBoth } from "../../platform/declarations/wording.js";
import { isHttpUrl, originOf } from "../../platform/http/url.js";
import { CREDENTIAL, withoutHeaders } from "./headers.js";
import { type HttpRequest, methodOf } from "./schema.js";

const MAX_REDIRECTS = 20;
const BODY_HEADER = /^content-(?:encoding|language|length|location|type)$/i;

export const isRedirect = (status: number): boolean => [301, 302, 303, 307, 308].includes(status);

/** The request that a redirect asks for. `count` is the number of redirects, with this one. */
export function redirected(request: HttpRequest, status: number, location: string, count: number): HttpRequest {
  // A header's value comes as Latin-1, and servers send UTF-8.
  const target = Buffer.from(location, "latin1").toString();
  const url = URL.parse(target, request.url)?.href ?? "";
  const refusal = (reason: string): FabricError =>
    new FabricError("request_failed", `${originOf(request.url)} redirected to ${JSON.stringify(target)}, ${reason}.`, {
      hint: inBoth('To get the redirect itself, pass redirect: "manual".'),
    });
  if (request.redirect === "error") throw refusal('and redirect is "error"');
  if (count > MAX_REDIRECTS) throw refusal(`after ${MAX_REDIRECTS} other redirects`);
  if (!isHttpUrl(url)) throw refusal("which is not an http or https URL without credentials");

  const method = methodOf(request);
  const becomesGet = status === 303 ? method !== "HEAD" : status < 303 && method === "POST";
  const { body, json, base64, ...bodiless } = request;
  const next = { ...(becomesGet ? withoutHeaders({ ...bodiless, method: "GET" }, BODY_HEADER) : request), url };
  return originOf(url) === originOf(request.url) ? next : withoutHeaders(next, CREDENTIAL);
}
