import { type Static, Type } from "@sinclair/typebox";
import { RISKS } from "./action.js";
import { Choice, Fields } from "./fields.js";
import { covers } from "./resources.js";

export const ScopeSchema = Fields({
  grants: Type.Array(Fields({ resource: Type.String({ pattern: "^[^:]+:." }), actions: Type.Array(Choice(RISKS)) })),
});

export type Scope = Static<typeof ScopeSchema>;

/** The first grant of `inner` that no one grant of `outer` covers. */
export function grantBeyond(outer: Scope, inner: Scope): Scope["grants"][number] | undefined {
  return inner.grants.find(
    ({ resource, actions }) =>
      !outer.grants.some(
        (grant) => covers(grant.resource, resource) && actions.every((action) => grant.actions.includes(action)),
      ),
  );
}

export function coversScope(outer: Scope | undefined, inner: Scope | undefined): boolean {
  return !outer || (inner !== undefined && !grantBeyond(outer, inner));
}
