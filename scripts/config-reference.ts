import { propertiesOf, type SchemaObject } from "../guest-types/json-schema.js";
import { LIMITS, MiB } from "../guest-types/limits.js";
import { isSection } from "../host/config/layers.js";
import { ConfigSchema } from "../host/config/schema.js";

const INTRODUCTION = `Settings come in layers, lowest first: the defaults, \`config.json\` in Fabric's home,
\`.fabric-exec/config.json\` in the workspace and [the project's folders above it](approvals.md#trust), then options and flags.
No layer [lifts another's \`deny\`](approvals.md#layers), and [a change](approvals.md#changes) applies from the next program on.
A config must be a regular file of at most 1 MiB. The home is \`$FABRIC_EXEC_HOME\` or \`~/.fabric-exec\`. An unknown key or a
bad value is an error that names it.

\`\`\`json
{ "executor": { "timeoutMs": 60000 }, "approvals": { "write": "ask", "refs": { "pi.bash": "allow" } } }
\`\`\`

Until it is [trusted](approvals.md), a project's file can only tighten the settings that are marked *, and add \`ask\` or \`deny\`
patterns to \`approvals.refs\`.`;

const LIMIT_MEANINGS: Record<keyof typeof LIMITS, string> = {
  codeChars: "Characters of code",
  syntaxDepth: "Nesting of code",
  payloads: "Payloads of one run",
  nameChars: "Characters of a ref, a run's id or a payload's name",
  pathChars: "Characters of a path",
  valueBytes:
    "Size of a call's arguments, of its result, of the payloads and of the returned value: about a byte for each character and 8 for each member",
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

function rowsOf(schema: SchemaObject, prefix: string): string[] {
  return propertiesOf(schema).flatMap(([name, setting]) => {
    if (isSection(setting)) return rowsOf(setting, `${prefix}${name}.`);
    const choices = setting.enum ? ` One of ${setting.enum.map((value) => `\`${value}\``).join(", ")}.` : "";
    return `| \`${prefix}${name}\`${setting["x-narrows"] ? " *" : ""} | ${amount(name, setting.default)} | ${setting.description ?? ""}${choices} |`;
  });
}

export function configReference(): string {
  const limits = Object.entries(LIMIT_MEANINGS).map(
    ([name, meaning]) => `| ${meaning} | ${amount(name, LIMITS[name as keyof typeof LIMITS])} |`,
  );
  const settings = ["| Key | Default | Meaning |", "|---|---|---|", ...rowsOf(ConfigSchema, "")];
  return [
    "# Config",
    INTRODUCTION,
    settings.join("\n"),
    "## Fixed limits",
    ["| Limit | Value |", "|---|--:|", ...limits].join("\n"),
    "To leave the sandbox, a value takes about five times its size in memory for a moment. So beyond 48 MiB, raise\n`executor.memoryLimitBytes` too.",
  ].join("\n\n");
}
