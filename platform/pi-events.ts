import type { EventData } from "../guest-types/mesh/directory.js";

/** For each of Pi's events, the fields that a subscriber gets. No text of the conversation is among them. */
const PI_FIELDS = {
  input: ["source", "streamingBehavior"],
  agent_start: [],
  agent_end: [],
  turn_end: ["turnIndex"],
  agent_settled: ["aborted"],
  session_compact: ["reason", "willRetry"],
};

/** Reports the lifecycle events of a Pi. `pi` is its extension API, whose types only the Pi adapter may import. */
export function observePi<Context>(pi: object, emit: (event: string, data: EventData, context: Context) => void): void {
  const api = pi as { on(name: string, handler: (event: EventData, context: Context) => void): unknown };
  for (const [name, fields] of Object.entries(PI_FIELDS)) {
    api.on(name, (event, context) => {
      emit(`pi.${name}`, Object.fromEntries(fields.map((field) => [field, event[field]])), context);
    });
  }
  api.on("tool_execution_end", ({ isError, parentToolCallId, toolCallId, toolName }, context) => {
    // A nested call that fails its program would count twice.
    if (isError && !parentToolCallId) emit("pi.tool_error", { toolCallId, toolName }, context);
  });
}
