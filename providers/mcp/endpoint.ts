// Expands the variables in a server's settings, and collects the secrets among them for redaction.
import { resolve } from "node:path";
import { propertyName } from "../../guest-types/declarations/property-name.js";
import { FabricError } from "../../guest-types/errors.js";
import type { ServerSettings } from "./settings.js";

const VARIABLE = /\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
const URL_PASSWORD = /:\/\/[^:/@]*:([^@/]+)@/;
/** Matches `--name`, `--name=value` and `NAME=value`. */
const NAMED_ARGUMENT = /^(--?[\w-]+|\w+(?==))(?:=(.*))?$/s;
const SECRET_NAME = /key|token|secret|pass|auth|credential|cookie|(?:^|_)pat$/i;
/** Hiding a shorter text would garble messages and protect nothing. */
const MIN_SECRET_CHARS = 4;
const MIN_PART_CHARS = 8;

export interface StdioTarget {
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
}

export interface HttpTarget {
  url: URL;
  headers: Record<string, string>;
  /** The server is configured to use only the older HTTP+SSE transport. */
  isSse: boolean;
  /** The config gives credentials, so no OAuth token is sent. */
  hasCredentials: boolean;
  credentialsFolder: string;
  loginCommand: string;
}

export interface Folders {
  workspace: string;
  /** Where OAuth tokens are kept. */
  credentialsFolder: string;
}

export interface Endpoint {
  target: StdioTarget | HttpTarget;
  /** Removes the secrets from a text that a server or a library wrote. */
  redact(text: string): string;
  /** Fills in the variables of another setting. */
  expand(text: string): string;
}

export function resolveEndpoint(server: string, settings: ServerSettings, folders: Folders): Endpoint {
  const { workspace, credentialsFolder } = folders;
  const secrets: string[] = [];
  // Claude Code sets this variable for the servers in `.mcp.json`, and some rely on that.
  const project = { CLAUDE_PROJECT_DIR: process.env.CLAUDE_PROJECT_DIR || workspace };
  const variables: NodeJS.ProcessEnv = { ...process.env, ...project };
  const expand = (text: string): string =>
    text.replace(VARIABLE, (_, name: string, fallback: string | undefined) => {
      const given = Object.hasOwn(variables, name) ? variables[name] : undefined;
      const value = given || (fallback ?? given);
      if (value === undefined) throw new FabricError("invalid_config", `The variable ${name} is not set.`);
      if (SECRET_NAME.test(name)) secrets.push(value);
      return value;
    });
  const expandAll = (table: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(table).map(([name, value]) => [name, expand(value)]));

  const { type, command = "", args = [], env, cwd = ".", url, headers } = settings;
  const target = url
    ? { ...httpParts(server, expand(url), expandAll(headers)), isSse: type === "sse", credentialsFolder }
    : {
        command: expand(command),
        args: args.map(expand),
        env: { ...project, ...expandAll(env) },
        cwd: resolve(workspace, expand(cwd)),
      };
  return { target, expand, redact: redactor([...secrets, ...secretsOf(target)]) };
}

function httpParts(server: string, address: string, headers: Record<string, string>) {
  const url = parseHttpUrl(address);
  const hasHeader = Object.keys(headers).some((name) => name.toLowerCase() === "authorization");
  const loginCommand = `fabric-exec mcp login ${/^\w[\w-]*$/.test(server) ? server : propertyName(server)}`;
  return { url, headers, hasCredentials: hasHeader || url.username + url.password !== "", loginCommand };
}

function parseHttpUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw new FabricError("invalid_config", "Its `url` is not an http or https address.");
}

function secretsOf(target: StdioTarget | HttpTarget): string[] {
  const named = (pairs: Iterable<[string, string]>): string[] =>
    [...pairs].filter(([name]) => SECRET_NAME.test(name)).map(([, value]) => value);
  if ("url" in target) {
    const { url, headers } = target;
    const long = Object.values(headers).filter((value) => value.length >= MIN_PART_CHARS);
    const keysInPath = url.pathname.match(/[^/]{20,}/g) ?? [];
    return [...named(Object.entries(headers)), ...long, ...named(url.searchParams), ...keysInPath, url.password];
  }
  const { env, args } = target;
  const passwords = [...Object.values(env), ...args].map((text) => URL_PASSWORD.exec(text)?.[1] ?? "");
  const flags = args.flatMap((arg, index): [string, string][] => {
    const [, name, value = args[index + 1] ?? ""] = NAMED_ARGUMENT.exec(arg) ?? [];
    return name && !value.startsWith("-") ? [[name, value]] : [];
  });
  return [...named([...Object.entries(env), ...flags]), ...passwords];
}

/** A server that quotes `Bearer abc` back may quote only the token, or escape it, so those forms are redacted too. */
function redactor(secrets: string[]): (text: string) => string {
  const parts = secrets.flatMap((secret) => secret.split(/[\s;]+/)).filter((part) => part.length >= MIN_PART_CHARS);
  const variants = [...secrets, ...parts]
    .filter((secret) => secret.length >= MIN_SECRET_CHARS)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret.toWellFormed())]);
  const longestFirst = [...new Set(variants)].sort((a, b) => b.length - a.length);
  return (text) => longestFirst.reduce((rest, secret) => rest.replaceAll(secret, "***"), text);
}
