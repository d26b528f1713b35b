import { propertiesOf, type SchemaObject } from "../guest-types/json-schema.js";
import { LIMITS, MiB } from "../guest-types/limits.js";
import { isSection } from "../host/config/layers.js";
import { ConfigSchema } from "../host/config/schema.js";
import { wrapLines } from "./wrap-lines.js";

const INTRODUCTION = `Settings come in layers, lowest first: the defaults, \`config.json\` in Fabric's home, \
\`.fabric-exec/config.json\` in the project's folders down to the workspace, then options and flags. The home is \
\`$FABRIC_EXEC_HOME\` or \`~/.fabric-exec\`. No layer lifts another's \`deny\`, and a change applies from the next program on. \
A config must be a regular file of at most 1 MiB. An unknown key or a bad value is an error that names it.

\`\`\`json
{ "executor": { "timeoutMs": 60000 }, "approvals": { "write": "ask", "refs": { "pi.bash": "allow" } } }
\`\`\`

Until it is [trusted](../running/approvals.md), a project's file can only tighten the settings that are marked \\*, \
and add \`ask\` or \`deny\` patterns to \`approvals.refs\`. Each setting is listed with its default.`;

const LIMIT_MEANINGS: Record<keyof typeof LIMITS, string> = {
  codeChars: "Characters of code",
  syntaxDepth: "Nesting of code",
  payloads: "Payloads of one run",
  nameChars: "Characters of a ref, a run's id or a payload's name",
  pathChars: "Characters of a path",
  valueBytes: "Size of a call's arguments, its result, the payloads or the returned value",
  valueDepth: "Nesting of a value",
  callsPerRun: "Calls in one run",
  callsInFlight: "Calls in flight for one run; further ones wait their turn",
  pendingTimers: "Timers pending at once",
  imagesPerRun: "Images in one outcome; the text says if there were more",
  imageBytes: "Size of one attached image, in base64; `pi.read` shrinks a larger one",
  editsPerCall: "Edits in one `pi.edit`",
  replacementsPerEdit: "Blocks that one `pi.edit` replaces",
  treeEntries: "Files, folders and symlinks in one `pi.move`, `pi.copy` or `pi.remove`",
  treeBytes: "Size of the files in one of those",
  diffBytes: "Size of a diff; a larger change is made, and a notice takes the diff's place",
  diffLines: "Lines of a diff, likewise",
  patternChars: "Characters of a `pi.grep` pattern or a `tools.search` query",
  globChars: "Characters of a glob",
  globAlternatives: "Globs that the braces in one stand for",
  savedOutputBytes: "Saved output of one command; the rest is dropped",
  responseBytes: "Size of an HTTP response's body, after decompression",
  logLines: "Lines of logs; later ones are dropped",
  logChars: "Characters of logs",
};

function amount(name: string, value: unknown): string {
  if (typeof value !== "number") return value === undefined ? "none" : `\`${JSON.stringify(value)}\``;
  return name.endsWith("Bytes") ? `${value / MiB} MiB` : value.toLocaleString("en");
}

function itemsOf(key: string, setting: SchemaObject): string[] {
  if (isSection(setting)) return propertiesOf(setting).flatMap(([name, inner]) => itemsOf(`${key}.${name}`, inner));
  const choices = setting.enum ? ` One of ${setting.enum.map((value) => `\`${value}\``).join(", ")}.` : "";
  const mark = setting["x-narrows"] ? "\\*" : "";
  return [`- \`${key}\`${mark} (${amount(key, setting.default)}) – ${setting.description ?? ""}${choices}`];
}

export function configReference(): string {
  const limits = Object.entries(LIMIT_MEANINGS).map(
    ([name, meaning]) => `| ${meaning} | ${amount(name, LIMITS[name as keyof typeof LIMITS])} |`,
  );
  const sections = propertiesOf(ConfigSchema).map(
    ([name, part]) => `## \`${name}\`\n\n${itemsOf(name, part).join("\n")}`,
  );
  return [
    "# Config",
    wrapLines(INTRODUCTION),
    ...sections.map(wrapLines),
    "## Fixed limits",
    ["| Limit | Value |", "|---|--:|", ...limits].join("\n"),
    "A value's size is about a byte for each character and 8 for each member. To leave the sandbox, a value takes about five times\nits size in memory for a moment.",
  ].join("\n\n");
}
