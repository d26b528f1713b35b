import type { DefinitionInfo } from "../model/definitions.js";
import { DELEGATION_TOOL } from "../policy/policy.js";
import type { Definition } from "./definition.js";
import { definitionsNamed, visibleDefinitions } from "./look-up.js";
import { untrustedMessage } from "./resolve-request.js";

export function infoOf(definition: Definition, all: Definition[]): DefinitionInfo {
  const { name, kind, description, scope, path, error, request, subagents, untrusted, confirm = [] } = definition;
  const { model, tools } = request;
  const sameName = definitionsNamed(all, name, kind);
  const at = sameName.indexOf(definition);
  const warnings = [...definition.warnings];
  if (untrusted.length > 0) warnings.push(untrustedMessage(untrusted, definition));
  if (at > 0) warnings.push(`It is hidden by ${sameName[0]?.path ?? "the session's"}.`);
  for (const tool of confirm)
    if (tools && tool !== DELEGATION_TOOL && !tools.includes(tool))
      warnings.push(`permissions names ${tool}, which is not in tools.`);
  const shadows = sameName.slice(at + 1).flatMap((other) => other.path ?? []);
  const own = scope === "session" ? undefined : path;
  return { name, kind, description, scope, path: own, shadows, warnings, error, model, tools, subagents };
}

/** The system prompt is included only when a `name` is given. */
export function listDefinitions(all: Definition[], name: string | undefined): DefinitionInfo[] {
  return visibleDefinitions(all)
    .filter((one) => name === undefined || one.name === name)
    .map((one) => {
      const prompt = [one.basePrompt, one.request.systemPrompt].filter(Boolean).join("\n\n");
      return { ...infoOf(one, all), systemPrompt: name === undefined ? undefined : prompt };
    });
}
