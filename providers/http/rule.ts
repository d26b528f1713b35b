import { originOf } from "../../platform/http/url.js";

const LABEL = "[a-z\\d_-]+";
/** A `*` in the last two labels would also match a stranger's domain, as `example.com*` does `example.com.other.org`. */
const HOST = `\\*|\\*\\.${LABEL}|${LABEL}|(?:[a-z\\d_*-]+\\.)*${LABEL}\\.${LABEL}|\\[[\\da-f:]+\\]`;
const ORIGIN_PATTERN = new RegExp(`^(?:\\*|(?:https?|(?:http)?\\*)://(?:${HOST})(?::[\\d*]+)?)$`);
const DEFAULT_PORT = /^(?:http:.*:80|https:.*:443)$/;

/** Why a rule's text would match no origin, or origins that its author did not mean. */
export function faultOfRule(text: string): string | undefined {
  if (ORIGIN_PATTERN.test(text) && !DEFAULT_PORT.test(text)) return undefined;
  const url = (text.includes("://") ? text : `https://${text}`).replace(/\*+$/, "").replace(/\*(?=\w)/, "*.");
  const meant = URL.canParse(url) ? originOf(url) : "";
  const example = ORIGIN_PATTERN.test(meant) ? meant : "https://example.com";
  return `A request is approved by its origin, in lower case and with no path or default port. A * stands for subdomains or a port, as in https://*.example.com and http://localhost:*. Write http.request(${example}).`;
}
