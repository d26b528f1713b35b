import { type Static, Type } from "@sinclair/typebox";
import { FabricError } from "../../../guest-types/errors.js";
import { Choice, Fields, Flag } from "../../../guest-types/fields.js";
import { KERNELS, type Kernel } from "../../../guest-types/kernels.js";
import { MAX_TIMER_MS } from "../../../guest-types/limits.js";
import { ScopeSchema } from "../../../guest-types/scope.js";
import { clip } from "../../../platform/values/clip.js";
import { foldName } from "../../../platform/values/nearest-name.js";
import { THINKING_LEVELS } from "./thinking.js";

export const CORE_TOOLS = ["read", "grep", "find", "ls", "write", "edit", "bash"];

/** What a child under a write policy may do with commands, from least to most. */
export const SHELL_MODES = ["deny", "sandbox", "unconfined"] as const;

export const TRANSPORTS = ["process", "tmux", "screen"] as const;

/** The schema takes any text, so that this refusal can name it. */
export function transportNamed(name = "process"): (typeof TRANSPORTS)[number] {
  const transport = TRANSPORTS.find((known) => known === name);
  if (transport) return transport;
  throw new FabricError("unsupported", `The transport ${JSON.stringify(clip(name, 100))} is not supported.`, {
    hint: `The transports are ${TRANSPORTS.join(", ")}.`,
  });
}

/** Gives the core tool for an alternative spelling, such as `find` for `Glob`. */
export function coreToolNamed(name: string): string | undefined {
  return CORE_TOOLS.find((core) => core === foldName(name.replace(/^pi\./, "")).replace("glob", "find"));
}

export const Text = (description: string) => Type.Optional(Type.String({ description }));
export const Level = Type.Optional(Choice(THINKING_LEVELS));
export const KernelName = Type.Optional(Choice(KERNELS));
export const Names = Type.Array(Type.String());

export const REQUEST_FIELDS = {
  task: Type.String({
    pattern: "\\S",
    description: "The child's message. It knows nothing else, unless `seed` is set.",
    "x-aliases": ["prompt", "query", "message", "instructions"],
  }),
  agent: Type.Optional(
    Type.String({
      description: "A name from agents.definitions. It fills in the fields that are not given.",
      "x-aliases": ["agentName", "subagent", "subagentType"],
    }),
  ),
  name: Type.Optional(Type.String({ maxLength: 100, description: "A label for people." })),
  runner: Text('"pi", "claude", "veda", or one that the host added.'),
  kernel: Type.Optional(
    Choice([...KERNELS, "inherit"], {
      description: "The language of its programs and its children's; the caller's by default.",
    }),
  ),
  transport: Text('"process", or "tmux" or "screen" for a pane that shows its log.'),
  persona: Type.Optional(Type.String({ pattern: "^\\w[\\w.-]*$", description: "A persona of Veda's." })),
  model: Text("A key from agents.models, or a part of one, such as sonnet."),
  modelMatch: Type.Optional(Choice(["exact"], { description: "`model` must be a listed provider/id." })),
  thinking: Level,
  thinkingBounds: Type.Optional(Fields({ min: Level, max: Level })),
  tools: Type.Optional(
    Type.Array(Type.String({ pattern: "^\\w[\\w.:-]*$" }), {
      description: `All that it may use, such as ${CORE_TOOLS.join(", ")}, or an action's ref. [] is none.`,
    }),
  ),
  systemPrompt: Text("Added to its system prompt."),
  skills: Type.Optional(
    Type.Union(
      [Type.Boolean(), Names, Fields({ preload: Type.Optional(Names), inherit: Type.Optional(Type.Boolean()) })],
      {
        description:
          "false is none. Named skills are loaded in full; the others stay listed unless `inherit` is false.",
      },
    ),
  ),
  extensions: Flag("false starts it without Pi's extensions and without fabric_exec."),
  recursive: Flag("It gets fabric_exec, and may start children."),
  cwd: Text("Its folder; the caller's by default."),
  timeoutMs: Type.Optional(
    Type.Integer({ minimum: 1, maximum: MAX_TIMER_MS, description: "Counts only if above agents.timeoutMs." }),
  ),
  maxTurns: Type.Optional(
    Type.Integer({
      minimum: 1,
      description: "It fails if its model has not answered after this many turns.",
      "x-aliases": ["maxIterations"],
    }),
  ),
  schema: Type.Optional(
    Type.Unsafe<Record<string, unknown>>({ type: "object", description: "A JSON Schema for the result's `value`." }),
  ),
  seed: Type.Optional(
    Choice(["task", "branch", "snippet"], {
      description: "`branch` forks the caller's conversation; `snippet` puts its last texts before the task.",
    }),
  ),
  seedMessages: Type.Optional(Type.Integer({ minimum: 1, maximum: 50, description: "For a snippet; 12 by default." })),
  worktree: Flag("It works in a new Git worktree of HEAD, kept until agents.cleanup."),
  worktreeSetup: Text("A command to run in the worktree first."),
  readOnly: Flag("It can change nothing."),
  writableRoots: Type.Optional(
    Type.Array(Type.String(), { maxItems: 32, description: "It can write only here. Relative to its folder." }),
  ),
  shell: Type.Optional(
    Choice(SHELL_MODES, {
      description: "With readOnly or writableRoots, commands are denied, confined to those limits, or unconfined.",
    }),
  ),
  scope: Type.Optional(ScopeSchema),
};

export function chosenKernel({ kernel }: Pick<AgentRequest, "kernel">): Kernel | undefined {
  return kernel === "inherit" ? undefined : kernel;
}

export const AgentRequest = Fields(REQUEST_FIELDS);
export type AgentRequest = Static<typeof AgentRequest>;
