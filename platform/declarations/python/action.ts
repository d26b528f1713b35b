import type { BuiltInAction } from "../../../guest-types/built-in.js";
import { isRecord, type JsonSchema } from "../../../guest-types/json-schema.js";
import { spell } from "../wording.js";

function ownSchema(schema: JsonSchema): JsonSchema {
  return JSON.parse(
    JSON.stringify(schema, (key, value) => {
      if (isRecord(value) && value["x-function"]) return undefined;
      return key === "description" && typeof value === "string" ? spell("python", value) : value;
    }),
  );
}

/** One of Fabric's own actions as a Python program has it: without callbacks. It is undefined if it needs one. */
export function forPython(action: BuiltInAction<unknown>): BuiltInAction<unknown> | undefined {
  const { description, pythonDescription, input, output, helper, visitor } = action;
  if (visitor || helper?.adapter === "parallel" || helper?.adapter === "pipeline") return undefined;
  return {
    ...action,
    description: pythonDescription ?? spell("python", description),
    input: ownSchema(input),
    output: output && ownSchema(output),
  };
}
