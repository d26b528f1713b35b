// What to write instead. The reader has one retry and no way to change the environment.
import { listNames, suggestName } from "../../platform/values/nearest-name.js";
import { NO_FETCH } from "../protocol.js";

const FILES =
  "Use pi.read, pi.write, pi.edit, pi.ls, pi.find, pi.grep, pi.exists, pi.stat, pi.move, pi.copy and pi.remove for files";
const COMMANDS = "pi.bash for commands";

export const NO_MODULES = `Programs cannot import modules. ${FILES}, ${COMMANDS}, and string methods for paths. YAML, TOML, Buffer and crypto are globals.`;
export const AWAIT_IT = "Put `await` before it";
export const SHELL_IN_TEMPLATE =
  "If this is shell or file text, `${` starts JavaScript inside a template: pass the text in `payloads` and use π.key, or write `\\${`.";
export const NOT_PYTHON = "The code must be TypeScript, not Python.";

/** A loop variable with one of these names means a line, not a character. */
export const LINE_NAMES = /^(?:[fpl]|row|dir|hit|item|entry|match|result|\w*(?:line|file|path|name))$/i;
export const CHARACTER_NAMES = /^(?:c|ch|chr|char|character|letter)$/;

const LOG = "Use Math.log for a logarithm, or console.log to log a value.";

const SUBSTITUTES: [RegExp, string][] = [
  [/^(?:require|module|exports)$/, NO_MODULES],
  [
    /^(?:fs|fsp|glob|Deno|Bun|open|(?:read|write|append)File(?:Sync)?|(?:readdir|exists|stat|mkdir)Sync)$/,
    `${FILES}, and ${COMMANDS}.`,
  ],
  [/^(?:child_process|exec|execSync|spawn|spawnSync|\$)$/, `Use ${COMMANDS}.`],
  [
    /^(?:process|__dirname|__filename|os)$/,
    "Relative paths start at the workspace; use pi.bash for the environment, and `return` to end.",
  ],
  [/^path$/, "Join and split paths with string methods."],
  [/^fetch$/, NO_FETCH],
  [/^(?:XMLHttpRequest|axios|got|https|Request|Response)$/, "Use fetch(url, { method, headers, body })."],
  [/^(?:FormData|Blob|File)$/, "fetch takes a body of text, bytes or URLSearchParams."],
  [/^(?:WebSocket|EventSource|ReadableStream)$/, "A program has no streams: fetch gives a whole response."],
  [/^mcp$/, "No MCP server is available. The user can add one, or allow a project's with `fabric-exec trust`."],
  [/^log$/, LOG],
  [/^Temporal$/, "Use Date."],
  [/^(?:js_?)?yaml$/i, "Use YAML.parse and YAML.stringify."],
  [/^toml$/i, "Use TOML.parse and TOML.stringify."],
  [/^(?:createHash|sha1|sha256)$/, 'Use Buffer.from(await crypto.subtle.digest("SHA-256", bytes)).toString("hex").'],
  [/^(?:payloads|strings|payload|args|input)$/, "Payloads are read as π.key."],
  [/^(?:sleep|delay)$/, "Use `await new Promise((resolve) => setTimeout(resolve, ms))`."],
  [/^(?:True|False|None|len|range)$/, NOT_PYTHON],
  [/^(?:window|self|global)$/, "Use globalThis."],
];

export function substituteFor(name: string): string | undefined {
  return SUBSTITUTES.find(([pattern]) => pattern.test(name))?.[1];
}

export function undeclaredShortName(name: string, path: string): string {
  return `\`${name}\` is not defined. ${substituteFor(name) ?? `Declare it, or write ${path} if you mean that helper.`}`;
}

/** Members that other languages and libraries have, with the names that may serve here. */
const SYNONYMS: Record<string, string[]> = {
  append: ["push"],
  contains: ["includes", "has"],
  count: ["length", "size"],
  has: ["includes"],
  includes: ["has"],
  len: ["length"],
  length: ["size"],
  lower: ["toLowerCase"],
  parameters: ["inputSchema"],
  push: ["add"],
  schema: ["inputSchema"],
  size: ["length"],
  strip: ["trim"],
  upper: ["toUpperCase"],
};

export function suggestMember(name: string, members: readonly string[], listThem: boolean): string {
  const synonym = Object.hasOwn(SYNONYMS, name) ? SYNONYMS[name]?.find((other) => members.includes(other)) : undefined;
  if (synonym) return `Did you mean "${synonym}"?`;
  if (members.includes("subtle") && name === "createHash") return substituteFor(name) as string;
  const advice = suggestName(name, members, "It has");
  return listThem || !advice.startsWith("It has") ? advice : "";
}

export function toKeepBackslashes(escapes: readonly string[]): string {
  const doubled = listNames(escapes.map((text) => `\\${text}`));
  return `To keep the backslash, write ${doubled}, or use String.raw\`…\` or a payload.`;
}

export function missingPayload(key: string, keys: readonly string[]): string {
  const known = suggestName(key, keys, "This call's payloads are");
  return `π.${key} is not among this call's payloads. ${known ? `${known} Or add` : "Add"} "${key}" to \`payloads\`.`;
}
