// Reads and validates a YAML agent, before inheritance.
import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields } from "../../../guest-types/fields.js";
import { isRecord } from "../../../guest-types/json-schema.js";
import { foldName } from "../../../platform/values/nearest-name.js";
import { coreToolNamed, REQUEST_FIELDS } from "../model/request.js";
import { Tuning } from "../model/tuning.js";
import { DELEGATION_TOOL } from "../policy/policy.js";
import type { KeyPath, YamlSource } from "./yaml-source.js";

/** Keys for credentials, headers, commands and networking, as `foldName` spells them. */
const HOST_OWNED =
  /^(?:.*apikey|.*credentials?|.*secret|password|(?:auth|access|bearer)?token|auth(?:orization)?|byok|.*headers?|env|baseurl|url|endpoint|.*proxy|fetch|transport|websocket.*|httpidle.*|command)$/;

const BLOCK_KEY = /^(?:description|ai|options|providers|session|retry|compaction|images|servers|system_instructions)$/;

const Names = Type.Array(Type.String({ pattern: "\\S" }));
const Model = Type.Optional(Type.String());
const { options, providers, session } = Tuning.properties;
const AI_FIELDS = { thinking_level: REQUEST_FIELDS.thinking, options, providers };
const Servers = Type.Record(Type.String(), Fields({ include: Names, exclude: Type.Optional(Names) }));
const Mcp = Fields({ mode: Type.Optional(Choice(["tools"])), servers: Type.Optional(Servers) });

const RecipeFile = Fields({
  name: Type.String(),
  description: Type.Optional(Type.String()),
  from: Type.Optional(Type.String()),
  ai: Type.Optional(Fields({ model: Model, ...AI_FIELDS })),
  model: Type.Optional(Fields({ name: Model, ...AI_FIELDS })),
  session,
  tools: REQUEST_FIELDS.tools,
  skills: Type.Optional(Names),
  subagents: Type.Optional(Names),
  mcp: Type.Optional(Mcp),
  system_instructions: Type.Optional(
    Fields({ mode: Type.Optional(Choice(["append", "replace"])), content: Type.String() }),
  ),
});

export type RecipeAgent = Omit<Static<typeof RecipeFile>, "model"> & { yaml: YamlSource };

/** Finds a host-owned key at any depth, also in unchecked provider options. An MCP server may have any name. */
function hostOwnedKey(value: unknown, keys: KeyPath): KeyPath | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  for (const [key, inner] of Object.entries(value)) {
    const isServer = keys.join() === "mcp,servers";
    const found = !isServer && HOST_OWNED.test(foldName(key)) ? [...keys, key] : hostOwnedKey(inner, [...keys, key]);
    if (found) return found;
  }
  return undefined;
}

export function readRecipeAgent(yaml: YamlSource): RecipeAgent {
  const data = yaml.read();
  const owned = hostOwnedKey(data, []);
  if (owned) throw yaml.errorAt(owned, "is refused: credentials, headers, commands and networking belong to the host");
  // A list or block whose lines are all commented out parses as null. It counts as an empty list or no block.
  for (const key of ["tools", "skills", "subagents", "mcp"]) if (data[key] === null) data[key] = [];
  for (const block of [data, data.ai, data.model, data.session, data.mcp].filter(isRecord))
    for (const key in block) if (block[key] === null && BLOCK_KEY.test(key)) delete block[key];
  if (Array.isArray(data.mcp)) {
    const names = yaml.validate(Names, data.mcp, ["mcp"]);
    data.mcp = { servers: Object.fromEntries(names.map((name) => [name, { include: ["*"] }])) };
  }
  if (typeof data.model === "string") throw yaml.errorAt(["model"], "goes under `ai`, as ai.model");
  const { model: legacy, ...agent } = yaml.validate(RecipeFile, data);

  if (!/^[a-z0-9]+(?:-[a-z0-9]+)*$/.test(agent.name))
    throw yaml.errorAt(["name"], "must be lowercase kebab-case, such as refund-reviewer");
  if (legacy && agent.ai) throw yaml.errorAt(["model"], "is the older form of `ai`; keep only one of them");
  if (legacy) {
    const { name, ...rest } = legacy;
    agent.ai = { ...rest, ...(name !== undefined && { model: name }) };
  }
  if (agent.ai?.model !== undefined && !/^[^\s/]+\/\S+$/.test(agent.ai.model))
    throw yaml.errorAt(legacy ? ["model", "name"] : ["ai", "model"], "must be <provider>/<model_id>");
  const sampling = agent.ai?.options?.sampling_params;
  const taken = isRecord(sampling) && ["model", "messages", "input", "tools", "stream"].find((key) => key in sampling);
  if (taken) throw yaml.errorAt([legacy ? "model" : "ai", "options", "sampling_params", taken], "is Pi's to set");
  const at = agent.tools?.indexOf(DELEGATION_TOOL) ?? -1;
  if (at >= 0) throw yaml.errorAt(["tools", at], `must not be "${DELEGATION_TOOL}": \`subagents\` adds that tool`);
  if (agent.tools) agent.tools = agent.tools.map((name) => coreToolNamed(name) ?? name);
  return { ...agent, yaml };
}
