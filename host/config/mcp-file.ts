// A project's `.mcp.json`. Other programs own its format, so a bad entry disables only its own server.
import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { errorMessage, TRUST_ADVICE } from "../../guest-types/errors.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { conform, describeViolations } from "../../platform/schema/validate.js";
import { tryOr } from "../../platform/try-or.js";
import { listNames } from "../../platform/values/nearest-name.js";
import { OAuthSettings, ServerSettings, settingsError } from "../../providers/mcp/settings.js";
import type { Home } from "./home.js";
import { parseJsonFile, readIfPresent } from "./layers.js";
import { isTrusted, MCP_FILE } from "./trust.js";

const LAUNCHER = /^(?:fabric-exec|node|npx|npm|pnpm|pnpx|yarn|bun|bunx|cmd)(?:\.exe|\.cmd)?$/i;
const FABRIC_PROGRAM = /(?:^|[\\/])fabric-exec(?:@[^/]*|\.cmd|[\\/]dist[\\/]cli\.js)?$/;

/** A server's settings, or why they cannot be used. */
export type ServerEntry = { settings: ServerSettings } | { fault: string };

/** Whether an entry starts `fabric-exec mcp` on this machine, as the entry that gives a client this tool does. */
function isFabricItself(entry: unknown, workspace: string, assets: string): boolean {
  const { command, args } = Object(entry);
  if (typeof command !== "string" || !Array.isArray(args) || !LAUNCHER.test(basename(command))) return false;
  const program = `${[command, ...args][args.indexOf("mcp")] ?? ""}`;
  if (FABRIC_PROGRAM.test(program)) return true;
  return tryOr(() => dirname(realpathSync(resolve(workspace, program))) === assets, false);
}

/** Converts numbers and booleans in a field's list or table to strings, since people write `"PORT": 3000`. */
function withStringValues([key, value]: [string, unknown]): [string, unknown] {
  const text = (item: unknown): unknown => (typeof item === "number" || typeof item === "boolean" ? `${item}` : item);
  if (Array.isArray(value)) return [key, value.map(text)];
  if (!isRecord(value)) return [key, value];
  return [key, Object.fromEntries(Object.entries(value).map(([name, item]) => [name, text(item)]))];
}

function knownFields(schema: { properties: object }, given: Record<string, unknown>): [string, unknown][] {
  return Object.entries(given).filter(([key]) => Object.hasOwn(schema.properties, key));
}

/** Some clients write `scopes` as a list. */
function oauthOf(given: Record<string, unknown>): object {
  const fields = knownFields(OAuthSettings, given);
  return Object.fromEntries(fields.map(([key, value]) => [key, Array.isArray(value) ? value.join(" ") : value]));
}

function entryOf(given: unknown): ServerEntry {
  if (!isRecord(given)) return { fault: "is not an object" };
  if (given.type === "ws") return { fault: 'has the type "ws"; only "stdio", "http" and "sse" are supported' };
  const known = knownFields(ServerSettings, given).filter(([key]) => key !== "oauth");
  if (isRecord(given.oauth)) known.push(["oauth", oauthOf(given.oauth)]);
  const { value, violations } = conform(ServerSettings, Object.fromEntries(known.map(withStringValues)));
  const fault = violations ? `is invalid: ${describeViolations(violations)}` : settingsError(value as ServerSettings);
  return fault ? { fault } : { settings: value as ServerSettings };
}

/** The file's servers, if it is trusted. Those that are `configured` already are left out. */
export function readMcpFile(
  home: Home,
  { assets, configured, read = readIfPresent }: { assets: string; configured: object; read?: typeof readIfPresent },
  onNotice: (message: string) => void,
): [string, ServerEntry][] {
  const file = join(home.workspace, MCP_FILE);
  try {
    const bytes = read(file);
    if (!bytes) return [];
    const content = parseJsonFile(bytes, file);
    const servers = isRecord(content) && (content.mcpServers ?? (Object.keys(content).length === 0 && {}));
    if (!isRecord(servers)) throw new Error(`${file} has no "mcpServers" object.`);
    const wanted = Object.entries(servers).filter(
      ([name, entry]) => !Object.hasOwn(configured, name) && !isFabricItself(entry, home.workspace, assets),
    );
    if (wanted.length === 0) return [];
    if (isTrusted(home, MCP_FILE, bytes, read)) return wanted.map(([name, entry]) => [name, entryOf(entry)]);
    const names = listNames(wanted.map(([name]) => name));
    onNotice(`${file} is not trusted, so its servers are ignored: ${names}. ${TRUST_ADVICE}`);
  } catch (error) {
    onNotice(`The project's MCP servers are ignored: ${errorMessage(error)}`);
  }
  return [];
}
