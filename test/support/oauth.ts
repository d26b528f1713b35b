import { hash, randomUUID } from "node:crypto";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serveHttp } from "./mcp.js";

/** An authorization server that approves at once. It checks PKCE and the client, and each refresh token works once. */
async function authorizationServer(state) {
  const codes = new Map();
  const clients = new Map([["known", { secret: "known-secret" }]]);
  const refusal = (error) => Response.json({ error }, { status: 400 });
  const token = async (request) => {
    const form = new URLSearchParams(await request.text());
    const basic = request.headers.get("authorization");
    const [id, secret] = basic ? atob(basic.slice(6)).split(":") : [form.get("client_id"), form.get("client_secret")];
    if (!clients.has(id) || clients.get(id).secret !== secret) return refusal("invalid_client");
    if (form.get("resource") !== state.url) return refusal("invalid_target");
    const isRefresh = form.get("grant_type") === "refresh_token";
    if (isRefresh) state.refreshes++;
    const instead = isRefresh && (await state.onRefresh?.(form));
    if (instead) return instead;
    const isValid = isRefresh
      ? state.refreshTokens.delete(form.get("refresh_token"))
      : codes.get(form.get("code")) === hash("sha256", form.get("code_verifier"), "base64url");
    if (!isValid) return refusal("invalid_grant");
    const [access_token, refresh_token] = [`access-${randomUUID()}`, `refresh-${randomUUID()}`];
    state.accessTokens.add(access_token);
    state.refreshTokens.add(refresh_token);
    return Response.json({ access_token, refresh_token, token_type: "Bearer", expires_in: state.lifetime });
  };
  const routes = {
    "/.well-known/oauth-authorization-server": (_, { origin }) =>
      Response.json({
        issuer: origin,
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        registration_endpoint: state.registers ? `${origin}/register` : undefined,
        response_types_supported: ["code"],
      }),
    "/register": async (request) => {
      clients.set("registered", { secret: null });
      return Response.json({ ...(await request.json()), client_id: "registered" }, { status: 201 });
    },
    "/authorize": (_, { searchParams: query }) => {
      const code = randomUUID();
      codes.set(code, query.get("code_challenge"));
      return Response.redirect(`${query.get("redirect_uri")}?code=${code}&state=${query.get("state")}`);
    },
    "/token": token,
  };
  const { url } = await serveHttp((request) => {
    const address = new URL(request.url);
    return routes[address.pathname]?.(request, address) ?? new Response(null, { status: 404 });
  });
  return new URL(url).origin;
}

/** An MCP server that needs a token. Its one tool, `whoami`, quotes the request's `Authorization` header. */
export async function protectedServer(options = {}) {
  const tokens = { accessTokens: new Set(), refreshTokens: new Set() };
  const state = { ...tokens, refreshes: 0, refused: [], registers: true, lifetime: 3600, ...options };
  const issuer = await authorizationServer(state);
  const { url } = await serveHttp((request) => {
    const { origin, pathname } = new URL(request.url);
    if (pathname === "/metadata") return Response.json({ resource: url, authorization_servers: [issuer] });
    const header = request.headers.get("authorization");
    if (!state.accessTokens.has(header?.slice("Bearer ".length))) {
      state.refused.push(header);
      const headers = { "www-authenticate": `Bearer resource_metadata="${origin}/metadata", scope="read"` };
      return new Response(`refused ${header}`, { status: 401, headers });
    }
    return createMcpHandler(() => {
      const server = new McpServer({ name: "protected", version: "1" });
      server.registerTool("whoami", {}, () => ({ content: [{ type: "text", text: header }] }));
      return server;
    }).fetch(request);
  });
  return Object.assign(state, { url });
}
