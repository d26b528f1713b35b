import type { Risk } from "../../../guest-types/action.js";
import { FabricError } from "../../../guest-types/errors.js";
import type { CallView } from "../../../guest-types/principal.js";
import { covers, fileResource, pathOfResource } from "../../../guest-types/resources.js";
import { type Scope, ScopeSchema } from "../../../guest-types/scope.js";
import { realPathOf } from "../../../platform/fs/paths.js";
import { describeViolations, violationsOf } from "../../../platform/schema/validate.js";

/** Checks a scope, and makes its paths real and absolute, as in footprints. */
export function resolveScope(scope: unknown, cwd: string): Scope {
  const violations = violationsOf(ScopeSchema, scope);
  if (violations) throw new FabricError("invalid_config", `Invalid scope: ${describeViolations(violations)}.`);
  const grants = (scope as Scope).grants.map(({ resource, actions }) => {
    if (resource.replace(/:\*$|\/\*\*?$/, "").includes("*")) {
      throw new FabricError("invalid_config", `Invalid scope: "${resource}" has a * that matches nothing.`, {
        hint: "A resource may end in /* (one level), /** (any depth) or :* (all).",
      });
    }
    const path = resource === "fs:*" ? undefined : pathOfResource(resource);
    const depth = /\/\*\*?$/.exec(resource)?.[0] ?? "";
    const real = path === undefined ? resource : fileResource(realPathOf(path, { cwd })).replace(/\/$/, "") + depth;
    return { resource: real, actions: [...actions] };
  });
  return { grants };
}

/** The first thing that a call needs and no grant gives. With an unknown footprint, it needs a grant for the action itself. */
export function missingGrant(
  { grants }: Scope,
  { footprint, provider, name, risk }: CallView,
  needsNoGrant: (resource: string) => boolean,
): string | undefined {
  const needs: (readonly [Risk, string])[] = [
    ...(footprint.reads ?? [])
      .filter((resource) => !needsNoGrant(resource))
      .map((resource) => ["read", resource] as const),
    ...(footprint.writes ?? []).map((resource) => ["write", resource] as const),
  ];
  const isCoveredByResources = !footprint.unknown && (risk === "read" || (risk === "write" && needs.length > 0));
  if (!isCoveredByResources) needs.push([risk, `${provider}:${name}`]);
  const missing = needs.find(
    ([action, resource]) => !grants.some((grant) => grant.actions.includes(action) && covers(grant.resource, resource)),
  );
  return missing && `"${missing[0]}" on ${missing[1]}`;
}
