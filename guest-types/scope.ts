import { type Static, Type } from "@sinclair/typebox";
import { RISKS } from "./action.js";
import { Choice, Fields } from "./fields.js";

export const ScopeSchema = Fields({
  grants: Type.Array(Fields({ resource: Type.String({ pattern: "^[^:]+:." }), actions: Type.Array(Choice(RISKS)) })),
});

export type Scope = Static<typeof ScopeSchema>;
