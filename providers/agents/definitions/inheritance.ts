// From a YAML agent and those that it derives from to a definition.
import { isRecord } from "../../../guest-types/json-schema.js";
import type { Definition } from "./definition.js";
import type { RecipeAgent } from "./recipe-agent.js";

function merged<Tree>(below: Tree, above: Tree): Tree {
  if (!isRecord(below) || !isRecord(above)) return above === undefined ? below : above;
  const keys = new Set([...Object.keys(below), ...Object.keys(above)]);
  return Object.fromEntries([...keys].map((key) => [key, merged(below[key], above[key])])) as Tree;
}

/** `line` starts with the agent itself, and ends with one that has no `from`. */
export function inherit(blank: Definition, line: RecipeAgent[], sharedPrompt: string | undefined): Definition {
  const { sheet } = line[0] as RecipeAgent;
  const nearest = <Key extends keyof RecipeAgent>(key: Key) => line.find((agent) => agent[key] !== undefined);
  let { ai, session }: Partial<RecipeAgent> = {};
  let [basePrompt, added]: [string | undefined, string[]] = [sharedPrompt, []];
  for (const agent of line.toReversed()) {
    ai = agent.ai?.model === undefined ? merged(ai, agent.ai) : agent.ai;
    session = merged(session, agent.session);
    const { mode, content = "" } = agent.system_instructions ?? {};
    if (mode === "replace") [basePrompt, added] = [content.trim(), []];
    else if (content.trim()) added.push(content.trim());
  }
  const { model, thinking_level: thinking, options, providers } = ai ?? {};
  if (model === undefined) throw sheet.fault(["ai", "model"], "is required");

  const idle = Object.keys(providers ?? {}).filter((name) => !model.startsWith(`${name.replaceAll("_", "-")}/`));
  const skills = nearest("skills")?.skills ?? [];
  const delegating = nearest("subagents");
  return {
    ...blank,
    description: nearest("description")?.description?.trim() ?? "",
    warnings: idle.map((name) => `${sheet.placeOf(["ai", "providers", name])} has no effect on ${model}.`),
    request: {
      runner: "pi",
      model,
      thinking,
      tools: nearest("tools")?.tools ?? [],
      skills: skills.length > 0 && { preload: skills, inherit: false },
      systemPrompt: added.join("\n\n"),
    },
    basePrompt,
    tuning: (options ?? providers ?? session) && { options, providers, session },
    mcp: nearest("mcp")?.mcp?.servers,
    subagents: delegating?.subagents,
    uses:
      delegating?.subagents?.map((name, at) => ({ name, place: delegating.sheet.placeOf(["subagents", at]) })) ?? [],
  };
}
