// Reads the schemas of an action, which may be JSON Schemas or Standard Schemas.
import type { AnySchema } from "../../guest-types/action.js";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import { isRecord, type JsonSchema } from "../../guest-types/json-schema.js";
import type { Side } from "../../platform/schema/library-shapes.js";
import { isStandardSchema, jsonSchemaOf } from "../../platform/schema/standard-schema.js";
import { compileFault } from "../../platform/schema/validate.js";
import { faultOfShape } from "./readable-schema.js";

function unreadable(ref: string, side: Side, cause: string): FabricError {
  return new FabricError("invalid_provider", `The \`${side}\` of the action ${ref} cannot be read: ${cause}`);
}

export function toJsonSchema(ref: string, side: Side, schema: AnySchema): JsonSchema {
  if (!isStandardSchema(schema)) return schema;
  try {
    return jsonSchemaOf(schema, side);
  } catch (error) {
    const fix = "Replace that part, or give a JSON Schema.";
    throw unreadable(ref, side, `its library makes no JSON Schema of it (${errorMessage(error)}). ${fix}`);
  }
}

function isInstance(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype !== null && Object.getPrototypeOf(prototype) !== null;
}

function faultOf(schema: JsonSchema): string | undefined {
  if (typeof schema === "boolean") return undefined;
  if (!isRecord(schema) || isInstance(schema))
    return "it is neither a JSON Schema nor a Standard Schema. Give one of those; zod has the latter from 3.24 on.";
  const fault = faultOfShape(schema);
  if (fault) return fault;
  const cause = compileFault(schema);
  return cause && `${cause}. Correct that keyword. A \`$ref\` must name a part of the same schema.`;
}

/** Throws for a JSON Schema that would validate nothing. */
export function requireReadable(ref: string, side: Side, schema: AnySchema | undefined): void {
  const fault = schema === undefined || isStandardSchema(schema) ? undefined : faultOf(schema);
  if (fault) throw unreadable(ref, side, fault);
}
