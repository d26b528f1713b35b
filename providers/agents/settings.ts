import { readdirSync } from "node:fs";
import { type Static, Type } from "@sinclair/typebox";
import { errorCode } from "../../guest-types/errors.js";
import { Choice, Fields } from "../../guest-types/fields.js";
import { THINKING_LEVELS } from "./model/thinking.js";

const narrows = { "x-narrows": true };

const VedaSettings = Fields({
  binary: Type.String({
    minLength: 1,
    default: "veda",
    description: "Veda's program: a name on PATH, or an absolute path.",
  }),
  backend: Type.String({
    minLength: 1,
    default: "agy",
    description: "The agent that Veda runs, such as `pi` or `codex`.",
  }),
  persona: Type.String({
    minLength: 1,
    default: "navigator-chat",
    description: "The persona of a request that names none.",
  }),
  model: Type.String({ default: "", description: "The model of a request that names none. Empty leaves it to Veda." }),
});
export type VedaSettings = Static<typeof VedaSettings>;

export const AGENT_SETTINGS = {
  maxConcurrent: Type.Integer({
    minimum: 1,
    default: 4,
    description: "The most children that work at once.",
    ...narrows,
  }),
  maxDepth: Type.Integer({
    minimum: 0,
    default: 2,
    description: "The most levels of children. 0 allows none.",
    ...narrows,
  }),
  idleMs: Type.Integer({
    minimum: 0,
    maximum: 3_600_000,
    default: 10_000,
    description: "How long an actor's process, and a resident host, stay once they have no work.",
    ...narrows,
  }),
  runner: Type.String({ default: "pi", description: "The runner of a request that names none." }),
  recipes: Type.Array(Type.String(), {
    default: [],
    description: "Folders with YAML agents in `agents/` and a shared `SYSTEM.md`. Later ones win.",
  }),
  worktree: Fields({
    setup: Type.String({
      default: "",
      description: "A command to run, unasked, in each new worktree whose request names none.",
    }),
    unconfined: Type.Boolean({
      default: false,
      description: "In sandbox mode, run `setup` outside the sandbox, as a download needs.",
    }),
  }),
  veda: VedaSettings,
};

export const ThinkingSection = Fields({
  bounds: Fields({
    min: Choice(THINKING_LEVELS, { default: "off", description: "The least reasoning effort of a child." }),
    max: Choice(THINKING_LEVELS.toReversed(), {
      default: "max",
      description: "The most reasoning effort of a child.",
      ...narrows,
    }),
  }),
});

export const ModelsSection = Fields({
  aliases: Type.Record(Type.String(), Type.String({ minLength: 1 }), {
    default: {},
    description:
      'What the name of a Pi model means, such as `"sonnet": "openai/gpt-5:high"`. `"inherit"` is the caller\'s model.',
  }),
});

export const PrewalkSection = Fields({
  model: Type.String({ default: "", description: "The model that finishes the work. If it is empty, Pi asks." }),
  thinking: Choice(["inherit", ...THINKING_LEVELS], { default: "inherit", description: "Its reasoning effort." }),
  mode: Choice(["in-place", "trajectory"], {
    default: "in-place",
    description: "Whether the session switches to that model, or hands off to a child.",
  }),
  requirePlan: Type.Boolean({ default: true, description: "Ask for `prewalk.plan` before the switch." }),
  detectShellWrites: Type.Boolean({ default: true, description: "A command's change to a file counts too." }),
  compactOnReturn: Type.Boolean({ default: true, description: "In place, compact before switching back." }),
  alwaysRearm: Type.Boolean({ default: false, description: "Arm the session again after each prewalk." }),
});

export const PROJECT_AGENTS = ".pi/agents";
export const CLAUDE_PROJECT_AGENTS = ".claude/agents";
export const SHARED_PROMPT = "SYSTEM.md";

/** The names of the files in an `agents` folder that may hold a definition. Claude Code has only Markdown ones. */
export function definitionFiles(folder: string, isClaude = false): string[] {
  const extension = isClaude ? /\.md$/i : /\.(?:md|ya?ml)$/i;
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter((entry) => !entry.isDirectory() && extension.test(entry.name) && !/^(?:\.|readme\.md$)/i.test(entry.name))
      .map(({ name }) => name)
      .sort();
  } catch (error) {
    if (/^(?:ENOENT|ENOTDIR)$/.test(errorCode(error))) return [];
    throw error;
  }
}
