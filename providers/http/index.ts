import type { ViewContext } from "../../guest-types/action.js";
import { type BuiltInProvider, defineBuiltInAction } from "../../guest-types/built-in.js";
import { formatBytes } from "../../guest-types/limits.js";
import { inBoth } from "../../platform/declarations/wording.js";
import type { ConnectLocally } from "../../platform/http/client.js";
import { originOf } from "../../platform/http/url.js";
import { redacted } from "./headers.js";
import type { Requester } from "./requester.js";
import { faultOfRule } from "./rule.js";
import { HttpRequest, HttpResponse, isSafe } from "./schema.js";

const SHOWN_CHARS = 30_000;

function shownBody({ body, base64 }: HttpResponse, { save }: ViewContext): string {
  const bytes = (): string => formatBytes(Buffer.byteLength(base64 ?? body, base64 ? "base64" : "utf8"));
  if ((base64 && !body) || body.includes("\0")) return `[${bytes()} of binary data, not shown]`;
  if (body.length <= SHOWN_CHARS) return body;
  return `${body.slice(0, SHOWN_CHARS)}\n\n[This is the start of ${bytes()}. Full text: ${save(body)} ]`;
}

/** The code that makes requests is loaded by the first call. */
export function createHttpProvider(connectInSandbox: ConnectLocally): BuiltInProvider {
  let requester: Promise<Requester> | undefined;
  const request = defineBuiltInAction({
    description: "Make an HTTP request, as the global fetch does. Any status resolves, so test ok.",
    pythonDescription: 'Make an HTTP request. No status raises, so test "ok". The response\'s text is in "body".',
    risk: "network",
    positional: ["url"],
    input: HttpRequest,
    output: HttpResponse,
    guestGlobal: "fetch",
    footprint: (args) => (isSafe(args) ? { changesNothing: true } : {}),
    ruleTargets: ({ url }) => ({ texts: [originOf(url)], suggestions: [originOf(url)] }),
    isApprovedByTarget: true,
    faultOfRule,
    redact: redacted,
    view: (result: HttpResponse, _, context) => ({
      ...result,
      redirected: result.redirected || undefined,
      body: shownBody(result, context),
      base64: undefined,
    }),
    async run(args, context) {
      requester ??= import("./requester.js").then(({ Requester }) => new Requester(connectInSandbox));
      return (await requester).request(args, context);
    },
  });
  return {
    name: "http",
    description: "HTTP requests, which programs also make with fetch.",
    pythonDescription: "HTTP requests.",
    actions: { request },
    advice: [
      [
        /^(?:get|post|put|patch|delete|head|fetch)$/,
        inBoth("Use fetch(url, { method, headers, body }).", "Use http.request(url, method=…, headers=…, json=…)."),
      ],
    ],
    close: async () => (await requester)?.close(),
  };
}
