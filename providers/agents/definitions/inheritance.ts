// Merges a YAML agent with those that it inherits from into a definition.
import { isRecord } from "../../../guest-types/json-schema.js";
import { type Definition, subagentUses } from "./definition.js";
import type { RecipeAgent } from "./recipe-agent.js";

function deepMerge<Tree>(below: Tree, above: Tree): Tree {
  if (!isRecord(below) || !isRecord(above)) return above === undefined ? below : above;
  const keys = new Set([...Object.keys(below), ...Object.keys(above)]);
  return Object.fromEntries([...keys].map((key) => [key, deepMerge(below[key], above[key])])) as Tree;
}

/** `chain` starts with the agent itself, and ends with one that has no `from`. */
export function inherit(blank: Definition, chain: RecipeAgent[], sharedPrompt: string | undefined): Definition {
  const { yaml } = chain[0] as RecipeAgent;
  const nearest = <Key extends keyof RecipeAgent>(key: Key) => chain.find((agent) => agent[key] !== undefined);
  let { ai, session }: Partial<RecipeAgent> = {};
  let basePrompt = sharedPrompt;
  let appended: string[] = [];
  for (const agent of chain.toReversed()) {
    // An agent that names a model inherits none of its parent's model settings.
    ai = agent.ai?.model === undefined ? deepMerge(ai, agent.ai) : agent.ai;
    session = deepMerge(session, agent.session);
    const { mode, content = "" } = agent.system_instructions ?? {};
    if (mode === "replace") {
      basePrompt = content.trim();
      appended = [];
    } else if (content.trim()) appended.push(content.trim());
  }
  const { model, thinking_level: thinking, options, providers } = ai ?? {};
  if (model === undefined) throw yaml.errorAt(["ai", "model"], "is required");

  const unused = Object.keys(providers ?? {}).filter((name) => !model.startsWith(`${name.replaceAll("_", "-")}/`));
  const skills = nearest("skills")?.skills ?? [];
  const delegating = nearest("subagents");
  return {
    ...blank,
    description: nearest("description")?.description?.trim() ?? "",
    warnings: unused.map((name) => `${yaml.locationOf(["ai", "providers", name])} has no effect on ${model}.`),
    request: {
      runner: "pi",
      model,
      thinking,
      tools: nearest("tools")?.tools ?? [],
      skills: skills.length > 0 && { preload: skills, inherit: false },
      systemPrompt: appended.join("\n\n"),
    },
    basePrompt,
    tuning: (options ?? providers ?? session) && { options, providers, session },
    mcp: nearest("mcp")?.mcp?.servers,
    subagents: delegating?.subagents,
    uses: delegating ? subagentUses(delegating.yaml, delegating.subagents) : [],
  };
}
