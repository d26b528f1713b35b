// The one definition of the config: its types, defaults, validation and reference page.
import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields } from "../../guest-types/fields.js";
import { KERNELS } from "../../guest-types/kernels.js";
import { MAX_TIMER_MS, MiB } from "../../guest-types/limits.js";
import { AGENT_SETTINGS, ModelsSection, PrewalkSection, ThinkingSection } from "../../providers/agents/settings.js";
import { ComponentsSetting } from "../../providers/components/settings.js";
import { ServerSettings } from "../../providers/mcp/settings.js";
import { MeshSection } from "../../providers/mesh/settings.js";
import { SchemaSection } from "../../providers/schema/settings.js";

/** The approval modes, from the loosest to the strictest. */
export const MODES = ["allow", "sandbox", "ask", "deny"] as const;
export type Mode = (typeof MODES)[number];

/** Marks a setting that an untrusted project may tighten: to a lower number, or to a later value of its list. */
/** The sandbox is last, since an untrusted project may only choose a later one. */
export const RUNTIMES = ["bun", "native", "quickjs"] as const;

const narrows = { "x-narrows": true };

function Duration(milliseconds: number, description: string) {
  return Type.Integer({ minimum: 1, maximum: MAX_TIMER_MS, default: milliseconds, description, ...narrows });
}

function Approval(mode: Exclude<Mode, "sandbox">, description: string) {
  const modes = MODES.filter((one) => one !== "sandbox");
  return Choice(modes, { default: mode, description, ...narrows });
}

function File(description: string) {
  return Type.Optional(Type.String({ minLength: 1, description }));
}

const TlsFiles = Fields({
  caFile: File("The certificate of the server's authority."),
  certFile: File("The client's certificate."),
  keyFile: File("The client's private key."),
  serverName: Type.Optional(Type.String({ minLength: 1 })),
});

export const ConfigSchema = Fields({
  executor: Fields({
    timeoutMs: Duration(120_000, "The deadline of a program that names none."),
    maxTimeoutMs: Duration(
      900_000,
      "The longest deadline that a foreground program may have, with its commands' own timeouts.",
    ),
    checkTimeoutMs: Duration(4000, "The deadline of the type check."),
    memoryLimitBytes: Type.Integer({
      minimum: 16 * MiB,
      maximum: 2048 * MiB,
      default: 1024 * MiB,
      description: "The memory of one program.",
      ...narrows,
    }),
    maxOutputChars: Type.Integer({
      minimum: 100,
      default: 50_000,
      description: "The most text that the model gets from one run.",
      ...narrows,
    }),
    kernel: Choice(KERNELS, { default: "typescript", description: "The language of programs." }),
    runtime: Choice(RUNTIMES, {
      default: "quickjs",
      description: "`native` runs programs in Node or CPython, and `bun` runs TypeScript in Bun. Neither is a sandbox.",
      ...narrows,
    }),
  }),
  approvals: Fields({
    read: Approval("allow", "Calls that only read."),
    write: Approval("allow", "Calls that change files or data."),
    execute: Choice(MODES, {
      default: "ask",
      description: "Shell commands. With `sandbox`, they run unasked and confined.",
      ...narrows,
    }),
    network: Approval("ask", "Calls that reach other systems."),
    agent: Approval("ask", "Child agents."),
    outside: Approval(
      "ask",
      "Paths beyond the workspace, reads of secret files, and writes to files that grant authority. It applies on top of the risk's mode.",
    ),
    refs: Type.Record(Type.String(), Choice(MODES), {
      default: {},
      description:
        'Modes by ref pattern, such as `"shop.get_*": "allow"` or `"pi.bash(git status*)": "allow"`. They override the mode of the risk.',
    }),
  }),
  sandbox: Fields({
    read: Type.Array(Type.String({ minLength: 1 }), {
      default: [],
      description: "More files and folders that confined commands may read. A path may start with `~`.",
    }),
    write: Type.Array(Type.String({ minLength: 1 }), {
      default: [],
      description: "More files and folders that confined commands may read and write.",
    }),
  }),
  agents: Fields({
    timeoutMs: Duration(
      3_600_000,
      "The least time that a child gets, and the deadline of a background program that names none.",
    ),
    ...AGENT_SETTINGS,
  }),
  models: ModelsSection,
  thinking: ThinkingSection,
  prewalk: PrewalkSection,
  mesh: MeshSection,
  schema: SchemaSection,
  mcp: Fields({
    servers: Type.Record(Type.String(), ServerSettings, {
      default: {},
      description: "MCP servers by name: `{command, args, env}` or `{url, headers}`.",
    }),
    startTimeoutMs: Duration(30_000, "The time that an MCP server has to start, and then to list its tools."),
  }),
  components: ComponentsSetting,
  pi: Fields({
    declareTools: Type.Boolean({
      default: false,
      description:
        "Inside Pi, keeps Pi's tools declared beside `fabric_exec`. Direct calls of them do not cross the gate.",
    }),
  }),
  temporal: Fields({
    address: Type.Optional(
      Type.String({
        minLength: 1,
        description:
          "The Temporal server, as `host:port`, whose workers take the background runs. No project's config can set anything in `temporal`.",
      }),
    ),
    namespace: Type.String({ minLength: 1, default: "default", description: "Its namespace." }),
    taskQueue: Type.String({ minLength: 1, default: "fabric-exec", description: "The queue that workers poll." }),
    tls: Type.Optional(
      Type.Union([Type.Boolean(), TlsFiles], { description: "`true`, or `{caFile, certFile, keyFile, serverName}`." }),
    ),
    apiKeyFile: File("The file that holds the server's API key."),
    keyFile: File(
      "The file that holds the secret which encrypts code and results in Temporal's history. Paths in your file start from the home. Programs and confined commands cannot read the files that `temporal` names.",
    ),
  }),
  journal: Fields({
    maxAgeDays: Type.Number({
      exclusiveMinimum: 0,
      default: 30,
      description: "Older runs and saved outputs are removed, and stored values unused for this long.",
    }),
    maxBytes: Type.Integer({
      minimum: MiB,
      default: 512 * MiB,
      description:
        "Beyond this size, the oldest runs are removed; likewise saved outputs. It also caps a workspace's store.",
    }),
  }),
});

export type Config = Static<typeof ConfigSchema>;

/** What one file or option may hold: any of the keys. */
export type ConfigLayer = {
  [Section in Exclude<keyof Config, "components">]?: {
    [Key in keyof Config[Section]]?: Key extends "bounds" ? Partial<Config[Section][Key]> : Config[Section][Key];
  };
} & Partial<Pick<Config, "components">>;
