import { type TProperties, type TSchema, Type } from "@sinclair/typebox";
import { Fields } from "../../guest-types/fields.js";

export function Envelope(details: TSchema, more: TProperties = {}) {
  return Fields({ ok: Type.Boolean(), output: Type.String(), details, ...more });
}
