import type { ToolInfo } from "@earendil-works/pi-coding-agent";
import type { SchemaObject } from "../../guest-types/json-schema.js";
import type { HostTool } from "../../providers/extensions/index.js";
import type { Dispatcher } from "./dispatcher.js";

/** `toActionArgs` turns arguments that a hook has rewritten into the action's. */
export function hostTool(
  tool: ToolInfo,
  dispatcher: Dispatcher,
  toActionArgs?: (rewritten: unknown) => unknown,
): HostTool {
  return {
    // Pi leaves a hidden tool's guidelines out of its prompt.
    description: [tool.description, ...(tool.promptGuidelines ?? [])].join("\n"),
    input: tool.parameters as SchemaObject,
    output: tool.outputSchema as SchemaObject | undefined,
    readOnly: tool.annotations?.readOnlyHint === true,
    source: tool.sourceInfo,
    execute: (args, context) => dispatcher.sendApproved(tool.name, args, context, toActionArgs),
  };
}
