// The results of the actions that take the id of any participant. Which fields are there depends on what the id names.
import { type TObject, type TSchema, Type } from "@sinclair/typebox";
import { Fields } from "../../../guest-types/fields.js";
import { Participant, Receipt, StopOutcome } from "../../../guest-types/mesh/participant.js";
import { Actor } from "../actors/schemas.js";
import { AgentReport, Identity } from "./report.js";

/** One record in place of a union, so that a program can read a field without first testing for it. */
function anyOf(...records: TObject[]): TObject {
  const names = new Set(records.flatMap(({ properties }) => Object.keys(properties)));
  const fields = [...names].map((name): [string, TSchema] => {
    const schemas = records.flatMap(({ properties }) => properties[name] ?? []);
    const schema = Type.Union([...new Map(schemas.map((one) => [one.enum ?? one.type, one])).values()]);
    return [name, Type.Optional(schema, !records.every(({ required }) => required?.includes(name)))];
  });
  return Fields(Object.fromEntries(fields));
}

export const Status = anyOf(AgentReport, Participant, Actor);
export const Sent = Fields({ ...Receipt.properties, ...Type.Partial(AgentReport).properties });
export const Stopped = anyOf(AgentReport, Receipt, StopOutcome, Actor);
export const Self = Fields({ ...Participant.properties, ...Identity.properties });
