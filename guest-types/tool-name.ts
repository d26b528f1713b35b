/** The name is kept apart from the tool's definition, for code that must load before any schema does. */
export const TOOL_NAME = "fabric_exec";
