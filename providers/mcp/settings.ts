import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields } from "../../guest-types/fields.js";

/** Set for every server, so that a Fabric started as one starts no servers in turn. */
export const NESTED_VARIABLE = "FABRIC_EXEC_MCP_NESTED";

const Text = (description: string) => Type.Optional(Type.String({ description }));
const Table = (description: string) => Type.Optional(Type.Record(Type.String(), Type.String(), { description }));

export const OAuthSettings = Fields({
  clientId: Text("A client that is registered already. Without it, `fabric-exec mcp login` registers one."),
  clientSecret: Text("That client's secret, if it has one."),
  callbackPort: Type.Optional(
    Type.Integer({
      minimum: 1,
      maximum: 65_535,
      description: "Makes the redirect address `http://localhost:PORT/callback`.",
    }),
  ),
  scopes: Text("The scopes to ask for, separated by spaces. The default is what the server names."),
});

export type OAuthSettings = Static<typeof OAuthSettings>;

export const ServerSettings = Fields({
  type: Type.Optional(
    Choice(["stdio", "http", "streamable-http", "sse"], { description: "Follows from `command` or `url`." }),
  ),
  command: Text("The program that speaks MCP on its standard input and output."),
  args: Type.Optional(Type.Array(Type.String())),
  env: Table("Variables for the program, which inherits only a few harmless ones."),
  cwd: Text("The program's folder. The default is the workspace."),
  url: Text("A Streamable HTTP endpoint, or one with the older SSE transport."),
  headers: Table("Sent with every request."),
  oauth: Type.Optional(OAuthSettings),
  description: Text("A few words for the model."),
  disabled: Type.Optional(Type.Boolean()),
});

export type ServerSettings = Static<typeof ServerSettings>;

/** Checks what the schema cannot express. */
export function settingsError({ type, command, url, disabled }: ServerSettings): string | undefined {
  if (disabled) return undefined;
  if (!command === !url) return `needs either a \`command\` or a \`url\`${command ? ", not both" : ""}`;
  if (type === undefined || (type === "stdio") === !url) return undefined;
  return `has the type "${type}", so it needs a \`${url ? "command" : "url"}\``;
}
