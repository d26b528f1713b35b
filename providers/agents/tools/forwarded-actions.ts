// The refs in a child's `tools` become tools of its model, whose calls the host makes for it.
import type { Catalog } from "../../../guest-types/catalog.js";
import { FabricError } from "../../../guest-types/errors.js";
import { isRecord, type SchemaObject } from "../../../guest-types/json-schema.js";
import { TOOL_NAME } from "../../../guest-types/tool-name.js";
import type { AgentDependencies } from "../dependencies.js";
import type { RunningChild } from "../lifecycle/interfaces.js";
import type { ForwardedAction } from "../lifecycle/store.js";
import type { AgentRequest } from "../model/request.js";
import type { HostTool } from "../model/runner.js";
import { type AgentPolicy, DELEGATION_TOOL } from "../policy/policy.js";

/** Model providers limit a tool name to 64 characters. The rest is left for a suffix such as `_2`. */
const NAME_CHARS = 60;
const AGENT_REF = /^(?:agents|rlm|subagent)\./;

export async function forwardedActions(
  { tools = [] }: AgentPolicy,
  request: AgentRequest,
  catalog: Catalog,
): Promise<ForwardedAction[]> {
  const taken = new Set([...tools, DELEGATION_TOOL, TOOL_NAME]);
  const byRef = new Map<string, ForwardedAction>();
  for (const given of tools.filter((name) => name.includes("."))) {
    const { ref, description, inputSchema } = await catalog.describe(given);
    if (AGENT_REF.test(ref)) {
      if (request.recursive || !request.tools) continue;
      throw new FabricError("invalid_arguments", `${ref} cannot be one of a child's tools.`, {
        hint: "Give its definition `subagents`, or set `recursive`.",
      });
    }
    const stem = ref.replace(/[^\w-]/g, "_").slice(0, NAME_CHARS);
    let name = stem;
    for (let count = 2; taken.has(name); count++) name = `${stem}_${count}`;
    taken.add(name);
    const isWrapped = isRecord(inputSchema) && (inputSchema.type ?? "object") !== "object";
    const fields = isWrapped ? { properties: { value: inputSchema }, required: ["value"] } : Object(inputSchema);
    const schema: SchemaObject = { type: "object", properties: {}, ...fields };
    if (!byRef.has(ref)) byRef.set(ref, { ref, name, description, inputSchema: schema, isWrapped });
  }
  return [...byRef.values()];
}

export function forwardedTool(
  child: RunningChild,
  { ref, isWrapped, ...presentation }: ForwardedAction,
  services: AgentDependencies,
): HostTool {
  return {
    ...presentation,
    async run(input, signal) {
      const args = isWrapped ? Object(input).value : input;
      const { text, images, isEmpty } = await services.call(ref, args, child, { signal, textOnly: true });
      return { text: isEmpty() ? "Done." : text, images, isError: false };
    },
  };
}
